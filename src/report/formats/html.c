/* One page that needs no other file: page.html, page.css, page.js, and data for the script. */
#include "report/findings/words.h"
#include "report/formats/formats.h"
#include "report/formats/live.h"
#include "report/formats/values.h"
#include "report/support/capture.h"

static const unsigned char markup[] = {
#include "src/report/formats/page.html.inc"
};
static const unsigned char style[] = {
#include "src/report/formats/page.css.inc"
};
static const unsigned char script[] = {
#include "src/report/formats/page.js.inc"
#include "src/report/formats/page_live.js.inc"
};

enum { MAX_TIMELINES = 8 };

/* A fixed finding's call list has the labels of another digest, so each is looked up in this one.
 */
static json_t *calls_value(const struct digest *digest, const struct call_list *original)
{
    if (!original)
        return NULL;
    const struct call_list *calls = call_list_of(digest->labeller, original->stack);
    json_t *labels = json_array();
    for (size_t i = 0; i < calls->label_count; i++)
        json_array_append_new(labels, number_value(calls->labels[i]->id));
    return json_pack("{so so}", "labels", labels, "site", number_value(calls->site_index));
}

static json_t *loop_value(const struct digest *digest, const struct cycle *cycles)
{
    if (cycles->edge_count == 0)
        return NULL;
    json_t *edges = json_array();
    for (size_t i = 0; i < cycles->edge_count; i++) {
        const struct edge *edge = &cycles->edges[i];
        json_array_append_new(
            edges, json_pack("{so ss}", "site",
                             number_value(call_list_of(digest->labeller, edge->stack)->site->id),
                             "text", words_edge(digest->pool, edge)));
    }
    return json_pack("{so so}", "edges", edges, "length", number_value(cycles->loop_length));
}

static json_t *branch_value(const struct digest *digest, const struct branch *branch)
{
    json_t *owned = json_array();
    for (size_t i = 0; i < branch->branch_count; i++)
        json_array_append_new(owned, branch_value(digest, branch->branches[i]));
    return json_pack("{ss so* so}", "text", words_branch(digest->pool, branch), "loop",
                     loop_value(digest, &branch->cycles), "owns", owned);
}

/* What findings and notices have in common. */
static json_t *entry_value(const struct digest *digest, const char *title, const char *kind,
                           const struct judgement *judgement,
                           const struct affected_processes *affected)
{
    struct pool *pool = digest->pool;
    return json_pack("{ss ss ss ss* so* ss}", "title", title, "kind", kind, "standing",
                     standing_names[judgement->standing], "judgement",
                     words_judgement(pool, judgement), "rule", text_value(pool, judgement->rule),
                     "affected", words_affected(pool, affected));
}

static json_t *finding_value(const struct digest *digest, const struct finding *finding)
{
    const struct branch *root = &finding->root;
    const struct group *group = finding->group;
    json_t *entry = entry_value(digest, words_finding(digest->pool, finding),
                                kind_names[root->kind], &group->judgement, &finding->affected);
    json_t *details = json_pack(
        "{so so ss* so so ss*}", "number", number_value(finding->number), "amount",
        amount_value(root->retained), "change", words_change(digest->pool, finding), "trace",
        calls_value(digest, root->calls), "root", branch_value(digest, root), "contents",
        group->contents ? hexadecimal(digest->pool, group->contents, group->contents_size) : NULL);
    if (finding->users_calls)
        json_object_set_new(details, "yours", calls_value(digest, finding->users_calls));
    return with(entry, details);
}

static json_t *findings_value(const struct digest *digest)
{
    json_t *array = json_array();
    for (size_t i = 0; i < digest->finding_count; i++)
        json_array_append_new(array, finding_value(digest, digest->findings[i]));
    return array;
}

static json_t *fixed_value(const struct digest *digest)
{
    json_t *array = json_array();
    const struct digest *earlier = digest->earlier;
    for (size_t i = 0; earlier && i < earlier->finding_count; i++)
        if (earlier->findings[i]->change == CHANGE_FIXED)
            json_array_append_new(array, finding_value(digest, earlier->findings[i]));
    return array;
}

static json_t *notices_value(const struct digest *digest)
{
    json_t *array = json_array();
    for (size_t i = 0; i < digest->notice_count; i++) {
        const struct notice *notice = digest->notices[i];
        json_t *entry =
            entry_value(digest, words_notice(digest->pool, notice), note_names[notice->kind],
                        &notice->judgement, &notice->affected);
        json_array_append_new(
            array,
            with(entry, json_pack("{so* so* so}", "trace", calls_value(digest, notice->calls),
                                  "allocation", calls_value(digest, notice->other_calls), "path",
                                  page_path_value(digest, notice->path, true))));
    }
    return array;
}

static json_t *samples_value(const struct digest *digest)
{
    json_t *array = json_array();
    for (size_t i = 0; i < digest->stack_total_count; i++)
        json_array_append_new(array, with(calls_value(digest, digest->stack_totals[i]->calls),
                                          amount_value(digest->stack_totals[i]->amount)));
    return array;
}

static json_t *timelines_value(const struct digest *digest)
{
    json_t *array = json_array();
    for (size_t i = 0; i < digest->report->process_count; i++) {
        const struct process *process = digest->report->processes[i];
        if (process->moment_count > 1 && json_array_size(array) < MAX_TIMELINES)
            json_array_append_new(array, json_pack("{ss so}", "title",
                                                   process_title(digest->pool, process), "moments",
                                                   timeline_value(process)));
    }
    return array;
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

static json_t *page_value(const struct digest *digest)
{
    const struct report *report = digest->report;
    const struct summary *summary = &digest->summary;
    json_t *lines = json_array();
    const char *crash = words_crash(digest);
    if (crash)
        json_array_append_new(lines, json_string(crash));
    for (const char *const *line = words_summary(digest); *line; line++)
        json_array_append_new(lines, json_string(*line));
    json_t *page = json_pack(
        "{ss so so so so so* so so so so}", "title",
        report->process_count ? process_title(digest->pool, report->processes[0]) : "", "summary",
        lines, "lost", amount_value(summary->lost), "cycles", number_value(summary->cycle_count),
        "checked", number_value(summary->checked), "reclaimed",
        summary->mode == RECORD_RECLAIMING ? amount_value(summary->reclaimed) : NULL, "findings",
        findings_value(digest), "notices", notices_value(digest), "samples", samples_value(digest),
        "timelines", timelines_value(digest));
    if (report->verdict.line)
        json_object_set_new(
            page, "verdict",
            json_pack("{si ss}", "status", report->verdict.status, "line", report->verdict.line));
    json_object_set_new(page, "fixed", fixed_value(digest));
    json_object_set_new(page, "live", live_page_value(digest));
    /* Last, since the rest may add labels. */
    return with(page, json_pack("{so}", "labels", labels_value(digest->labeller)));
}

void write_html(FILE *stream, const struct digest *digest)
{
    struct capture capture;
    write_value(capture_start(&capture), page_value(digest));
    fwrite(markup, 1, sizeof markup, stream);
    fputs("<style>\n", stream);
    fwrite(style, 1, sizeof style, stream);
    fputs("</style>\n<script type=\"application/json\" id=\"data\">", stream);
    /* Nothing in the data may look like a tag. */
    for (const char *at = capture_end(&capture, digest->pool); *at; at++)
        if (*at == '<')
            fputs("\\u003c", stream);
        else
            fputc_unlocked(*at, stream);
    fputs("</script>\n<script>\n", stream);
    fwrite(script, 1, sizeof script, stream);
    fputs("</script>\n", stream);
}
