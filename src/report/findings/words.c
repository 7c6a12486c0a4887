#include "report/findings/words.h"

#include "report/support/printable.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

const char *const kind_names[] = { "direct",    "cycle",     "indirect", "possible", "stream",
                                   "directory", "reachable", "mapping",  "thread",   "descriptor" };
const char *const shape_names[] = { "self-loop",           "pair",  "ring", "doubly linked",
                                    "parent and children", "tangle" };
const char *const note_names[] = { "not-checked",     "roots-unknown", "dropped",
                                   "hidden-pointers", "would-break",   "not-covered",
                                   "double-free",     "invalid-free",  "hung-finalizer",
                                   "zombie",          "not-reclaimed", "touched-dropped" };
const char *const trigger_names[] = { "growth", "pressure", "idleness", "request" };
const char *const standing_names[] = {
    "fails", "grown", "listed", "system", "known", "suppressed"
};
const char *const change_names[] = { NULL, "new", "more", "less", "same", "fixed" };

const char *words_number(struct pool *pool, uint64_t number)
{
    return number < 1000 ? pool_format(pool, "%" PRIu64, number)
                         : pool_format(pool, "%s,%03" PRIu64, words_number(pool, number / 1000),
                                       number % 1000);
}

const char *words_count(struct pool *pool, uint64_t count, const char *noun)
{
    const char *plural = noun[strlen(noun) - 1] == 's' ? "es" : "s";
    return pool_format(pool, "%s %s%s", words_number(pool, count), noun, count == 1 ? "" : plural);
}

const char *words_amount(struct pool *pool, struct record_amount amount)
{
    return words_amount_of(pool, RECORD_DIRECT, amount);
}

const char *words_unit(enum record_kind kind)
{
    return record_kind_is_resource(kind) ? kind_names[kind] : "block";
}

const char *words_amount_of(struct pool *pool, enum record_kind kind, struct record_amount amount)
{
    const char *count = words_count(pool, amount.blocks, words_unit(kind));
    if (kind != RECORD_THREAD && kind != RECORD_DESCRIPTOR)
        return pool_format(pool, "%s in %s", words_count(pool, amount.bytes, "byte"), count);
    if (amount.bytes == 0)
        return count;
    return pool_format(pool, "%s with %s of %s", count, words_count(pool, amount.bytes, "byte"),
                       kind == RECORD_THREAD ? "stack" : "memory");
}

const char *words_origin(struct pool *pool, enum record_kind kind, const struct stack *stack)
{
    if (kind == RECORD_STREAM || kind == RECORD_DIRECTORY)
        return "opened in";
    if (kind == RECORD_DESCRIPTOR && stack->frame_count == 0)
        return "opened inside libc, or by a system call that bilge cannot see";
    return pool_format(pool, "%s by %s in",
                       kind == RECORD_DESCRIPTOR ? "opened"
                       : kind == RECORD_THREAD   ? "started"
                       : kind == RECORD_MAPPING  ? "mapped"
                                                 : "allocated",
                       record_kind_is_resource(kind) && stack->frame_count == 0
                           ? "an unknown call"
                           : allocator_name(stack->allocator));
}

static const char *words_resource(struct pool *pool, enum record_kind kind,
                                  struct record_amount amount)
{
    return pool_format(pool, "%s %s", words_amount_of(pool, kind, amount),
                       kind == RECORD_MAPPING  ? "lost"
                       : kind == RECORD_THREAD ? "finished, and never joined or detached"
                                               : "still open");
}

const char *words_cycles(struct pool *pool, const struct cycle *cycles)
{
    static const char *const shapes[RECORD_SHAPES] = {
        "a self-loop",           "a pair",   "a ring", "a doubly linked chain",
        "a parent and children", "a tangle",
    };
    const char *shape = shapes[cycles->shape];
    const char *size = words_count(pool, cycles->largest, "block");
    if (cycles->smallest != cycles->largest)
        size = pool_format(pool, "%s to %s", words_number(pool, cycles->smallest), size);
    if (cycles->shape == RECORD_PARENT_AND_CHILDREN)
        shape = pool_format(pool, "%s, %s in all", shape, size);
    else if (cycles->shape > RECORD_PAIR)
        shape = pool_format(pool, "%s of %s", shape, size);
    if (cycles->count == 1)
        return pool_format(pool, "a cycle: %s", shape);
    return pool_format(pool, "%s, each %s", words_count(pool, cycles->count, "cycle"), shape);
}

static const char *words_unclosed(struct pool *pool, enum record_kind kind, uint64_t count)
{
    return words_count(pool, count, kind == RECORD_STREAM ? "stream" : "directory stream");
}

