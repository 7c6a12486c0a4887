#include "report/logs/github.h"

#include "report/findings/story_words.h"
#include "report/findings/words.h"
#include "report/support/append.h"
#include "report/support/printable.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* GitHub shows 50 annotations for a job, and drops a step's summary of over 1 MiB. */
enum { MAX_ITEMS = 50, MAX_PLACES = 8, MAX_NAME = 300 };

struct item {
    const char *title, *detail;
    const struct call_list *calls; /* or NULL */
    const struct affected_processes *affected;
    const struct judgement *judgement;
};

struct page {
    struct pool *pool;
    const char *verdict;
    bool failed;     /* for a reason of bilge's */
    char *workspace; /* or NULL */
    struct item items[MAX_ITEMS];
    size_t count, omitted;
};

static void add_item(struct page *page, struct item item, bool failing)
{
    enum standing standing = item.judgement->standing;
    if (failing ? standing != STANDING_FAILS
                : standing != STANDING_GROWN && standing != STANDING_LISTED)
        return;
    if (page->count < MAX_ITEMS)
        page->items[page->count++] = item;
    else
        page->omitted++;
}

/* NULL for what is not worth an annotation. */
static const char *finding_title(const struct finding *finding)
{
    static const char *const titles[CATEGORIES] = { "Leak", "Unclosed stream", "Possible leak" };
    enum category category = category_of(finding->root.kind);
    if (category == CATEGORY_POSSIBLE && !finding->fails_verdict && !finding->is_probable)
        return NULL;
    static const char *const special[RECORD_KINDS] = { [RECORD_CYCLE] = "Leaked cycle",
                                                       [RECORD_MAPPING] = "Lost mapping",
                                                       [RECORD_THREAD] = "Thread never joined",
                                                       [RECORD_DESCRIPTOR] = "Open descriptor" };
    /* A step gets only ten warnings. */
    if (finding->root.kind == RECORD_DESCRIPTOR && !finding->fails_verdict)
        return NULL;
    return special[finding->root.kind] ?: titles[category];
}

static const char *notice_title(const struct notice *notice)
{
    if (note_kind_is_bad_free(notice->kind))
        return "Bad free";
    bool fails = notice->judgement.standing == STANDING_FAILS;
    return fails || notice->kind == RECORD_NOT_CHECKED ? "Not checked" : NULL;
}

static void add_items(struct page *page, const struct digest *digest, bool failing)
{
    for (size_t i = 0; i < digest->finding_count; i++) {
        const struct finding *finding = digest->findings[i];
        const char *detail = words_finding(page->pool, finding);
        if (finding->story)
            detail = pool_format(page->pool, "%s; %s", detail, words_loss(digest, finding));
        struct item item = { finding_title(finding), detail, finding_lead(finding),
                             &finding->affected, &finding->group->judgement };
        if (item.title)
            add_item(page, item, failing);
    }
    for (size_t i = 0; i < digest->notice_count; i++) {
        const struct notice *notice = digest->notices[i];
        struct item item = { notice_title(notice), words_notice(page->pool, notice), notice->calls,
                             &notice->affected, &notice->judgement };
        if (item.title)
            add_item(page, item, failing);
    }
}

static const char *shown(const struct page *page, const char *name)
{
    return printable(page->pool, pool_format(page->pool, "%.*s", MAX_NAME, name));
}

/* GitHub finds a file only by its plain path from the root of the checkout. */
static const char *path_in_checkout(const struct page *page, const char *file)
{
    char *real = *file == '/' ? realpath(file, NULL) : NULL;
    const char *path = pool_string(page->pool, real ?: file);
    free(real);
    const char *inside = page->workspace ? path_under(path, page->workspace) : NULL;
    return printable(page->pool, inside ?: path);
}

static const char *describe_label(const struct page *page, const struct label *label)
{
    const struct place *place = label->place;
    if (!place->file)
        return shown(page, label->text);
    return pool_format(page->pool, "%s (%s:%" PRIu32 ")", shown(page, label->function ?: "?"),
                       path_in_checkout(page, place->file), place->line);
}

