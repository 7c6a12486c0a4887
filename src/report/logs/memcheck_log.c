#include "report/logs/memcheck_log.h"

#include "report/findings/words.h"
#include "report/load/load.h"
#include "report/support/printable.h"
#include "text/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

struct log {
    struct pool *pool;
    FILE *stream;
    const struct memcheck_settings *settings;
    const char *tag; /* the pid, and perhaps the time */
};

static struct log log_at(struct pool *pool, FILE *stream, const struct memcheck_settings *settings,
                         const struct process *process, uint64_t nanoseconds)
{
    const char *tag = pool_format(pool, "%u", process->about.pid);
    if (settings->has_time_stamps)
        tag = pool_format(pool, "%s %s", memcheck_time(pool, nanoseconds), tag);
    return (struct log){ pool, stream, settings, tag };
}

__attribute__((format(printf, 2, 3))) static void line(const struct log *log, const char *format,
                                                       ...)
{
    fprintf(log->stream, "==%s== ", log->tag);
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

static void print_banner(struct log log, const struct process *process)
{
    line(&log, MEMCHECK_BANNER);
    if (log.settings->idle_options)
        line(&log, "So these have no effect:%s", printable(log.pool, log.settings->idle_options));
    line(&log, "%s", memcheck_command(log.pool, process->command, process->argument_count));
    blank_line(&log);
}

static const char *source_path(const struct log *log, const struct valgrind_frame *frame)
{
    const struct memcheck_settings *settings = log->settings;
    for (size_t i = 0; i < settings->path_prefix_count; i++) {
        const char *found = strstr(frame->file, settings->path_prefixes[i]);
        if (found)
            return found + strlen(settings->path_prefixes[i]);
    }
    return settings->path_prefix_count ? frame->file : frame->source;
}

static void print_stack(const struct log *log, const struct stack *stack)
{
    struct valgrind_frames frames;
    valgrind_frames_of(stack, &log->settings->view, &frames);
    for (size_t i = frames.first_shown; i < frames.end_shown; i++) {
        const struct valgrind_frame *frame = &frames.items[i];
        const char *where =
            frame->file ? pool_format(log->pool, "%s:%u",
                                      printable(log->pool, source_path(log, frame)), frame->line)
                        : pool_format(log->pool, "in %s", memcheck_object(log->pool, frame));
        line(log, "   %s 0x%" PRIX64 ": %s (%s)", i == frames.first_shown ? "at" : "by",
             memcheck_address(frame),
             memcheck_function(log->pool, frame, log->settings) ?: VALGRIND_UNKNOWN, where);
    }
}

static void print_marker(const struct log *log, const char *marker)
{
    if (marker && *marker)
        line(log, "%s", marker);
}

static void print_error(const struct log *log, const struct memcheck_error *error)
{
    print_marker(log, log->settings->begin_marker);
    line(log, "%s", error->text);
    if (error->stack)
        print_stack(log, error->stack);
    if (error->detail)
        line(log, " %s", error->detail);
    if (error->allocation) {
        line(log, " Block was alloc'd at");
        print_stack(log, error->allocation);
    }
    blank_line(log);
    print_marker(log, log->settings->end_marker);
}

static void print_errors(const struct log *log, const struct memcheck_error *errors, size_t first,
                         size_t end)
{
    for (size_t i = first; i < end; i++) {
        print_error(log, &errors[i]);
        if (errors[i].rules)
            fprintf(log->stream, "%s\n", errors[i].rules);
    }
}

/* The process waits for its log, so the kernel can still be asked. */
static const char *socket_family(struct pool *pool, uint32_t pid, uint32_t number)
{
    char protocol[32] = "";
    getxattr(pool_format(pool, "/proc/%u/fd/%u", pid, number), "system.sockprotoname", protocol,
             sizeof protocol - 1);
    if (text_after(protocol, "TCP") || text_after(protocol, "UDP"))
        return strstr(protocol, "v6") ? "AF_INET6 " : "AF_INET ";
    return text_after(protocol, "UNIX") ? "AF_UNIX " : "";
}

static void print_descriptor(const struct log *log, struct report *report, uint32_t pid,
                             const struct descriptor *descriptor)
{
    const char *target = descriptor->target ?: "";
    if (text_after(target, "socket:"))
        line(log, "Open %ssocket %u: <unknown>", socket_family(log->pool, pid, descriptor->number),
             descriptor->number);
    else
        line(log, "Open file descriptor %u:%s%s", descriptor->number, *target == '/' ? " " : "",
             *target == '/' ? printable(log->pool, target) : "");
    if (descriptor->stack) {
        report_name_as_valgrind(report, descriptor->stack);
        print_stack(log, descriptor->stack);
    } else {
        line(log, "   <%s>", descriptor->is_inherited ? "inherited from parent" : "origin unknown");
    }
    blank_line(log);
}

void memcheck_print_descriptors(struct report *report, const struct process *process,
                                const struct memcheck_settings *settings, FILE *stream)
{
    struct log log = log_at(report->pool, stream, settings, process, memcheck_duration(process));
    size_t count = process->descriptor_count, standard = 0;
    while (standard < count && process->descriptors[standard].number <= STDERR_FILENO)
        standard++;
    size_t first = settings->descriptors == TRACK_FDS_ALL ? 0 : standard;
    if (settings->descriptors == TRACK_FDS_NO ||
        (first == count && (settings->verbosity <= 0 || process->unchecked)))
        return;
    line(&log, "FILE DESCRIPTORS: %zu open (%zu std) at exit.", count, standard);
    for (int inherited = 0; inherited < 2; inherited++)
        for (size_t i = count; i-- > first;)
            if (process->descriptors[i].is_inherited == inherited)
                print_descriptor(&log, report, process->about.pid, &process->descriptors[i]);
    blank_line(&log);
}

static void print_heap_summary(const struct log *log, const struct memcheck_result *result)
{
    struct record_amount in_use = result->in_use, allocated = result->process->totals.allocated;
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

static void print_leak_summary(const struct log *log, const struct memcheck_result *result)
{
    const struct memcheck_settings *settings = log->settings;
    if (settings->leak_check == LEAK_CHECK_NO) {
        line(log, "For a detailed leak analysis, rerun with: --leak-check=full");
    } else if (!result->in_use.blocks) {
        line(log, "All heap blocks were freed -- no leaks are possible");
    } else {
        line(log, "LEAK SUMMARY:");
        print_amount(log, "definitely lost", result->by_kind[LEAK_DEFINITE]);
        print_amount(log, "indirectly lost", result->by_kind[LEAK_INDIRECT]);
        print_amount(log, "possibly lost", result->by_kind[LEAK_POSSIBLE]);
        print_amount(log, "still reachable", result->by_kind[LEAK_REACHABLE]);
        print_amount(log, "suppressed", result->suppressed);
        if (settings->leak_check != LEAK_CHECK_FULL)
            line(log, "Rerun with --leak-check=full to see details of leaked memory");
        else if (result->by_kind[LEAK_REACHABLE].blocks &&
                 !(settings->shown_kinds & LEAK_REACHABLE))
            line(log, "To see the reachable blocks too, rerun with: --show-leak-kinds=all");
    }
    blank_line(log);
}

static void print_error_summary(const struct log *log, const struct memcheck_result *result)
{
    line(log,
         "ERROR SUMMARY: %" PRIu64 " errors from %" PRIu64 " contexts (suppressed: %" PRIu64
         " from %" PRIu64 ")",
         result->error_count, result->context_count, result->suppressed_count,
         result->suppressed_count);
}

static void print_error_list(const struct log *log, const struct memcheck_result *result)
{
    for (size_t i = 0; i < result->first_loss; i++) {
        blank_line(log);
        line(log, "%" PRIu64 " errors in context %zu of %" PRIu64 ":", result->errors[i].count,
             i + 1, result->context_count);
        print_error(log, &result->errors[i]);
    }
    if (result->use_count)
        fprintf(log->stream, "--%s-- \n", log->tag);
    for (size_t i = 0; i < result->use_count; i++) {
        const struct rule_use *use = &result->uses[i];
        fprintf(log->stream,
                "--%s-- used_suppression: %6" PRIu64
                " %s %s:%zu suppressed: %s bytes in %s blocks\n",
                log->tag, use->count, printable(log->pool, use->name),
                use->rule ? use->rule->file : "built-in", use->rule ? use->rule->name_line : 0,
                words_number(log->pool, use->amount.bytes),
                words_number(log->pool, use->amount.blocks));
    }
    if (result->use_count || result->first_loss) {
        blank_line(log);
        print_error_summary(log, result);
    }
}

void memcheck_print(struct report *report, const struct memcheck_result *result,
                    const struct memcheck_settings *settings, FILE *stream)
{
    const struct process *process = result->process;
    struct log log = log_at(report->pool, stream, settings, process, memcheck_duration(process));
    bool has_summaries = settings->verbosity > 0 && !process->unchecked;
    bool lists_errors = settings->lists_errors || settings->verbosity > 1;
    if (settings->verbosity > 0)
        print_banner(log_at(report->pool, stream, settings, process, 0), process);
    print_errors(&log, result->errors, 0, result->first_loss);
    memcheck_print_descriptors(report, process, settings, stream);
    if (has_summaries)
        print_heap_summary(&log, result);
    print_errors(&log, result->errors, result->first_loss, result->count);
    if (result->is_cut_short) {
        blank_line(&log);
        line(&log, "Exit program on first error (--exit-on-first-error=yes)");
        return;
    }
    if (has_summaries)
        print_leak_summary(&log, result);
    if (settings->verbosity > 0 || lists_errors)
        print_error_summary(&log, result);
    if (lists_errors)
        print_error_list(&log, result);
}
