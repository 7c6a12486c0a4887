#include "report/words.h"

#include "report/printable.h"

#include <inttypes.h>
#include <string.h>

const char *const kind_names[] = { "direct", "cycle",     "indirect", "possible",
                                   "stream", "directory", "reachable" };
const char *const shape_names[] = { "self-loop",           "pair",  "ring", "doubly linked",
                                    "parent and children", "tangle" };
const char *const note_names[] = { "not-checked",     "roots-unknown", "dropped",
                                   "hidden-pointers", "would-break",   "not-covered",
                                   "double-free",     "invalid-free",  "hung-finalizer",
                                   "zombie" };
const char *const trigger_names[] = { "growth", "pressure", "idleness", "request" };
const char *const standing_names[] = {
    "fails", "grown", "listed", "system", "known", "suppressed"
};
const char *const change_names[] = { NULL, "new", "more", "less", "same", "fixed" };

const char *words_number(struct arena *arena, uint64_t number)
{
    return number < 1000 ? arena_format(arena, "%" PRIu64, number)
                         : arena_format(arena, "%s,%03" PRIu64, words_number(arena, number / 1000),
                                        number % 1000);
}

const char *words_count(struct arena *arena, uint64_t count, const char *noun)
{
    const char *plural = noun[strlen(noun) - 1] == 's' ? "es" : "s";
    return arena_format(arena, "%s %s%s", words_number(arena, count), noun,
                        count == 1 ? "" : plural);
}

const char *words_amount(struct arena *arena, struct record_amount amount)
{
    return arena_format(arena, "%s in %s", words_count(arena, amount.bytes, "byte"),
                        words_count(arena, amount.blocks, "block"));
}

const char *words_cycles(struct arena *arena, const struct cycle *cycles)
{
    static const char *const shapes[RECORD_SHAPES] = {
        "a self-loop",           "a pair",   "a ring", "a doubly linked chain",
        "a parent and children", "a tangle",
    };
    const char *shape = shapes[cycles->shape];
    const char *size = words_count(arena, cycles->largest, "block");
    if (cycles->smallest != cycles->largest)
        size = arena_format(arena, "%s to %s", words_number(arena, cycles->smallest), size);
    if (cycles->shape == RECORD_PARENT_AND_CHILDREN)
        shape = arena_format(arena, "%s, %s in all", shape, size);
    else if (cycles->shape > RECORD_PAIR)
        shape = arena_format(arena, "%s of %s", shape, size);
    if (cycles->count == 1)
        return arena_format(arena, "a cycle: %s", shape);
    return arena_format(arena, "%s, each %s", words_count(arena, cycles->count, "cycle"), shape);
}

static const char *words_unclosed(struct arena *arena, enum record_kind kind, uint64_t count)
{
    return words_count(arena, count, kind == RECORD_STREAM ? "stream" : "directory stream");
}

const char *words_finding(struct arena *arena, const struct finding *finding)
{
    const struct branch *root = &finding->root;
    if (category_of(root->kind) == CATEGORY_UNCLOSED)
        return arena_format(arena, "%s opened, then lost without being closed",
                            words_unclosed(arena, root->kind, root->own.blocks));
    const char *amount = words_amount(arena, root->retained);
    if (root->cycles.count > 0)
        return arena_format(arena, "%s lost in %s", amount, words_cycles(arena, &root->cycles));
    return arena_format(arena, "%s %slost", amount,
                        root->kind == RECORD_POSSIBLE ? "possibly " : "");
}

const char *words_branch(struct arena *arena, const struct branch *branch)
{
    const char *text = arena_format(arena, "%s from %s", words_amount(arena, branch->own),
                                    branch->trace->site->text);
    if (branch->owner && branch->cycles.count > 0)
        text = arena_format(arena, "%s, in %s", text, words_cycles(arena, &branch->cycles));
    else if (branch->kind == RECORD_CYCLE)
        text = arena_format(arena, "%s, in the cycle", text);
    if (branch->branch_count == 0)
        return text;
    return arena_format(arena, "%s, retaining %s", text,
                        words_count(arena, branch->retained.bytes, "byte"));
}

