#include "report/formats/output.h"

#include "report/formats/formats.h"
#include "report/formats/text.h"
#include "report/load/load.h"
#include "report/support/capture.h"
#include "report/support/file.h"
#include "report/support/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const struct format {
    const char *extension;
    void (*write)(FILE *stream, const struct digest *digest);
    bool holds_contents; /* under --show-contents */
    bool holds_every_stack;
} formats[] = {
    { ".txt", write_text, true, false },         { ".json", write_json, true, false },
    { ".sarif", write_sarif, true, false },      { ".xml", write_junit, true, false },
    { ".html", write_html, true, false },        { ".dot", write_dot, false, false },
    { ".pb.gz", write_pprof, false, false },     { ".bilge", write_saved, true, true },
    { ".prom", write_prometheus, false, false },
};

enum { FORMAT_COUNT = sizeof formats / sizeof *formats };

static const struct format *format_of(const char *path, struct failure *failure)
{
    char known[FORMAT_COUNT * sizeof " .extension"] = "", *end = known;
    for (const struct format *format = formats; format < formats + FORMAT_COUNT; format++) {
        size_t length = strlen(path), suffix = strlen(format->extension);
        if (length >= suffix && strcasecmp(path + length - suffix, format->extension) == 0)
            return format;
        end = stpcpy(stpcpy(end, " "), format->extension);
    }
    fail(failure, "%s: the extension picks the format, and must be one of%s", path, known);
    return NULL;
}

static const char *program_in_file_name(const struct process *process)
{
    const char *name = process_program_name(process);
    return name[strspn(name, ".")] ? name : "program";
}

static const char *expansion(struct pool *pool, char letter, const struct process *process)
{
    enum { TIME_SIZE = sizeof "20270103T144031Z" };
    time_t started = (time_t)(process->about.started_ns / 1000000000);
    struct tm parts;
    switch (letter) {
    case 'p':
        return pool_format(pool, "%" PRIu32, process->about.pid);
    case 'e':
        return program_in_file_name(process);
    case 't': {
        char *text = pool_allocate(pool, TIME_SIZE, 1);
        strftime(text, TIME_SIZE, "%Y%m%dT%H%M%SZ", gmtime_r(&started, &parts));
        return text;
    }
    case '%':
        return "%";
    default:
        return NULL;
    }
}

char *output_expand(struct pool *pool, const char *pattern, const struct process *process)
{
    static const struct process nobody;
    const char *done = "";
    for (const char *percent; (percent = strchr(pattern, '%'));) {
        const char *value = expansion(pool, percent[1], process ? process : &nobody);
        done = pool_format(pool, "%s%.*s%s", done, (int)(percent - pattern), pattern,
                           value ? value : "%");
        pattern = percent + (value ? 2 : 1);
    }
    return pool_format(pool, "%s%s", done, pattern);
}

bool output_check(const char *pattern, struct failure *failure)
{
    if (!format_of(pattern, failure))
        return false;
    struct pool *pool = pool_new();
    bool writable = file_check_writable(output_expand(pool, pattern, NULL), failure);
    pool_free(pool);
    return writable;
}

static void symbolize_everything(struct report *report)
{
    for (size_t p = 0; p < report->process_count; p++) {
        progress_show("finding symbols", p, report->process_count);
        for (size_t i = 0; i < report->processes[p]->group_count; i++) {
            struct stack *stack = report->processes[p]->groups[i].stack;
            report_symbolize(report, stack);
            for (size_t f = 0; f < stack->frame_count; f++)
                if (stack->frames[f]->module && stack->frames[f]->module->is_users)
                    report_list_functions(report, stack->frames[f]->module);
        }
    }
    progress_end();
}

struct job {
    const struct format *format;
    const struct digest *digest;
};

static void write_job(FILE *stream, void *context)
{
    const struct job *job = context;
    job->format->write(stream, job->digest);
}

bool report_write(struct report *report, const char *pattern, struct failure *failure)
{
    const struct format *format = format_of(pattern, failure);
    if (!format)
        return false;
    if (format->holds_every_stack)
        symbolize_everything(report);
    struct pool *pool = pool_new();
    const struct process *first = report->process_count ? report->processes[0] : NULL;
    mode_t mode = format->holds_contents && report->settings.show_contents ? 0600 : 0666;
    bool written = file_replace(output_expand(pool, pattern, first), mode, write_job,
                                &(struct job){ format, digest_new(pool, report) }, failure);
    pool_free(pool);
    return written;
}

bool report_print(struct report *report, FILE *stream)
{
    const char *no_colour = getenv("NO_COLOR");
    struct pool *pool = pool_new();
    struct text_style style = { .colour = is_capable_terminal(stream) && !(no_colour && *no_colour),
                                .complete = report->settings.show_all };
    /* One write, so that the reports of processes that share a stream do not interleave. */
    struct capture capture;
    text_report(capture_start(&capture), digest_new(pool, report), style);
    fputs(capture_end(&capture, pool), stream);
    pool_free(pool);
    return fflush(stream) == 0 && !ferror(stream);
}
