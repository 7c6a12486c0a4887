#include "report/logs/lsan_log.h"

#include "report/logs/losses.h"
#include "report/support/append.h"
#include "report/support/printable.h"
#include "text/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define THICK_RULE "================================================================="
#define THIN_RULE "-----------------------------------------------------"

enum { DEFAULT_TOKEN_LENGTH = 3 };

struct log {
    struct pool *pool;
    const struct process *process;
    const struct lsan_log_settings *settings;
};

/* Direct leaks first, each kind by falling size. */
static int compare_losses(const void *left, const void *right)
{
    const struct loss *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->amount.bytes != b->amount.bytes)
        return a->amount.bytes > b->amount.bytes ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static const char *short_path(const struct log *log, const char *path)
{
    const char *prefix = log->settings->strip_path_prefix;
    const char *found = prefix ? strstr(path, prefix) : NULL;
    return printable(log->pool, found ? found + strlen(prefix) : path);
}

/* The allocator's own frame counts towards malloc_context_size. */
static size_t depth_of(const struct log *log)
{
    uint64_t context = log->settings->malloc_context_size;
    return context ? context - 1 : RECORD_MAX_FRAMES;
}

static void print_place(FILE *stream, const struct log *log, const struct frame *frame,
                        const struct place *place)
{
    if (place->function)
        fprintf(stream, " in %s", printable(log->pool, place->function));
    if (place->file)
        fprintf(stream, " %s:%u\n", short_path(log, place->file), place->line);
    else if (frame->module)
        fprintf(stream, " (%s+0x%" PRIx64 ")\n", short_path(log, frame->module->path),
                frame->offset - 1);
    else
        fputs(" (<unknown module>)\n", stream);
}

static void print_stack(FILE *stream, const struct log *log, const struct stack *stack)
{
    const char *token = allocator_name(stack->allocator);
    fprintf(stream, "    #0 0x0 in %s (libbilge.so+0x0)\n", token);
    size_t number = 1;
    for (size_t i = 0; i < stack->frame_count && i < depth_of(log); i++) {
        const struct frame *frame = stack->frames[i];
        for (size_t j = 0; j < frame->place_count; j++, number++) {
            fprintf(stream, "    #%zu 0x%" PRIx64, number, frame->offset - 1);
            print_place(stream, log, frame, &frame->places[j]);
            if (number < (log->settings->dedup_token_length ?: DEFAULT_TOKEN_LENGTH))
                token = pool_format(log->pool, "%s--%s", token, frame->places[j].function ?: "");
        }
    }
    fprintf(stream, "\nDEDUP_TOKEN: %s\n", printable(log->pool, token));
}

static void print_leaks(FILE *stream, const struct log *log)
{
    size_t count;
    struct loss *losses =
        losses_of(log->pool, log->process, AS_LEAK_SANITIZER, depth_of(log), &count);
    qsort(losses, count, sizeof *losses, compare_losses);
    while (count && losses[count - 1].kind == LEAK_POSSIBLE)
        count--;
    fprintf(stream, "\n" THICK_RULE "\n==%u==ERROR: LeakSanitizer: detected memory leaks\n\n",
            log->process->about.pid);
    size_t limit = log->settings->max_leaks ?: count;
    for (size_t i = 0; i < count && i < limit; i++) {
        fprintf(stream, "%s leak of %" PRIu64 " byte(s) in %" PRIu64 " object(s) allocated from:\n",
                losses[i].kind == LEAK_DEFINITE ? "Direct" : "Indirect", losses[i].amount.bytes,
                losses[i].amount.blocks);
        print_stack(stream, log, losses[i].stack);
    }
    if (limit < count)
        fprintf(stream, "Omitting %zu more leak(s).\n", count - limit);
}

static void print_suppressions(FILE *stream, const struct log *log)
{
    struct use {
        const char *rule;
        struct record_amount amount;
    } *uses = POOL_NEW(log->pool, struct use, log->process->group_count);
    size_t count = 0;
    struct table *by_rule = table_new(log->pool);
    for (size_t i = 0; i < log->process->group_count; i++) {
        const struct group *group = &log->process->groups[i];
        if (!group->suppressed_by || !kind_is_lost(group->kind))
            continue;
        void **slot = table_slot(by_rule, group->suppressed_by, strlen(group->suppressed_by));
        struct use *use = *slot = *slot ?: &uses[count++];
        use->rule = text_after(group->suppressed_by, LSAN_RULE_PREFIX) ?: group->suppressed_by;
        amount_add(&use->amount, group->amount);
    }
    fputs(THIN_RULE "\nSuppressions used:\n  count      bytes template\n", stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%7" PRIu64 " %10" PRIu64 " %s\n", uses[i].amount.blocks,
                uses[i].amount.bytes, printable(log->pool, uses[i].rule));
    fputs(THIN_RULE "\n\n", stream);
}

static bool shows_suppressions(const struct log *log)
{
    return log->process->suppressed.blocks && !log->settings->hide_suppressions;
}

static void print_log(FILE *stream, void *context)
{
    const struct log *log = context;
    struct record_amount lost = log->process->lost;
    if (lost.blocks)
        print_leaks(stream, log);
    if (shows_suppressions(log))
        print_suppressions(stream, log);
    if (lost.blocks && !log->settings->hide_summary)
        fprintf(stream,
                "SUMMARY: LeakSanitizer: %" PRIu64 " byte(s) leaked in %" PRIu64
                " allocation(s).\n",
                lost.bytes, lost.blocks);
}

bool lsan_log_write(struct report *report, const struct process *process,
                    const struct lsan_log_settings *settings, struct failure *failure)
{
    struct log log = { report->pool, process, settings };
    if (!process->lost.blocks && !shows_suppressions(&log))
        return true;
    const char *path = settings->log_path;
    if (strcmp(path, "stderr") == 0 || strcmp(path, "stdout") == 0)
        return append_to_descriptor(STDERR_FILENO, print_log, &log, failure);
    if (*path != '/')
        path = pool_format(report->pool, "%s/%s", settings->folder, path);
    if (settings->log_exe_name && process->module_count)
        path = pool_format(report->pool, "%s.%s", path, process->modules[0]->name);
    path =
        pool_format(report->pool, "%s.%u%s", path, process->about.pid, settings->log_suffix ?: "");
    return append_to_file(path, print_log, &log, failure);
}