const char *words_edge(struct arena *arena, const struct edge *edge)
{
    return arena_format(arena, "%s at offset %" PRIu64,
                        edge->field ? printable(arena, edge->field) : "the pointer", edge->offset);
}

const char *words_notice(struct arena *arena, const struct notice *notice)
{
    static const char *const openings[RECORD_NOTE_KINDS] = {
        [RECORD_NOT_CHECKED] = "not checked",
        [RECORD_ROOTS_UNKNOWN] = "some roots are unknown, so nothing was reclaimed or called lost",
        [RECORD_DROPPED] = "a collection was given up",
        [RECORD_HIDDEN_POINTERS] = "hidden pointers: blocks that looked lost were used again, so "
                                   "nothing more is reclaimed from their site",
        [RECORD_WOULD_BREAK] = "reclaiming would have broken the program: it used blocks after "
                               "they would have been freed",
        [RECORD_NOT_COVERED] = "a system program keeps losing memory and is only checked; "
                               "--system or --only would reclaim it",
        [RECORD_DOUBLE_FREE] = "double free",
        [RECORD_INVALID_FREE] = "invalid free: the address is not the start of a block",
        [RECORD_HUNG_FINALIZER] = "a finalizer ran for over two seconds, and held up the others",
        [RECORD_ZOMBIE] = "dangling pointer: a block that was freed is still pointed to",
    };
    const char *text = openings[notice->kind];
    if (notice->text)
        text = arena_format(arena, "%s: %s", text, notice->text);
    if (notice->count > 1)
        text = arena_format(
            arena, "%s (%s)", text,
            words_count(arena, notice->count, notice->kind == RECORD_ZOMBIE ? "block" : "time"));
    return text;
}

const char *words_witnesses(struct arena *arena, const struct witnesses *witnesses)
{
    enum { NAMED = 3 };
    const char *text = witnesses->commands[0];
    for (size_t i = 1; i < witnesses->command_count && i < NAMED; i++)
        text = arena_format(arena, "%s; %s", text, witnesses->commands[i]);
    if (witnesses->process_count == 1)
        return arena_format(arena, "in %s", text);
    return arena_format(arena, "in %s: %s%s",
                        words_count(arena, witnesses->process_count, "process"), text,
                        witnesses->command_count > NAMED ? "; and others" : "");
}

const char *words_judgement(struct arena *arena, const struct judgement *judgement)
{
    static const char *const standings[STANDING_SUPPRESSED + 1] = {
        [STANDING_GROWN] = "known, but grown",
        [STANDING_SYSTEM] = "in system modules",
        [STANDING_KNOWN] = "known",
        [STANDING_SUPPRESSED] = "suppressed",
    };
    const char *standing = standings[judgement->standing];
    if (!judgement->reason)
        return standing;
    const char *reason = printable(arena, judgement->reason);
    if (judgement->standing == STANDING_LISTED)
        standing = "only listed";
    return standing ? arena_format(arena, "%s: %s", standing, reason) : reason;
}

const char *words_change(struct arena *arena, const struct finding *finding)
{
    if (finding->change != CHANGE_MORE && finding->change != CHANGE_LESS)
        return change_names[finding->change];
    return arena_format(arena, "%s from %s", finding->change == CHANGE_MORE ? "up" : "down",
                        words_amount(arena, finding->earlier));
}

