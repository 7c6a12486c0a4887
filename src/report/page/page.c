/* One page that needs no other file. The headline is markup, so that it shows where scripts are
 * forbidden, as in many CI servers' previews. The script draws the rest from the data. */
#include "report/findings/words.h"
#include "report/formats/formats.h"
#include "report/formats/values.h"
#include "report/page/parts.h"
#include "report/support/capture.h"

#include <string.h>

static const unsigned char style[] = {
#include "src/report/page/style.inc"
};
static const unsigned char script[] = {
#include "src/report/page/script.inc"
};

/* More than a title has, since a suite's processes often differ only in their last argument. */
enum { MAX_COMMAND = 240 };

static const char *ending_of(struct pool *pool, const struct record_process *about)
{
    switch (about->ending) {
    case RECORD_RUNNING:
        return "running";
    case RECORD_SIGNALLED:
        return pool_format(pool, "ended by signal %d", (int)about->status);
    case RECORD_ENDED_UNSEEN:
        return "ended unseen";
    case RECORD_REPLACED:
        return "replaced by exec";
    default:
        return pool_format(pool, "status %d", (int)about->status);
    }
}

static json_t *processes_value(const struct digest *digest)
{
    struct pool *pool = digest->pool;
    json_t *array = json_array();
    for (size_t i = 0; i < digest->report->process_count; i++) {
        const struct process *process = digest->report->processes[i];
        json_array_append_new(
            array,
            json_pack("{ss ss so ss sb so}", "title", process_command(pool, process, MAX_COMMAND),
                      "program", printable(pool, process_program_name(process)), "pid",
                      number_value(process->about.pid), "ending", ending_of(pool, &process->about),
                      "checked", !process->unchecked, "lost", amount_value(process->lost)));
    }
    return array;
}

static json_t *suppressions_value(const struct digest *digest)
{
    struct pool *pool = digest->pool;
    struct table *by_rule = table_new(pool);
    struct use {
        const char *rule;
        struct record_amount amount;
    } **uses = NULL;
    size_t count = 0;
    for (size_t p = 0; p < digest->report->process_count; p++) {
        const struct process *process = digest->report->processes[p];
        for (size_t i = 0; i < process->group_count; i++) {
            const struct group *group = &process->groups[i];
            if (!group->suppressed_by)
                continue;
            void **slot = table_slot(by_rule, group->suppressed_by, strlen(group->suppressed_by));
            if (!*slot)
                POOL_APPEND(pool, uses, count) = *slot = POOL_NEW(pool, struct use, 1);
            struct use *use = *slot;
            use->rule = group->suppressed_by;
            amount_add(&use->amount, group->amount);
        }
    }
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_pack("{ss so}", "rule", printable(pool, uses[i]->rule),
                                               "amount", amount_value(uses[i]->amount)));
    return array;
}

static json_t *collector_value(const struct summary *summary)
{
    if (summary->mode == RECORD_CHECKING)
        return NULL;
    return json_pack("{sb so so so s{so so so so}}", "is_dry_run", summary->mode == RECORD_DRY_RUN,
                     "collections", number_value(summary->collections), "max_pause_ms",
                     milliseconds_value(summary->max_pause_ns), "reclaimed",
                     number_value(summary->reclaimed.bytes), "fates", "spilled to disk",
                     number_value(summary->spilled_bytes), "dropped",
                     number_value(summary->dropped_bytes), "freed",
                     number_value(summary->freed_bytes), "of cold pages on disk",
                     number_value(summary->cold_bytes));
}

static json_t *earlier_value(const struct digest *earlier)
{
    return earlier ? json_pack("{so so}", "lost", amount_value(earlier->summary.lost), "findings",
                               number_value(earlier->finding_count))
                   : NULL;
}

static json_t *labels_value(const struct labeller *labeller)
{
    json_t *array = json_array();
    for (size_t i = 0; i < labeller->label_count; i++) {
        const struct label *label = labeller->labels[i];
        json_array_append_new(array,
                              json_pack("{ss* ss ss* sb}", "name", label->function, "where",
                                        label->where, "source", label->source, "own",
                                        label->frame->module && label->frame->module->is_users));
    }
    return array;
}

static json_t *page_value(const struct digest *digest, const char *const *summary)
{
    const struct verdict *verdict = &digest->report->verdict;
    json_t *lines = json_array();
    for (const char *const *line = summary; *line; line++)
        json_array_append_new(lines, json_string(*line));
    json_t *page =
        json_pack("{so* so so so* so* so so so}", "status",
                  verdict->line ? json_integer(verdict->status) : NULL, "summary", lines, "lost",
                  amount_value(digest->summary.lost), "earlier", earlier_value(digest->earlier),
                  "collector", collector_value(&digest->summary), "entries", page_entries(digest),
                  "processes", processes_value(digest), "suppressions", suppressions_value(digest));
    with(page, page_memory(digest));
    /* Last, since the rest may add labels. */
    return with(page, json_pack("{so}", "labels", labels_value(digest->labeller)));
}

static void write_text_between(FILE *stream, const char *before, const char *text,
                               const char *after)
{
    fputs(before, stream);
    write_xml_text(stream, text);
    fputs(after, stream);
}

static void write_markup(FILE *stream, const struct digest *digest, const char *const *summary)
{
    const struct report *report = digest->report;
    struct headline headline = page_headline(digest);
    const char *command = report->process_count
                              ? process_command(digest->pool, report->processes[0], MAX_COMMAND)
                              : "";
    fputs("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n",
          stream);
    write_text_between(stream, "<title>", headline.text, " · ");
    write_text_between(stream, "", command, " · bilge</title>\n<style>\n");
    fwrite(style, 1, sizeof style, stream);
    write_text_between(stream, "</style>\n<header id=\"bar\"><b>bilge</b> <code id=\"command\">",
                       command, "</code></header>\n<main>\n");
    fprintf(stream, "<div id=\"verdict\" class=\"card %s\"><div class=\"headline\">",
            headline.tone);
    write_text_between(stream, "<h1>", headline.text, "</h1>");
    if (headline.advice)
        write_text_between(stream, "<p>", headline.advice, "</p>");
    fputs("</div></div>\n<div id=\"parts\"><section class=\"lines\">\n", stream);
    for (const char *const *line = summary; *line; line++)
        write_text_between(stream, "<p>", *line, "</p>\n");
    fputs("<p>The findings show where this page may run its script. "
          "<code>--output=FILE.txt</code> gives them as plain text.</p>\n"
          "</section></div>\n</main>\n",
          stream);
}

void write_html(FILE *stream, const struct digest *digest)
{
    const char *const *summary = words_summary(digest);
    struct capture capture;
    write_value(capture_start(&capture), page_value(digest, summary));
    write_markup(stream, digest, summary);
    fputs("<script type=\"application/json\" id=\"data\">", stream);
    /* Nothing in the data may look like a tag. */
    for (const char *at = capture_end(&capture, digest->pool); *at; at++)
        if (*at == '<')
            fputs("\\u003c", stream);
        else
            fputc_unlocked(*at, stream);
    fputs("</script>\n<script type=\"module\">\n", stream);
    fwrite(script, 1, sizeof script, stream);
    fputs("</script>\n", stream);
}