static const char *describe_affected(const struct page *page, const struct item *item)
{
    return shown(page, words_affected(page->pool, item->affected));
}

/* In the escapes of workflow commands. */
static void put_escaped(FILE *stream, const char *text, const char *special)
{
    for (; *text; text++)
        if (strchr(special, *text))
            fprintf(stream, "%%%02X", (unsigned)*text);
        else
            putc(*text, stream);
}

static const char *message_of(const struct page *page, const struct item *item)
{
    const char *reason = item->judgement->reason;
    const char *text =
        pool_format(page->pool, "%s%s%s\n%s", shown(page, item->detail), reason ? "; " : "",
                    shown(page, reason ?: ""), describe_affected(page, item));
    for (size_t i = 0; item->calls && i < item->calls->label_count && i < MAX_PLACES; i++)
        text =
            pool_format(page->pool, "%s\n  %s", text, describe_label(page, item->calls->labels[i]));
    return text;
}

static void write_annotations(FILE *stream, void *context)
{
    const struct page *page = context;
    putc('\n', stream); /* the program may have left a line open */
    for (const struct item *item = page->items; item < page->items + page->count; item++) {
        fputs(item->judgement->standing == STANDING_FAILS ? "::error " : "::warning ", stream);
        const struct place *site = item->calls ? item->calls->site->place : NULL;
        if (site && site->file) {
            fputs("file=", stream);
            put_escaped(stream, path_in_checkout(page, site->file), "%:,");
            fprintf(stream, ",line=%u,", site->line ?: 1);
        }
        fprintf(stream, "title=%s::", item->title);
        put_escaped(stream, message_of(page, item), "%\n");
        putc('\n', stream);
    }
    if (page->failed && !(page->count && page->items[0].judgement->standing == STANDING_FAILS))
        fprintf(stream, "::error title=bilge::%s\n", page->verdict);
}

/* Nothing but a backtick means anything in a code span. */
static void put_code(FILE *stream, const char *text)
{
    putc('`', stream);
    for (; *text; text++)
        putc(*text == '`' ? '\'' : *text, stream);
    putc('`', stream);
}

static void write_summary(FILE *stream, void *context)
{
    const struct page *page = context;
    fprintf(stream, "\n### bilge\n\n%s\n\n", page->verdict);
    for (const struct item *item = page->items; item < page->items + page->count; item++) {
        fprintf(stream, "- **%s**%s: ", item->title,
                item->judgement->standing == STANDING_FAILS ? "" : " (listed only)");
        put_code(stream, shown(page, item->detail));
        if (item->calls) {
            fputs(" at ", stream);
            put_code(stream, describe_label(page, item->calls->site));
        }
        fputs(", ", stream);
        put_code(stream, describe_affected(page, item));
        putc('\n', stream);
    }
    if (page->omitted)
        fprintf(stream, "- and %zu more\n", page->omitted);
}

bool github_publish(const struct digest *digest, struct failure *failure)
{
    const char *in_actions = getenv("GITHUB_ACTIONS"), *workspace = getenv("GITHUB_WORKSPACE");
    if (!in_actions || strcmp(in_actions, "true") != 0)
        return true;
    const struct verdict *verdict = &digest->report->verdict;
    struct page page = { .pool = digest->pool,
                         .verdict = verdict->line,
                         .failed = verdict->status != VERDICT_PASSED && !verdict->command_status };
    add_items(&page, digest, true);
    add_items(&page, digest, false);
    if (!page.count && !page.failed)
        return true;

    page.workspace = realpath(workspace ?: ".", NULL);
    const char *summary = getenv("GITHUB_STEP_SUMMARY");
    bool written =
        append_to_descriptor(STDERR_FILENO, write_annotations, &page, failure) &&
        (!summary || !*summary || append_to_file(summary, write_summary, &page, failure));
    free(page.workspace);
    return written;
}