static const char *words_outcome(struct arena *arena, const struct summary *summary)
{
    if (summary->checked == 0)
        return "no process was checked";
    const char *text = summary->lost.blocks
                           ? arena_format(arena, "%s lost", words_amount(arena, summary->lost))
                           : "no leaks";
    if (summary->cycle_count > 0)
        text = arena_format(arena, "%s, with %s", text,
                            words_count(arena, summary->cycle_count, "cycle"));
    return arena_format(arena, "%s; checked %s and %s", text,
                        words_count(arena, summary->checked, "process"),
                        words_count(arena, summary->blocks_checked, "block"));
}

static const char *words_collector(struct arena *arena, const struct summary *summary)
{
    const char *text =
        arena_format(arena, "%s %s in %s",
                     summary->mode == RECORD_DRY_RUN ? "would have reclaimed" : "reclaimed",
                     words_count(arena, summary->reclaimed.bytes, "byte"),
                     words_count(arena, summary->collections, "collection"));
    if (summary->collections == 0)
        return text;
    const char *triggers = "";
    for (size_t i = 0; i < RECORD_TRIGGERS; i++)
        if (summary->by_trigger[i] > 0)
            triggers = arena_format(arena, "%s%s%s by %s", triggers, *triggers ? ", " : "",
                                    words_number(arena, summary->by_trigger[i]), trigger_names[i]);
    text = arena_format(arena, "%s (%s)", text, triggers);
    if (summary->streams_closed > 0)
        text = arena_format(arena, "%s, and closed %s", text,
                            words_count(arena, summary->streams_closed, "lost stream"));
    return arena_format(arena, "%s; the longest pause took %.2f ms, and all of them %.2f ms", text,
                        (double)summary->max_pause_ns / 1e6, (double)summary->total_pause_ns / 1e6);
}

static size_t count_changes(const struct digest *digest, enum change change)
{
    size_t count = 0;
    for (size_t i = 0; i < digest->finding_count; i++)
        count += digest->findings[i]->change == change;
    return count;
}

static const char *words_comparison(const struct digest *digest)
{
    return arena_format(digest->arena,
                        "before, %s lost; findings: %zu new, %zu larger, %zu smaller, %zu the "
                        "same, %zu fixed",
                        words_amount(digest->arena, digest->earlier->summary.lost),
                        count_changes(digest, CHANGE_NEW), count_changes(digest, CHANGE_MORE),
                        count_changes(digest, CHANGE_LESS), count_changes(digest, CHANGE_NONE),
                        count_changes(digest->earlier, CHANGE_FIXED));
}

const char *const *words_summary(const struct digest *digest)
{
    enum { OWN_LINES = 9 };
    struct arena *arena = digest->arena;
    const struct report *report = digest->report;
    const struct summary *summary = &digest->summary;
    const char **lines = ARENA_NEW(arena, const char *, OWN_LINES + report->remark_count);
    const char **line = lines;
    *line++ = words_outcome(arena, summary);
    if (summary->checked > 0 && summary->unchecked > 0)
        *line++ = arena_format(arena, "%s could not be checked",
                               words_count(arena, summary->unchecked, "process"));
    for (enum record_kind kind = RECORD_STREAM; kind <= RECORD_DIRECTORY; kind++)
        if (summary->by_kind[kind].blocks > 0)
            *line++ = arena_format(arena, "%s lost while open",
                                   words_unclosed(arena, kind, summary->by_kind[kind].blocks));
    if (summary->by_kind[RECORD_POSSIBLE].blocks > 0)
        *line++ = arena_format(arena, "%s possibly lost%s",
                               words_amount(arena, summary->by_kind[RECORD_POSSIBLE]),
                               report->settings.show_possible ? "" : "; see --show-possible");
    if (summary->suppressed.blocks > 0)
        *line++ = arena_format(arena, "%s suppressed", words_amount(arena, summary->suppressed));
    if (summary->mode != RECORD_CHECKING)
        *line++ = words_collector(arena, summary);
    if (digest->earlier)
        *line++ = words_comparison(digest);
    for (size_t i = 0; i < report->remark_count; i++)
        *line++ = printable(arena, report->remarks[i]);
    return lines;
}
