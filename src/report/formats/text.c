#include "report/formats/text.h"

#include "report/findings/story_words.h"
#include "report/findings/words.h"
#include "report/formats/formats.h"
#include "report/formats/live.h"
#include "report/live/phrases.h"
#include "report/support/capture.h"
#include "report/support/printable.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define INDENT "    "

/* What is shown without --show-all. */
enum { FINDINGS = 10, CALLERS = 6, CALLEES = 3, BRANCHES = 4, BRIEF_WIDTH = 80, NAME_COLUMN = 28 };

struct printer {
    FILE *out;
    const struct digest *digest;
    struct pool *pool;
    struct palette ink;
    bool complete;
    const struct module *lacks_symbols; /* the best subject for the hint */
};

struct palette text_palette(struct text_style style)
{
    static const struct palette colours = { "\033[1;31m", "\033[1m", "\033[1;36m", "\033[2m",
                                            "\033[0m" };
    static const struct palette plain = { "", "", "", "", "" };
    return style.colour ? colours : plain;
}

static struct printer new_printer(FILE *stream, const struct digest *digest,
                                  struct text_style style)
{
    return (
        struct printer){ stream, digest, digest->pool, text_palette(style), style.complete, NULL };
}

static void print_aside(const struct printer *printer, const char *text)
{
    fprintf(printer->out, INDENT "%s%s%s\n", printer->ink.quiet, text, printer->ink.reset);
}

static void notice_symbols(struct printer *printer, const struct label *label)
{
    const struct module *module = label->frame->module, *chosen = printer->lacks_symbols;
    if (!module || module->symbols == SYMBOLS_LINES || module_is_glibc(module) ||
        (label->function && !module->is_users))
        return;
    if (!chosen || (module->is_users && !chosen->is_users))
        printer->lacks_symbols = module;
}

static void print_label(struct printer *printer, const struct label *label, bool is_site, int width)
{
    const struct palette *ink = &printer->ink;
    const struct module *module = label->frame->module;
    const char *colour = is_site ? ink->site : module && module->is_users ? "" : ink->quiet;
    fprintf(printer->out, INDENT "%s%s ", colour, is_site ? ">" : " ");
    if (width > 0)
        fprintf(printer->out, "%-*s  ", width, label->function ? label->function : "?");
    fprintf(printer->out, "%s%s\n", label->where, *colour ? ink->reset : "");
    if (is_site && label->source)
        fprintf(printer->out, INDENT "  %s%5" PRIu32 " |%s %s\n", ink->quiet, label->place->line,
                ink->reset, label->source);
    notice_symbols(printer, label);
}

static void print_omitted(const struct printer *printer, size_t count)
{
    if (count > 0)
        print_aside(printer, pool_format(printer->pool, "  ... %s",
                                         words_count(printer->pool, count, "more frame")));
}

/* The site's nearest callees, short of the long names of C++ templates. */
static size_t window_start(const struct call_list *calls)
{
    size_t first = calls->site_index;
    while (first > 0 && (first == 1 || calls->site_index - first < CALLEES) &&
           strlen(calls->labels[first - 1]->family->name) <= 2 * (size_t)NAME_COLUMN)
        first--;
    return first;
}

/* Where to stop, after so many callers of `first`; a run of equal ones counts once. */
static size_t window_end(const struct call_list *calls, size_t first, size_t distinct)
{
    size_t end = first + 1;
    while (end < calls->label_count &&
           (calls->labels[end] == calls->labels[end - 1] || distinct-- > 0))
        end++;
    return end + 1 == calls->label_count ? end + 1 : end;
}

