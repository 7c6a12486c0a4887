#include "report/github.h"

#include "report/append.h"
#include "report/printable.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* GitHub shows 50 annotations for a job, and drops a step's summary of over 1 MiB. */
enum { MAX_ITEMS = 50, MAX_PLACES = 8, MAX_NAME = 300 };

struct item {
    const char *title, *detail;
    const struct stack *stack; /* or NULL */
    const struct process *process;
    struct judgement judgement;
};

struct page {
    struct arena *arena;
    const char *verdict;
    char *workspace; /* or NULL */
    struct table *listed;
    struct item items[MAX_ITEMS];
    size_t count, omitted;
};

/* Many tests reach one leak, which is listed once. */
static void add_item(struct page *page, struct item item, bool failing)
{
    enum standing standing = item.judgement.standing;
    if (failing ? standing != STANDING_FAILS
                : standing != STANDING_GROWN && standing != STANDING_LISTED)
        return;
    const struct place *site = item.stack ? item.stack->site : NULL;
    const char *key =
        site && site->file
            ? arena_format(page->arena, "%s %s %u", item.title, site->file, site->line)
            : arena_format(page->arena, "%s %p", item.title,
                           site ? (const void *)site : (const void *)item.process);
    void **listed = table_slot(page->listed, key, strlen(key));
    if (*listed)
        return;
    *listed = page;
    if (page->count < MAX_ITEMS)
        page->items[page->count++] = item;
    else
        page->omitted++;
}

static void add_process(struct page *page, const struct process *process, bool failing)
{
    for (size_t i = 0; i < process->finding_count; i++) {
        const struct group *finding = process->findings[i];
        if (finding->kind == RECORD_POSSIBLE)
            continue;
        bool lost = kind_is_lost(finding->kind);
        uint64_t blocks = (lost ? finding->retained : finding->amount).blocks;
        const char *detail =
            lost ? arena_format(page->arena, "%" PRIu64 " bytes lost in %" PRIu64 " block%s",
                                finding->retained.bytes, blocks, blocks == 1 ? "" : "s")
                 : arena_format(page->arena, "%" PRIu64 " lost while open", blocks);
        const char *title = !lost ? "Unclosed stream" : finding->cycle ? "Leaked cycle" : "Leak";
        add_item(page, (struct item){ title, detail, finding->stack, process, finding->judgement },
                 failing);
    }
    for (size_t i = 0; i < process->note_count; i++) {
        const struct note *n = &process->notes[i];
        const char *detail = n->kind == RECORD_DOUBLE_FREE ? "a block was freed twice"
                                                           : "this is not the start of a block";
        if (note_is_bad_free(n))
            add_item(page, (struct item){ "Bad free", detail, n->stack, process, n->judgement },
                     failing);
    }
    struct item unchecked = { "Not checked", process->unchecked, NULL, process,
                              process->judgement };
    if (process->unchecked)
        add_item(page, unchecked, failing);
}

static const char *shown(const struct page *page, const char *name)
{
    return printable(page->arena, arena_format(page->arena, "%.*s", MAX_NAME, name));
}

/* GitHub finds a file only by its plain path from the root of the checkout. */
static const char *path_in_checkout(const struct page *page, const char *file)
{
    char *real = *file == '/' ? realpath(file, NULL) : NULL;
    const char *path = arena_string(page->arena, real ?: file);
    free(real);
    size_t length = page->workspace ? strlen(page->workspace) : 0;
    bool inside = length && strncmp(path, page->workspace, length) == 0 && path[length] == '/';
    return printable(page->arena, inside ? path + length + 1 : path);
}

static const char *describe_place(const struct page *page, const struct frame *frame,
                                  const struct place *place)
{
    const char *function = shown(page, place->function ?: "?");
    if (place->file)
        return arena_format(page->arena, "%s (%s:%u)", function,
                            path_in_checkout(page, place->file), place->line);
    return arena_format(page->arena, "%s (%s+0x%" PRIx64 ")", function,
                        shown(page, frame->module ? frame->module->name : ""), frame->offset);
}

static const char *program_of(const struct page *page, const struct item *item)
{
    return shown(page, item->process->argument_count ? item->process->command[0] : "?");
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
    const char *reason = item->judgement.reason;
    const char *text =
        arena_format(page->arena, "%s: %s%s%s", program_of(page, item), shown(page, item->detail),
                     reason ? "; " : "", shown(page, reason ?: ""));
    size_t places = 0;
    for (size_t i = 0, depth = item->stack ? stack_depth(item->stack) : 0; i < depth; i++) {
        const struct frame *frame = item->stack->frames[i];
        for (size_t j = 0; j < frame->place_count && places++ < MAX_PLACES; j++)
            text = arena_format(page->arena, "%s\n  %s", text,
                                describe_place(page, frame, &frame->places[j]));
    }
    return text;
}

static void write_annotations(FILE *stream, void *context)
{
    const struct page *page = context;
    putc('\n', stream); /* the program may have left a line open */
    for (const struct item *item = page->items; item < page->items + page->count; item++) {
        fputs(item->judgement.standing == STANDING_FAILS ? "::error " : "::warning ", stream);
        const struct place *site = item->stack ? item->stack->site : NULL;
        if (site && site->file) {
            fputs("file=", stream);
            put_escaped(stream, path_in_checkout(page, site->file), "%:,");
            fprintf(stream, ",line=%u,", site->line ?: 1);
        }
        fprintf(stream, "title=%s::", item->title);
        put_escaped(stream, message_of(page, item), "%\n");
        putc('\n', stream);
    }
    if (!page->count)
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
        fprintf(stream, "- **%s**%s in ", item->title,
                item->judgement.standing == STANDING_FAILS ? "" : " (listed only)");
        put_code(stream, program_of(page, item));
        fputs(": ", stream);
        if (item->stack && item->stack->site) {
            fprintf(stream, "%s, at ", item->detail);
            put_code(stream, describe_place(page, item->stack->site_frame, item->stack->site));
        } else {
            put_code(stream, shown(page, item->detail));
        }
        putc('\n', stream);
    }
    if (page->omitted)
        fprintf(stream, "- and %zu more\n", page->omitted);
}

bool github_publish(struct report *report, bool failed, const char *verdict,
                    struct failure *failure)
{
    const char *in_actions = getenv("GITHUB_ACTIONS"), *workspace = getenv("GITHUB_WORKSPACE");
    if (!in_actions || strcmp(in_actions, "true") != 0)
        return true;
    struct page page = { .arena = report->arena, .verdict = verdict };
    page.listed = table_new(report->arena);
    for (int failing = 1; failing >= 0; failing--)
        for (size_t i = 0; i < report->process_count; i++)
            add_process(&page, report->processes[i], failing);
    if (!page.count && !failed)
        return true;

    page.workspace = realpath(workspace ?: ".", NULL);
    const char *summary = getenv("GITHUB_STEP_SUMMARY");
    bool written =
        append_to_descriptor(STDERR_FILENO, write_annotations, &page, failure) &&
        (!summary || !*summary || append_to_file(summary, write_summary, &page, failure));
    free(page.workspace);
    return written;
}
