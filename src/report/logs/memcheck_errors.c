/* Scripts search the log for " at 0x", "Invalid", "Warning" and "uninitialized", so bilge's own
 * words avoid them. */
#include "report/logs/memcheck_errors.h"

#include "report/findings/words.h"
#include "report/load/load.h"
#include "report/support/capture.h"
#include "report/support/printable.h"
#include "report/symbols/places.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *words, *xml_kind;
    int rank; /* among records of one size */
} KINDS[] = {
    [LEAK_REACHABLE] = { "still reachable", "Leak_StillReachable", 0 },
    [LEAK_POSSIBLE] = { "possibly lost", "Leak_PossiblyLost", 1 },
    [LEAK_INDIRECT] = { "indirectly lost", "Leak_IndirectlyLost", 2 },
    [LEAK_DEFINITE] = { "definitely lost", "Leak_DefinitelyLost", 3 },
};

struct examiner {
    struct report *report;
    struct pool *pool;
    const struct memcheck_settings *settings;
    struct table *use_of_rule;
    struct memcheck_result result;
};

static void count_error(struct examiner *examiner, uint64_t times)
{
    if (examiner->result.is_cut_short)
        return;
    examiner->result.error_count += times;
    examiner->result.context_count++;
}

static void show(struct examiner *examiner, struct memcheck_error error)
{
    struct memcheck_result *result = &examiner->result;
    if (result->is_cut_short)
        return;
    POOL_APPEND(examiner->pool, result->errors, result->count) = error;
    result->is_cut_short = examiner->settings->stops_at_first_error;
}

static const struct stack *named(const struct examiner *examiner, struct stack *stack)
{
    if (stack)
        report_name_as_valgrind(examiner->report, stack);
    return stack;
}

/* Rules may share a name, so each is known by the address of its own. */
static void count_use(struct examiner *examiner, const char *name, struct record_amount amount)
{
    struct memcheck_result *result = &examiner->result;
    void **slot = table_slot_of(examiner->use_of_rule, name);
    if (!*slot) {
        const struct suppressions *set = examiner->settings->rules;
        struct rule_use *use = *slot = &result->uses[result->use_count++];
        use->name = name;
        for (size_t i = 0; set && i < set->count && !use->rule; i++)
            use->rule = set->rules[i].name == name ? &set->rules[i] : NULL;
    }
    struct rule_use *use = *slot;
    use->count++;
    amount_add(&use->amount, amount);
}

static void add_bad_free(struct examiner *examiner, const struct note *note)
{
    if (note->is_suppressed) {
        examiner->result.suppressed_count++;
        return;
    }
    const struct stack *stack = named(examiner, note->stack);
    const struct memcheck_settings *settings = examiner->settings;
    count_error(examiner, note->count ?: 1);
    show(examiner,
         (struct memcheck_error){
             .kind = "InvalidFree",
             .text = "Invalid free() / delete / delete[] / realloc()",
             .stack = stack,
             .detail = note->kind == RECORD_DOUBLE_FREE
                           ? "The address is that of a block already free'd"
                           : "The address is not the start of a block",
             .allocation = named(examiner, note->other_stack),
             .rules = stack && settings->ready_rules
                          ? valgrind_ready_rule(examiner->pool, stack, BAD_FREE, &settings->view)
                          : NULL,
             .count = note->count ?: 1,
         });
}

static void add_unchecked(struct examiner *examiner, const char *cause)
{
    count_error(examiner, 1);
    show(examiner, (struct memcheck_error){
                       .kind = "ClientCheck",
                       .text = pool_format(examiner->pool, "bilge could not check this process: %s",
                                           printable(examiner->pool, cause)),
                       .count = 1,
                   });
}

/* Smallest first, so that the largest ends up on the screen. */
static int compare_losses(const void *left, const void *right)
{
    const struct loss *a = left, *b = right;
    return COMPARE(a->amount.bytes + a->indirect_bytes, b->amount.bytes + b->indirect_bytes)
               ?: COMPARE(KINDS[a->kind].rank, KINDS[b->kind].rank)
               ?: COMPARE(a->amount.blocks, b->amount.blocks)
               ?: COMPARE(b->order, a->order);
}