static void print_calls(struct printer *printer, const char *caption, const struct call_list *calls)
{
    size_t site = calls->site_index;
    size_t first = printer->complete ? 0 : window_start(calls);
    size_t end = printer->complete ? calls->label_count : window_end(calls, site, CALLERS);
    size_t width = 0;
    for (size_t i = first; i < end; i++) {
        size_t length = calls->labels[i]->function ? strlen(calls->labels[i]->function) : 0;
        if (length > width)
            width = length < NAME_COLUMN ? length : NAME_COLUMN;
    }
    if (caption)
        print_aside(printer, caption);
    print_omitted(printer, first);
    for (size_t i = first, run; i < end; i += run) {
        print_label(printer, calls->labels[i], i == site, (int)width);
        for (run = 1;
             i + run < end && i + run != site && calls->labels[i + run] == calls->labels[i];)
            run++;
        if (run > 1)
            print_aside(printer, pool_format(printer->pool, "  ... and %s",
                                             words_count(printer->pool, run - 1, "more time")));
    }
    print_omitted(printer, calls->label_count - end);
    const struct frame *last =
        calls->label_count ? calls->labels[calls->label_count - 1]->frame : NULL;
    if (last && last->lacks_table && last->module)
        print_aside(printer,
                    pool_format(printer->pool,
                                "  ... the stack is cut short: %s has no unwind table here",
                                printable(printer->pool, last->module->name)));
}

/* One line, for code that the reader cannot change. A module is named once for a run of frames. */
static void print_brief_calls(struct printer *printer, const struct call_list *calls)
{
    const char *line = calls->site->text;
    notice_symbols(printer, calls->site);
    size_t i = calls->site_index + 1;
    for (; i < calls->label_count; i++) {
        const struct label *label = calls->labels[i];
        const char *name = label->function ? label->function : label->where;
        if (!label->function && label->frame->module &&
            label->family == calls->labels[i - 1]->family)
            name = strrchr(name, '+') ? strrchr(name, '+') : name;
        if (strlen(line) + strlen(name) > BRIEF_WIDTH)
            break;
        line = pool_format(printer->pool, "%s < %s", line, name);
        notice_symbols(printer, label);
    }
    fprintf(printer->out, INDENT "from %s%s\n", line, i < calls->label_count ? " < ..." : "");
}

static const char *describe_edge(const struct printer *printer, const struct edge *edge)
{
    return pool_format(printer->pool, "%s%s%s of a block from %s", printer->ink.heading,
                       words_edge(printer->pool, edge), printer->ink.reset,
                       call_list_of(printer->digest->labeller, edge->stack)->site->text);
}

static void print_loop(const struct printer *printer, const struct cycle *cycles,
                       const char *margin)
{
    struct pool *pool = printer->pool;
    if (cycles->edge_count == 0)
        return;
    print_aside(printer, pool_format(pool, "%sthe loop, of %s:", margin,
                                     words_count(pool, cycles->loop_length, "pointer")));
    for (size_t i = 0, run; i < cycles->edge_count; i += run) {
        const char *edge = describe_edge(printer, &cycles->edges[i]);
        for (run = 1; i + run < cycles->edge_count &&
                      strcmp(edge, describe_edge(printer, &cycles->edges[i + run])) == 0;)
            run++;
        fprintf(printer->out, INDENT "%s  %s %s%s\n", margin, i ? "->" : "  ", edge,
                run > 1 ? pool_format(pool, ", %zu times over", run) : "");
    }
    uint64_t rest = cycles->loop_length - cycles->edge_count;
    fprintf(printer->out, INDENT "%s  -> %sback to the first block\n", margin,
            rest ? pool_format(pool, "%s, then ", words_count(pool, rest, "more pointer")) : "");
}

static void print_branches(const struct printer *printer, const struct branch *owner,
                           const char *margin)
{
    struct pool *pool = printer->pool;
    size_t count = owner->branch_count;
    size_t shown = printer->complete || count <= BRANCHES + 1 ? count : BRANCHES;
    for (size_t i = 0; i < shown; i++) {
        const struct branch *branch = owner->branches[i];
        bool is_last = i + 1 == count;
        const char *inner = pool_format(pool, "%s%s", margin, is_last ? "   " : "|  ");
        fprintf(printer->out, INDENT "%s%s %s\n", margin, is_last ? "`-" : "|-",
                words_branch(pool, branch));
        print_loop(printer, &branch->cycles, inner);
        print_branches(printer, branch, inner);
    }
    struct record_amount rest = { 0 };
    for (size_t i = shown; i < count; i++)
        amount_add(&rest, owner->branches[i]->retained);
    if (shown < count)
        fprintf(printer->out, INDENT "%s`- %s from %s\n", margin, words_amount(pool, rest),
                words_count(pool, count - shown, "more site"));
}

