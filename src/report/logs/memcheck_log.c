/* Scripts search this log for " at 0x", "Invalid", "Warning" and "uninitialized", so bilge's own
 * words avoid them. */
#include "report/logs/memcheck_log.h"

#include "report/findings/words.h"
#include "report/load/load.h"
#include "report/logs/losses.h"
#include "report/support/printable.h"
#include "report/suppressions/valgrind_frames.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

struct log {
    struct pool *pool;
    FILE *stream;
    uint32_t pid;
    const struct memcheck_settings *settings;
    uint64_t errors, contexts;
};

__attribute__((format(printf, 2, 3))) static void line(const struct log *log, const char *format,
                                                       ...)
{
    fprintf(log->stream, "==%u== ", log->pid);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(log->stream, format, arguments);
    va_end(arguments);
    putc('\n', log->stream);
}

static void blank_line(const struct log *log)
{
    line(log, "%s", "");
}

static void print_amount(const struct log *log, const char *label, struct record_amount amount)
{
    line(log, "%18s: %s bytes in %s blocks", label, words_number(log->pool, amount.bytes),
         words_number(log->pool, amount.blocks));
}

void memcheck_print_banner(struct pool *pool, uint32_t pid, const char *const *command,
                           size_t argument_count, FILE *stream)
{
    struct log log = { .pool = pool, .stream = stream, .pid = pid };
    line(&log, "bilge, in place of Memcheck: it checks leaks and frees, not accesses");
    fprintf(stream, "==%u== Command:", pid);
    for (size_t i = 0; i < argument_count; i++)
        fprintf(stream, " %s", printable(pool, command[i]));
    putc('\n', stream);
    blank_line(&log);
}

static void print_stack(const struct log *log, const struct stack *stack)
{
    struct valgrind_frames frames;
    valgrind_frames_of(stack, &frames);
    size_t count;
    const struct valgrind_frame *shown =
        valgrind_frames_shown(&frames, log->settings->callers, &count);
    line(log, "   at 0x0: %s (in libbilge.so)", allocator_name(stack->allocator));
    for (const struct valgrind_frame *frame = shown + 1; frame < shown + count; frame++) {
        const char *where = frame->place->file
                                ? pool_format(log->pool, "%s:%u", frame->source, frame->line)
                                : pool_format(log->pool, "in %s", frame->object);
        line(log, "   by 0x%" PRIX64 ": %s (%s)", frame->frame->offset - 1,
             printable(log->pool, frame->place->function ?: VALGRIND_UNKNOWN),
             printable(log->pool, where));
    }
}

static void print_bad_free(struct log *log, const struct note *note)
{
    line(log, "Invalid free() / delete / delete[] / realloc()");
    if (note->stack)
        print_stack(log, note->stack);
    line(log, " The address is %s",
         note->kind == RECORD_DOUBLE_FREE ? "that of a block already free'd"
                                          : "not the start of a block");
    if (note->other_stack) {
        line(log, " Block was alloc'd at");
        print_stack(log, note->other_stack);
    }
    blank_line(log);
    log->errors += note->count ?: 1;
    log->contexts++;
}

static void print_heap_summary(const struct log *log, const struct process *process)
{
    struct record_amount in_use = process->totals.reachable, allocated = process->totals.allocated;
    for (size_t i = 0; i < process->group_count; i++)
        if (kind_is_lost(process->groups[i].kind) || process->groups[i].kind == RECORD_POSSIBLE)
            amount_add(&in_use, process->groups[i].amount);
    blank_line(log);
    line(log, "HEAP SUMMARY:");
    print_amount(log, "in use at exit", in_use);
    line(log, "  total heap usage: %s allocs, %s frees, %s bytes allocated",
         words_number(log->pool, allocated.blocks),
         words_number(log->pool,
                      allocated.blocks > in_use.blocks ? allocated.blocks - in_use.blocks : 0),
         words_number(log->pool, allocated.bytes));
    blank_line(log);
}

/* Smallest first, so that the largest ends up on the screen. */
static int compare_losses(const void *left, const void *right)
{
    const struct loss *a = left, *b = right;
    uint64_t first = a->amount.bytes + a->indirect_bytes;
    uint64_t second = b->amount.bytes + b->indirect_bytes;
    if (first != second)
        return first < second ? -1 : 1;
    return a->order > b->order ? -1 : 1;
}