const char *words_finding(struct pool *pool, const struct finding *finding)
{
    const struct branch *root = &finding->root;
    if (record_kind_is_resource(root->kind))
        return words_resource(pool, root->kind, root->own);
    if (category_of(root->kind) == CATEGORY_UNCLOSED)
        return pool_format(pool, "%s opened, then lost without being closed",
                           words_unclosed(pool, root->kind, root->own.blocks));
    const char *amount = words_amount(pool, root->retained);
    if (root->cycles.count > 0)
        return pool_format(pool, "%s lost in %s", amount, words_cycles(pool, &root->cycles));
    return pool_format(pool, "%s %s", amount,
                       finding->is_probable            ? "probably lost"
                       : root->kind == RECORD_POSSIBLE ? "possibly lost"
                                                       : "lost");
}

const char *words_branch(struct pool *pool, const struct branch *branch)
{
    const char *text =
        pool_format(pool, "%s from %s", words_amount_of(pool, branch->kind, branch->own),
                    branch->calls->site->text);
    if (branch->owner && branch->cycles.count > 0)
        text = pool_format(pool, "%s, in %s", text, words_cycles(pool, &branch->cycles));
    else if (branch->kind == RECORD_CYCLE)
        text = pool_format(pool, "%s, in the cycle", text);
    if (branch->branch_count == 0)
        return text;
    return pool_format(pool, "%s, retaining %s", text,
                       words_count(pool, branch->retained.bytes, "byte"));
}

const char *words_edge(struct pool *pool, const struct edge *edge)
{
    return pool_format(pool, "%s at offset %" PRIu64,
                       edge->field ? printable(pool, edge->field) : "the pointer", edge->offset);
}

const char *words_notice(struct pool *pool, const struct notice *notice)
{
    static const char *const openings[RECORD_NOTE_KINDS] = {
        [RECORD_NOT_CHECKED] = "not checked",
        [RECORD_ROOTS_UNKNOWN] = "some roots are unknown, so nothing was freed or called lost",
        [RECORD_DROPPED] = "a collection was given up",
        [RECORD_HIDDEN_POINTERS] = "hidden pointers: blocks that looked lost were used again, so "
                                   "none from their site is freed or dropped",
        [RECORD_WOULD_BREAK] = "--discard would have broken the program: it used blocks after "
                               "they would have been freed",
        [RECORD_NOT_COVERED] = "a system program keeps losing memory and is only checked; "
                               "--system or --only would reclaim it",
        [RECORD_DOUBLE_FREE] = "double free",
        [RECORD_INVALID_FREE] = "invalid free: the address is not the start of a block",
        [RECORD_HUNG_FINALIZER] = "a finalizer ran for over two seconds, and held up the others",
        [RECORD_ZOMBIE] = "dangling pointer: a block that was freed is still pointed to",
        [RECORD_NOT_RECLAIMED] = "memory was not reclaimed",
        [RECORD_TOUCHED_DROPPED] = "the program was ended, because it used a lost block that had "
                                   "been dropped. It hides pointers, and needs more memory than it "
                                   "may have; raise its limit",
    };
    const char *text = openings[notice->kind];
    if (notice->text)
        text = pool_format(pool, "%s: %s", text, notice->text);
    if (notice->count > 1)
        text = pool_format(
            pool, "%s (%s)", text,
            words_count(pool, notice->count, notice->kind == RECORD_ZOMBIE ? "block" : "time"));
    return text;
}

const char *words_affected(struct pool *pool, const struct affected_processes *affected)
{
    enum { NAMED = 3 };
    const char *text = affected->commands[0];
    for (size_t i = 1; i < affected->command_count && i < NAMED; i++)
        text = pool_format(pool, "%s; %s", text, affected->commands[i]);
    if (affected->process_count == 1)
        return pool_format(pool, "in %s", text);
    return pool_format(pool, "in %s: %s%s", words_count(pool, affected->process_count, "process"),
                       text, affected->command_count > NAMED ? "; and others" : "");
}

const char *words_judgement(struct pool *pool, const struct judgement *judgement)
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
    const char *reason = printable(pool, judgement->reason);
    if (judgement->standing == STANDING_LISTED)
        standing = "only listed";
    return standing ? pool_format(pool, "%s: %s", standing, reason) : reason;
}

const char *words_change(struct pool *pool, const struct finding *finding)
{
    if (finding->change != CHANGE_MORE && finding->change != CHANGE_LESS)
        return change_names[finding->change];
    return pool_format(pool, "%s from %s", finding->change == CHANGE_MORE ? "up" : "down",
                       words_amount_of(pool, finding->root.kind, finding->earlier));
}

const char *words_reclaimed(const struct digest *digest, const struct finding *finding)
{
    if (finding->reclaimed.blocks == 0)
        return NULL;
    return pool_format(digest->pool, "%s of these %s reclaimed",
                       words_count(digest->pool, finding->reclaimed.bytes, "byte"),
                       digest->summary.mode == RECORD_DRY_RUN ? "would have been" : "were");
}