static void print_contents(const struct printer *printer, const struct group *group)
{
    enum { ROW = 16 };
    print_aside(printer, "one block starts with");
    for (size_t row = 0; row < group->contents_size; row += ROW) {
        const unsigned char *bytes = group->contents + row;
        size_t count = group->contents_size - row < ROW ? group->contents_size - row : ROW;
        fputs(INDENT " ", printer->out);
        for (size_t i = 0; i < count; i++)
            fprintf(printer->out, " %02x", bytes[i]);
        fprintf(printer->out, "%*s", (int)(3 * (ROW - count) + 2), "");
        for (size_t i = 0; i < count; i++)
            fputc(isascii(bytes[i]) && isprint(bytes[i]) ? bytes[i] : '.', printer->out);
        fputc('\n', printer->out);
    }
}

static void print_rule(const struct printer *printer, const char *rule)
{
    if (rule)
        print_aside(printer, "to suppress it:");
    while (rule && *rule) {
        size_t length = strcspn(rule, "\n");
        fprintf(printer->out, INDENT "  %s\n",
                printable(printer->pool, pool_copy(printer->pool, rule, length)));
        rule += length + (rule[length] == '\n');
    }
}

static void print_heading(const struct printer *printer, const char *text,
                          const struct judgement *judgement, const char *change)
{
    const struct palette *ink = &printer->ink;
    const char *remarks[] = { change, words_judgement(printer->pool, judgement) };
    fprintf(printer->out, "%s%s%s",
            judgement->standing == STANDING_FAILS ? ink->failing : ink->heading, text, ink->reset);
    for (size_t i = 0; i < sizeof remarks / sizeof *remarks; i++)
        if (remarks[i])
            fprintf(printer->out, " [%s]", remarks[i]);
    fputc('\n', printer->out);
}

static void print_affected(const struct printer *printer, const struct affected_processes *affected)
{
    print_aside(printer, words_affected(printer->pool, affected));
}

static void print_story(struct printer *printer, const struct finding *finding)
{
    const struct digest *digest = printer->digest;
    const struct story *story = finding->story;
    if (story->type)
        print_aside(printer, pool_format(printer->pool, "it is an object of the type %s",
                                         printable(printer->pool, story->type)));
    fprintf(printer->out, INDENT "%s\n", words_loss(digest, finding));
    if (finding->loss_calls)
        print_calls(printer, NULL, finding->loss_calls);
    if (story->loss.is_optimised)
        print_aside(printer, pool_format(printer->pool, "  %s", words_optimised(story)));
    for (size_t i = 0; i < story->unreleased_count; i++) {
        fprintf(printer->out, INDENT "%s\n", words_reference(digest, story, &story->unreleased[i]));
        print_calls(printer, NULL, call_list_of(digest->labeller, story->unreleased[i].stack));
    }
    if (words_counter_doubt(digest, story))
        print_aside(printer, words_counter_doubt(digest, story));
    if (story->earlier_count > 0)
        print_aside(printer, "before that:");
    for (size_t i = 0; i < story->earlier_count; i++)
        fprintf(printer->out, INDENT "  %s\n", words_event(digest, &story->earlier[i]));
}

static void print_examples(const struct printer *printer, const struct finding *finding)
{
    const struct descriptor_examples *examples = &finding->examples;
    for (size_t i = 0; i < examples->count; i++)
        fprintf(printer->out, INDENT "descriptor %" PRIu32 " is %s\n", examples->items[i]->number,
                printable(printer->pool, examples->items[i]->target));
    if (examples->count > 0 && examples->count < finding->root.own.blocks)
        print_aside(printer, pool_format(printer->pool, "... and %s more",
                                         words_number(printer->pool,
                                                      finding->root.own.blocks - examples->count)));
}

static void print_details(struct printer *printer, const struct finding *finding)
{
    struct pool *pool = printer->pool;
    const struct branch *root = &finding->root;
    print_calls(printer, words_origin(pool, root->kind, root->calls->stack), root->calls);
    if (finding->users_calls)
        print_calls(printer,
                    pool_format(pool, "it holds blocks of yours, allocated by %s in",
                                allocator_name(finding->users_calls->stack->allocator)),
                    finding->users_calls);
    print_loop(printer, &root->cycles, "");
    if (root->branch_count > 0) {
        print_aside(printer, "what it owns:");
        fprintf(printer->out, INDENT "  %s\n", words_branch(pool, root));
        print_branches(printer, root, "  ");
    }
}