static void show_loss(struct examiner *examiner, const struct loss *loss, size_t index,
                      size_t count)
{
    struct pool *pool = examiner->pool;
    const struct memcheck_settings *settings = examiner->settings;
    struct record_amount all = { loss->amount.blocks, loss->amount.bytes + loss->indirect_bytes };
    const char *bytes = words_number(pool, all.bytes);
    if (loss->indirect_bytes)
        bytes = pool_format(pool, "%s (%s direct, %s indirect)", bytes,
                            words_number(pool, loss->amount.bytes),
                            words_number(pool, loss->indirect_bytes));
    show(examiner,
         (struct memcheck_error){
             .kind = KINDS[loss->kind].xml_kind,
             .text = pool_format(pool, "%s bytes in %s blocks are %s in loss record %s of %s",
                                 bytes, words_number(pool, all.blocks), KINDS[loss->kind].words,
                                 words_number(pool, index + 1), words_number(pool, count)),
             .stack = named(examiner, loss->stack),
             .rules = settings->ready_rules ? valgrind_ready_rules(examiner->report, loss->group,
                                                                   loss->kind, &settings->view)
                                            : NULL,
             .leaked = all,
         });
}

static void add_losses(struct examiner *examiner)
{
    const struct memcheck_settings *settings = examiner->settings;
    struct memcheck_result *result = &examiner->result;
    size_t count, depth = settings->resolution < settings->view.callers ? settings->resolution
                                                                        : settings->view.callers;
    struct loss *losses =
        losses_of(examiner->pool, result->process, AS_VALGRIND, depth - 1, &count);
    qsort(losses, count, sizeof *losses, compare_losses);
    result->uses = POOL_NEW(examiner->pool, struct rule_use, count);
    bool is_full = settings->leak_check == LEAK_CHECK_FULL;
    for (const struct loss *loss = losses; loss < losses + count; loss++) {
        bool is_error = is_full && loss->kind & settings->error_kinds;
        amount_add(&result->in_use, loss->amount);
        amount_add(loss->rule ? &result->suppressed : &result->by_kind[loss->kind], loss->amount);
        if (loss->rule) {
            count_use(examiner, loss->rule, loss->amount);
            result->suppressed_count += is_error;
            continue;
        }
        if (is_error)
            count_error(examiner, 1);
        if (is_full && loss->kind & settings->shown_kinds)
            show_loss(examiner, loss, (size_t)(loss - losses), count);
    }
}

/* A process that is still running has only counted its reachable blocks. */
static void add_unlisted(struct memcheck_result *result)
{
    const struct process *process = result->process;
    for (size_t i = 0; i < process->group_count; i++)
        if (process->groups[i].kind == RECORD_REACHABLE)
            return;
    amount_add(&result->in_use, process->totals.reachable);
    amount_add(&result->by_kind[LEAK_REACHABLE], process->totals.reachable);
}

struct memcheck_result memcheck_examine(struct report *report, const struct process *process,
                                        const struct memcheck_settings *settings)
{
    struct examiner examiner = { report, report->pool, settings, table_new(report->pool),
                                 .result.process = process };
    for (size_t i = 0; i < process->note_count; i++)
        if (note_is_bad_free(&process->notes[i]))
            add_bad_free(&examiner, &process->notes[i]);
    if (process->unchecked)
        add_unchecked(&examiner, process->unchecked);
    examiner.result.first_loss = examiner.result.count;
    add_losses(&examiner);
    add_unlisted(&examiner.result);
    return examiner.result;
}

const char *memcheck_function(struct pool *pool, const struct valgrind_frame *frame,
                              const struct memcheck_settings *settings)
{
    const char *name = frame->names[0];
    if (strcmp(name, VALGRIND_UNKNOWN) == 0)
        return NULL;
    return printable(pool, settings->keeps_mangled ? name : symbol_demangled(pool, name));
}

const char *memcheck_object(struct pool *pool, const struct valgrind_frame *frame)
{
    return frame->frame ? printable(pool, frame->paths[0]) : "libbilge.so";
}

const char *memcheck_command(struct pool *pool, const char *const *words, size_t count)
{
    struct capture capture;
    FILE *stream = capture_start(&capture);
    fputs("Command:", stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, " %s", printable(pool, words[i]));
    return capture_end(&capture, pool);
}

uint64_t memcheck_address(const struct valgrind_frame *frame)
{
    return frame->frame ? frame->frame->offset - 1 : 0;
}

const char *memcheck_time(struct pool *pool, uint64_t nanoseconds)
{
    unsigned seconds = (unsigned)(nanoseconds / 1000000000);
    return pool_format(pool, "%02u:%02u:%02u:%02u.%03u", seconds / 86400, seconds / 3600 % 24,
                       seconds / 60 % 60, seconds % 60, (unsigned)(nanoseconds / 1000000 % 1000));
}

uint64_t memcheck_duration(const struct process *process)
{
    const struct record_process *about = &process->about;
    return about->written_ns > about->started_ns ? about->written_ns - about->started_ns : 0;
}