static void print_record(const struct log *log, const struct loss *loss, size_t index, size_t count)
{
    const char *bytes = words_number(log->pool, loss->amount.bytes);
    if (loss->indirect_bytes)
        bytes = pool_format(log->pool, "%s (%s direct, %s indirect)",
                            words_number(log->pool, loss->amount.bytes + loss->indirect_bytes),
                            bytes, words_number(log->pool, loss->indirect_bytes));
    const char *how = loss->kind == LEAK_DEFINITE   ? "definitely"
                      : loss->kind == LEAK_INDIRECT ? "indirectly"
                                                    : "possibly";
    line(log, "%s bytes in %s blocks are %s lost in loss record %s of %s", bytes,
         words_number(log->pool, loss->amount.blocks), how, words_number(log->pool, index + 1),
         words_number(log->pool, count));
    print_stack(log, loss->stack);
    blank_line(log);
    if (log->settings->ready_rules)
        fprintf(log->stream, "%s\n",
                valgrind_ready_rule(log->pool, loss->stack, loss->kind, log->settings->callers));
}

static void print_leaks(struct log *log, struct report *report, const struct process *process)
{
    const struct memcheck_settings *settings = log->settings;
    size_t count;
    size_t depth =
        settings->resolution < settings->callers ? settings->resolution : settings->callers;
    struct loss *losses = losses_of(log->pool, process, CYCLES_ONE_DEFINITE, depth - 1, &count);
    qsort(losses, count, sizeof *losses, compare_losses);
    struct record_amount totals[LEAK_POSSIBLE + 1] = { 0 };
    for (size_t i = 0; i < count; i++) {
        amount_add(&totals[losses[i].kind], losses[i].amount);
        if (settings->leak_check != LEAK_CHECK_FULL)
            continue;
        if (losses[i].kind & settings->error_kinds) {
            log->errors++;
            log->contexts++;
        }
        if (losses[i].kind & settings->shown_kinds) {
            report_symbolize(report, losses[i].stack);
            print_record(log, &losses[i], i, count);
        }
    }
    if (settings->quiet)
        return;
    if (!count && !process->totals.reachable.blocks && !process->suppressed.blocks) {
        line(log, "All heap blocks were freed -- no leaks are possible");
        blank_line(log);
    }
    line(log, "LEAK SUMMARY:");
    print_amount(log, "definitely lost", totals[LEAK_DEFINITE]);
    print_amount(log, "indirectly lost", totals[LEAK_INDIRECT]);
    print_amount(log, "possibly lost", totals[LEAK_POSSIBLE]);
    print_amount(log, "still reachable", process->totals.reachable);
    print_amount(log, "suppressed", process->suppressed);
    if (count && settings->leak_check != LEAK_CHECK_FULL)
        line(log, "Rerun with --leak-check=full to see details of leaked memory");
    blank_line(log);
}

uint64_t memcheck_print(struct report *report, const struct process *process,
                        const struct memcheck_settings *settings, FILE *stream)
{
    struct log log = { report->pool, stream, process->about.pid, settings, 0, 0 };
    for (size_t i = 0; i < process->note_count; i++)
        if (note_is_bad_free(&process->notes[i]) && !process->notes[i].is_suppressed)
            print_bad_free(&log, &process->notes[i]);
    if (process->unchecked) {
        line(&log, "bilge could not check this process: %s",
             printable(log.pool, process->unchecked));
        log.errors++;
        log.contexts++;
    } else {
        if (!settings->quiet)
            print_heap_summary(&log, process);
        if (settings->leak_check != LEAK_CHECK_NO)
            print_leaks(&log, report, process);
    }
    uint64_t suppressed = 0;
    for (size_t i = 0; i < process->group_count; i++)
        suppressed += process->groups[i].suppressed_by && !process->groups[i].owner;
    if (!settings->quiet)
        line(&log,
             "ERROR SUMMARY: %" PRIu64 " errors from %" PRIu64 " contexts (suppressed: %" PRIu64
             " from %" PRIu64 ")",
             log.errors, log.contexts, suppressed, suppressed);
    return log.errors;
}