static void print_finding(struct printer *printer, const struct finding *finding)
{
    struct pool *pool = printer->pool;
    const struct group *group = finding->group;
    const struct branch *root = &finding->root;
    print_heading(printer,
                  pool_format(pool, "#%-2zu %s", finding->number, words_finding(pool, finding)),
                  &group->judgement, words_change(pool, finding));
    if (printer->digest->report->process_count > 1)
        print_affected(printer, &finding->affected);
    if (finding->story)
        print_story(printer, finding);
    if (printer->complete || group->judgement.standing != STANDING_SYSTEM ||
        root->calls->site->place->file) {
        print_details(printer, finding);
    } else {
        print_brief_calls(printer, root->calls);
        print_loop(printer, &root->cycles, "");
    }
    print_examples(printer, finding);
    const char *asides[] = { words_reclaimed(printer->digest, finding),
                             words_generations(pool, finding) };
    for (size_t i = 0; i < sizeof asides / sizeof *asides; i++)
        if (asides[i])
            print_aside(printer, asides[i]);
    if (group->contents)
        print_contents(printer, group);
    print_rule(printer, group->judgement.rule);
}

void text_path(FILE *stream, const struct digest *digest, const struct palette *ink,
               const char *margin, const struct path *path)
{
    for (size_t i = 0; i < path->count; i++)
        fprintf(stream, "%s%s%s%s %s\n", margin, ink->quiet, i ? "  ->" : "held by", ink->reset,
                phrase_link(digest, &path->links[i], i + 1 == path->count));
}

static void print_notice(struct printer *printer, const struct notice *notice)
{
    bool is_free = note_kind_is_bad_free(notice->kind) || notice->kind == RECORD_ZOMBIE;
    print_heading(printer, words_notice(printer->pool, notice), &notice->judgement, NULL);
    if (printer->digest->report->process_count > 1 || notice->kind == RECORD_NOT_CHECKED)
        print_affected(printer, &notice->affected);
    if (notice->calls)
        print_calls(printer, is_free ? "freed in" : "allocated in", notice->calls);
    if (notice->other_calls)
        print_calls(printer, "the block was allocated in", notice->other_calls);
    if (notice->path)
        text_path(printer->out, printer->digest, &printer->ink, INDENT, notice->path);
    print_rule(printer, notice->judgement.rule);
}

static bool is_old_news(const struct finding *finding)
{
    return finding->group->judgement.standing >= STANDING_KNOWN ||
           (finding->change == CHANGE_NONE && !finding->fails_verdict);
}

static bool is_left_out(const struct printer *printer, const struct judgement *judgement)
{
    return !printer->complete && digest_leaves_out(printer->digest, judgement);
}

static void print_rest(const struct printer *printer, size_t count, const char *noun,
                       const char *detail)
{
    if (count > 0)
        fprintf(printer->out, "... and %s%s; --show-all lists everything\n\n",
                words_count(printer->pool, count, noun), detail);
}

static void print_category(struct printer *printer, enum category category)
{
    const struct digest *digest = printer->digest;
    size_t shown = 0, left_out[2] = { 0 };
    struct record_amount amounts[2] = { 0 };
    for (size_t i = 0; i < digest->finding_count; i++) {
        const struct finding *finding = digest->findings[i];
        bool is_old = is_old_news(finding);
        if (category_of(finding->root.kind) != category ||
            is_left_out(printer, &finding->group->judgement))
            continue;
        if (printer->complete || (!is_old && shown++ < FINDINGS)) {
            print_finding(printer, finding);
            fputc('\n', printer->out);
        } else {
            left_out[is_old]++;
            amount_add(&amounts[is_old], finding->root.retained);
        }
    }
    for (size_t is_old = 0; is_old < 2; is_old++)
        print_rest(printer, left_out[is_old], is_old ? "known finding" : "more finding",
                   category == CATEGORY_UNCLOSED
                       ? ""
                       : pool_format(printer->pool, ", with %s",
                                     words_amount(printer->pool, amounts[is_old])));
}