const char *words_generations(struct pool *pool, const struct finding *finding)
{
    const uint64_t *blocks = finding->generations;
    if (blocks[1] + blocks[2] == 0)
        return NULL;
    return pool_format(pool,
                       "blocks by generation: %s new, %s through one collection, %s through more",
                       words_number(pool, blocks[0]), words_number(pool, blocks[1]),
                       words_number(pool, blocks[2]));
}

static bool has_users_leaks(const struct digest *digest)
{
    for (size_t i = 0; i < digest->finding_count; i++)
        if (!record_kind_is_resource(digest->findings[i]->root.kind) &&
            !digest_leaves_out(digest, &digest->findings[i]->group->judgement))
            return true;
    return false;
}

static bool missed_users_code(const struct digest *digest)
{
    for (size_t i = 0; i < digest->notice_count; i++)
        if (digest->notices[i]->kind == RECORD_NOT_CHECKED &&
            digest->notices[i]->judgement.standing == STANDING_FAILS)
            return true;
    return false;
}

static struct record_amount shown_amount(const struct digest *digest, enum record_kind kind)
{
    struct record_amount amount = { 0 };
    for (size_t i = 0; i < digest->finding_count; i++) {
        const struct finding *finding = digest->findings[i];
        if (finding->root.kind == kind && !digest_leaves_out(digest, &finding->group->judgement))
            record_amount_add(&amount, finding->root.own);
    }
    return amount;
}

static const char *words_losses(const struct digest *digest)
{
    struct pool *pool = digest->pool;
    const struct summary *summary = &digest->summary;
    bool loses_resources = shown_amount(digest, RECORD_MAPPING).blocks > 0 ||
                           shown_amount(digest, RECORD_THREAD).blocks > 0;
    if (loses_resources && !has_users_leaks(digest))
        return "leaks outside the heap";
    bool has_losses = summary->lost.blocks || summary->probably_lost.blocks;
    if (!has_losses || !has_users_leaks(digest))
        return missed_users_code(digest) ? "not all of your code was checked"
               : has_losses              ? "no leaks in your code"
                                         : "no leaks";
    const char *lost = pool_format(pool, "%s lost", words_amount(pool, summary->lost));
    const char *probably =
        pool_format(pool, "%s probably lost", words_amount(pool, summary->probably_lost));
    const char *text = !summary->probably_lost.blocks ? lost
                       : summary->lost.blocks         ? pool_format(pool, "%s, %s", probably, lost)
                                                      : probably;
    if (summary->cycle_count > 0)
        text = pool_format(pool, "%s, with %s", text,
                           words_count(pool, summary->cycle_count, "cycle"));
    return text;
}

static const char *words_outcome(const struct digest *digest)
{
    struct pool *pool = digest->pool;
    const struct summary *summary = &digest->summary;
    if (summary->checked == 0)
        return "no process was checked";
    return pool_format(pool, "%s; checked %s and %s", words_losses(digest),
                       words_count(pool, summary->checked, "process"),
                       words_count(pool, summary->blocks_checked, "block"));
}

static const char *joined(struct pool *pool, const char *first, const char *second)
{
    return first && second ? pool_format(pool, "%s; %s", first, second) : first ?: second;
}

/* One line for all that is only counted, or NULL. */
static const char *words_counted(const struct digest *digest)
{
    struct pool *pool = digest->pool;
    const struct summary *summary = &digest->summary;
    size_t left_out = 0;
    for (size_t i = 0; i < digest->finding_count; i++)
        left_out += digest_leaves_out(digest, &digest->findings[i]->group->judgement);
    for (size_t i = 0; i < digest->notice_count; i++)
        left_out += digest_leaves_out(digest, &digest->notices[i]->judgement);
    struct record_amount possible = summary->by_kind[RECORD_POSSIBLE];
    possible.blocks -= summary->probably_lost.blocks;
    possible.bytes -= summary->probably_lost.bytes;

    const char *text = NULL;
    if (left_out > 0)
        text = pool_format(pool, "%s in system modules%s", words_count(pool, left_out, "finding"),
                           digest->report->settings.show_all ? "" : " (see --show-all)");
    if (possible.blocks > 0)
        text = joined(
            pool, text,
            pool_format(pool, "%s possibly lost%s", words_amount(pool, possible),
                        digest->report->settings.show_possible ? "" : "; see --show-possible"));
    if (summary->suppressed.blocks > 0)
        text = joined(pool, text,
                      pool_format(pool, "%s suppressed", words_amount(pool, summary->suppressed)));
    return text;
}