static void print_fixed(struct printer *printer, const struct digest *earlier)
{
    size_t count = 0;
    for (size_t i = 0; i < earlier->finding_count; i++) {
        const struct finding *finding = earlier->findings[i];
        if (finding->change != CHANGE_FIXED || (count++ >= FINDINGS && !printer->complete))
            continue;
        fprintf(printer->out, "%sfixed: %s%s\n", printer->ink.heading,
                words_finding(printer->pool, finding), printer->ink.reset);
        print_brief_calls(printer, finding_calls(finding));
        fputc('\n', printer->out);
    }
    if (!printer->complete && count > FINDINGS)
        print_rest(printer, count - FINDINGS, "more fixed finding", "");
}

static void print_notices(struct printer *printer)
{
    size_t count = 0;
    for (size_t i = 0; i < printer->digest->notice_count; i++) {
        const struct notice *notice = printer->digest->notices[i];
        if (is_left_out(printer, &notice->judgement) || (count++ >= FINDINGS && !printer->complete))
            continue;
        print_notice(printer, notice);
        fputc('\n', printer->out);
    }
    if (!printer->complete && count > FINDINGS)
        print_rest(printer, count - FINDINGS, "more note", "");
}

/* They are no fault of the process, so only a complete report has them. */
static void print_inherited(const struct printer *printer, const struct process *process)
{
    bool is_first = true;
    for (size_t i = 0; i < process->descriptor_count; i++) {
        const struct descriptor *open = &process->descriptors[i];
        if (!open->is_inherited || open->number <= STDERR_FILENO || !open->target)
            continue;
        if (is_first)
            fprintf(printer->out, "%sinherited by %s, and still open%s\n", printer->ink.heading,
                    process_title(printer->pool, process), printer->ink.reset);
        fprintf(printer->out, INDENT "descriptor %" PRIu32 " is %s\n", open->number,
                printable(printer->pool, open->target));
        is_first = false;
    }
    fputs(is_first ? "" : "\n", printer->out);
}

static void print_hint(const struct printer *printer, const struct module *module)
{
    const char *advice = module->symbols == SYMBOLS_GONE
                             ? "was removed or replaced; keep its debug file, and give --debug-dir"
                         : module->is_users
                             ? "has no debug information; build it with -g, and do not strip it"
                             : "is stripped; install its debug symbols (-dbgsym)";
    fprintf(printer->out, "%shint: %s %s%s\n", printer->ink.quiet,
            printable(printer->pool, module->name), advice, printer->ink.reset);
}

void text_report(FILE *stream, const struct digest *digest, struct text_style style)
{
    struct printer printer = new_printer(stream, digest, style);
    const char *crash = words_crash(digest);
    if (crash)
        fprintf(stream, "%sbilge: %s%s\n\n", printer.ink.failing, crash, printer.ink.reset);
    text_live_heaps(stream, digest, style);
    for (enum category category = 0; category < CATEGORIES; category++)
        print_category(&printer, category);
    for (size_t i = 0; style.complete && i < digest->report->process_count; i++)
        if (digest->report->processes[i]->by_kind[RECORD_DESCRIPTOR].blocks > 0)
            print_inherited(&printer, digest->report->processes[i]);
    if (digest->earlier)
        print_fixed(&printer, digest->earlier);
    print_notices(&printer);
    if (printer.lacks_symbols)
        print_hint(&printer, printer.lacks_symbols);
    for (const char *const *line = words_summary(digest); *line; line++)
        fprintf(stream, "%sbilge:%s %s\n", printer.ink.heading, printer.ink.reset, *line);
}

void write_text(FILE *stream, const struct digest *digest)
{
    text_report(stream, digest, (struct text_style){ .complete = true });
}

const char *text_of_finding(const struct digest *digest, const struct finding *finding,
                            bool complete)
{
    struct capture capture;
    struct printer printer =
        new_printer(capture_start(&capture), digest, (struct text_style){ .complete = complete });
    print_finding(&printer, finding);
    return capture_end(&capture, digest->pool);
}

const char *text_of_notice(const struct digest *digest, const struct notice *notice)
{
    struct capture capture;
    struct printer printer =
        new_printer(capture_start(&capture), digest, (struct text_style){ .complete = true });
    print_notice(&printer, notice);
    return capture_end(&capture, digest->pool);
}