static const char *words_collector(struct pool *pool, const struct summary *summary)
{
    const char *text = pool_format(
        pool, "%s %s in %s", summary->mode == RECORD_DRY_RUN ? "would have reclaimed" : "reclaimed",
        words_count(pool, summary->reclaimed.bytes, "byte"),
        words_count(pool, summary->collections, "collection"));
    if (summary->collections == 0)
        return text;
    const char *triggers = "";
    for (size_t i = 0; i < RECORD_TRIGGERS; i++)
        if (summary->by_trigger[i] > 0)
            triggers = pool_format(pool, "%s%s%s by %s", triggers, *triggers ? ", " : "",
                                   words_number(pool, summary->by_trigger[i]), trigger_names[i]);
    text = pool_format(pool, "%s (%s)", text, triggers);
    if (summary->streams_closed > 0)
        text = pool_format(pool, "%s, and closed %s", text,
                           words_count(pool, summary->streams_closed, "lost stream"));
    return pool_format(pool, "%s; the longest pause took %.2f ms, and all of them %.2f ms", text,
                       (double)summary->max_pause_ns / 1e6, (double)summary->total_pause_ns / 1e6);
}

/* Where reclaimed and cold memory went, or NULL if there is none. */
static const char *words_whereabouts(struct pool *pool, const struct summary *summary)
{
    const struct {
        uint64_t bytes;
        const char *fate;
    } parts[] = { { summary->spilled_bytes, "spilled to disk" },
                  { summary->dropped_bytes, "dropped" },
                  { summary->freed_bytes, "freed" },
                  { summary->cold_bytes, "of cold pages on disk" } };
    const char *text = NULL;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (parts[i].bytes > 0)
            text = joined(pool, text,
                          pool_format(pool, "%s %s", words_count(pool, parts[i].bytes, "byte"),
                                      parts[i].fate));
    return text;
}

const char *words_crash(const struct digest *digest)
{
    for (size_t i = 0; i < digest->report->process_count; i++) {
        const struct process *process = digest->report->processes[i];
        struct summary own = { 0 };
        uint32_t signal = process->about.ending == RECORD_SIGNALLED ? process->about.status : 0;
        summary_add(&own, process);
        if ((signal != SIGSEGV && signal != SIGBUS && signal != SIGILL && signal != SIGFPE &&
             signal != SIGABRT) ||
            own.freed_bytes + own.dropped_bytes == 0)
            continue;
        return pool_format(digest->pool, "%s crashed after %s that looked lost were %s; %s",
                           process_title(digest->pool, process),
                           words_count(digest->pool, own.freed_bytes ?: own.dropped_bytes, "byte"),
                           own.freed_bytes ? "freed" : "dropped",
                           own.freed_bytes
                               ? "if it hides pointers, use neither --discard nor bilge_collect"
                               : "natively it would have run out of memory by then");
    }
    return NULL;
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
    return pool_format(digest->pool,
                       "before, %s lost; findings: %zu new, %zu larger, %zu smaller, %zu the "
                       "same, %zu fixed",
                       words_amount(digest->pool, digest->earlier->summary.lost),
                       count_changes(digest, CHANGE_NEW), count_changes(digest, CHANGE_MORE),
                       count_changes(digest, CHANGE_LESS), count_changes(digest, CHANGE_NONE),
                       count_changes(digest->earlier, CHANGE_FIXED));
}

const char *const *words_summary(const struct digest *digest)
{
    enum { OWN_LINES = 13 };
    struct pool *pool = digest->pool;
    const struct report *report = digest->report;
    const struct summary *summary = &digest->summary;
    const char **lines = POOL_NEW(pool, const char *, OWN_LINES + report->remark_count);
    const char **line = lines;
    *line++ = words_outcome(digest);
    if (summary->checked > 0 && summary->unchecked > 0)
        *line++ = pool_format(pool, "%s could not be checked",
                              words_count(pool, summary->unchecked, "process"));
    for (enum record_kind kind = RECORD_STREAM; kind <= RECORD_DIRECTORY; kind++)
        if (summary->by_kind[kind].blocks > 0)
            *line++ = pool_format(pool, "%s lost while open",
                                  words_unclosed(pool, kind, summary->by_kind[kind].blocks));
    for (enum record_kind kind = RECORD_MAPPING; kind <= RECORD_DESCRIPTOR; kind++)
        if (shown_amount(digest, kind).blocks > 0)
            *line++ = words_resource(pool, kind, shown_amount(digest, kind));
    if ((*line = words_counted(digest)))
        line++;
    if (summary->mode != RECORD_CHECKING)
        *line++ = words_collector(pool, summary);
    if ((*line = words_whereabouts(pool, summary)))
        line++;
    if (digest->earlier)
        *line++ = words_comparison(digest);
    for (size_t i = 0; i < report->remark_count; i++)
        *line++ = printable(pool, report->remarks[i]);
    *line = report->verdict.line;
    return lines;
}
