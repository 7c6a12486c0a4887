/* Prometheus's text format, for node_exporter's textfile collector. The number of series is bounded
 * however many processes and sites there are: what is over a limit is summed under "other". */
#include "report/formats/formats.h"
#include "report/live/phrases.h"
#include "report/support/printable.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SUBJECTS = 32, MAX_SITES = 20, MAX_LABEL = 120 };

enum figure {
    CHECKED,
    UNCHECKED,
    CHECKED_AT,
    LOST_BYTES,
    LOST_BLOCKS,
    PROBABLY_LOST_BYTES,
    LIVE_BYTES,
    LIVE_BLOCKS,
    PEAK,
    RECLAIMED,
    SPILLED,
    DROPPED,
    FREED,
    COLD,
    DISK,
    COLLECTIONS,
    LONGEST_PAUSE,
    LOST_MAPPED_BYTES,
    UNJOINED_THREADS,
    OPEN_DESCRIPTORS,
    DESCRIPTOR_BYTES,
    FIGURES,
};

enum breakdown {
    BY_USE,
    LOST_BY_SITE,
    LIVE_BY_SITE,
    RISING_BY_SITE,
    PINNED_BY_SITE,
    MAPPED_BY_SITE,
    THREADS_BY_SITE,
    DESCRIPTORS_BY_SITE,
    BEHIND_BY_SITE,
    BREAKDOWNS
};

static const struct metric {
    const char *name, *help;
    bool is_time; /* in nanoseconds, and the largest counts instead of the sum */
} figure_metrics[FIGURES] = {
    { "checked_processes", "Processes that were checked.", false },
    { "unchecked_processes", "Processes that could not be checked.", false },
    { "last_check_timestamp_seconds", "When the latest check was made.", true },
    { "lost_bytes", "Bytes lost so far, reclaimed ones included.", false },
    { "lost_blocks", "Blocks lost so far, reclaimed ones included.", false },
    { "probably_lost_bytes", "Of the lost bytes, those that the kernel may yet point to.", false },
    { "live_bytes", "Bytes in reachable blocks.", false },
    { "live_blocks", "Reachable blocks.", false },
    { "heap_peak_bytes", "The most that the heap has held.", false },
    { "reclaimed_bytes_total", "Lost bytes that were reclaimed.", false },
    { "spilled_bytes", "Of the reclaimed bytes, those that are kept on disk.", false },
    { "dropped_bytes_total", "Of the reclaimed bytes, those that were let go past the limit.", false },
    { "freed_bytes_total", "Of the reclaimed bytes, those that were freed outright.", false },
    { "cold_bytes", "Pages on disk whose blocks may be in use.", false },
    { "disk_bytes", "The size of the files that hold spilled and cold pages.", false },
    { "collections_total", "Collections that were finished.", false },
    { "longest_pause_seconds", "The longest pause for a collection or for the latest check.", true },
    { "lost_mapped_bytes", "Bytes in mappings that no pointer leads to.", false },
    { "unjoined_threads", "Threads that were never joined or detached, once a process has ended.", false },
    { "open_descriptors", "Descriptors that are open, inherited ones too.", false },
    { "descriptor_memory_bytes", "Memory behind descriptors, which is not counted as resident.", false },
}, breakdown_metrics[BREAKDOWNS] = {
    { "memory_bytes", "Resident memory, by what it holds.", false },
    { "site_lost_bytes", "Lost bytes, by the site that allocated them.", false },
    { "site_live_bytes", "Bytes in reachable blocks, by the site that allocated them.", false },
    { "site_rising_bytes", "What each site that keeps rising has gained.", false },
    { "site_pinned_bytes", "Free memory on pages that each site's blocks pin.", false },
    { "site_mapped_bytes", "Bytes in mappings, by the site that mapped them.", false },
    { "site_threads", "Threads that run or wait to be joined, by the site that started them.", false },
    { "site_descriptors", "Open descriptors, by the site that opened them.", false },
    { "site_descriptor_memory_bytes", "Memory behind descriptors, by the site that opened them.", false },
};

struct share {
    const char *label;
    uint64_t bytes;
};

struct shares {
    struct table *by_label;
    struct share **items;
    size_t count;
};

/* A running process, or all the processes of one program that have ended. */
struct subject {
    const char *labels;
    uint64_t figures[FIGURES];
    struct shares breakdowns[BREAKDOWNS];
};

static const char *label_value(struct pool *pool, const char *raw)
{
    const char *text = printable(pool, raw);
    char *value = POOL_NEW(pool, char, 2 * strlen(text) + 1), *out = value;
    for (; *text && (out - value < MAX_LABEL || (*text & 0xc0) == 0x80); *out++ = *text++)
        if (*text == '\\' || *text == '"')
            *out++ = '\\';
    return value;
}

static void add_share(struct pool *pool, struct shares *shares, const char *label, uint64_t bytes)
{
    if (!shares->by_label)
        shares->by_label = table_new(pool);
    void **slot = table_slot(shares->by_label, label, strlen(label));
    if (!*slot) {
        *slot = pool_copy(pool, &(struct share){ label, 0 }, sizeof(struct share));
        POOL_APPEND(pool, shares->items, shares->count) = *slot;
    }
    ((struct share *)*slot)->bytes += bytes;
}

/* Without the folder, which depends on where the report was made. */
static void add_site(const struct digest *digest, struct shares *shares, const struct stack *stack,
                     uint64_t bytes)
{
    const struct label *site = call_list_of(digest->labeller, stack)->site;
    const char *where = basename(site->where);
    const char *text =
        site->function ? pool_format(digest->pool, "%s (%s)", site->function, where) : where;
    add_share(digest->pool, shares, label_value(digest->pool, text), bytes);
}

static void add_figures(struct subject *subject, const struct process *process)
{
    struct summary summary = { 0 };
    summary_add(&summary, process);
    uint64_t pause = process->live ? live_heap_now(process->live)->pause_ns : 0;
    uint64_t descriptor_bytes = 0;
    for (size_t i = 0; i < process->descriptor_count; i++)
        descriptor_bytes += process->descriptors[i].memory_bytes;
    const uint64_t figures[FIGURES] = {
        summary.checked,
        summary.unchecked,
        summary.checked ? process->about.written_ns : 0,
        summary.lost.bytes + summary.probably_lost.bytes,
        summary.lost.blocks + summary.probably_lost.blocks,
        summary.probably_lost.bytes,
        process->totals.reachable.bytes,
        process->totals.reachable.blocks,
        process->totals.peak_bytes,
        summary.reclaimed.bytes,
        summary.spilled_bytes,
        summary.dropped_bytes,
        summary.freed_bytes,
        summary.cold_bytes,
        summary.disk_bytes,
        summary.collections,
        pause > summary.max_pause_ns ? pause : summary.max_pause_ns,
        summary.by_kind[RECORD_MAPPING].bytes,
        summary.by_kind[RECORD_THREAD].blocks,
        process->descriptor_count,
        descriptor_bytes,
    };
    for (enum figure figure = 0; figure < FIGURES; figure++)
        if (!figure_metrics[figure].is_time)
            subject->figures[figure] += figures[figure];
        else if (figures[figure] > subject->figures[figure])
            subject->figures[figure] = figures[figure];
}

static void add_live_site(const struct digest *digest, struct shares *breakdowns,
                          const struct live_site *site)
{
    const uint64_t values[BREAKDOWNS] = {
        [PINNED_BY_SITE] = site->pinned_bytes,
        [MAPPED_BY_SITE] = site->resource == RECORD_MAPPING ? site->amount.bytes : 0,
        [THREADS_BY_SITE] = site->resource == RECORD_THREAD ? site->amount.blocks : 0,
        [DESCRIPTORS_BY_SITE] = site->resource == RECORD_DESCRIPTOR ? site->amount.blocks : 0,
        [BEHIND_BY_SITE] = site->resource == RECORD_DESCRIPTOR ? site->amount.bytes : 0,
    };
    for (enum breakdown breakdown = 0; breakdown < BREAKDOWNS; breakdown++)
        if (values[breakdown] > 0)
            add_site(digest, &breakdowns[breakdown], site->stack, values[breakdown]);
}

static void add_breakdowns(const struct digest *digest, struct shares *breakdowns,
                           const struct process *process)
{
    for (size_t i = 0; i < process->group_count; i++) {
        const struct group *group = &process->groups[i];
        if (!group->suppressed_by &&
            (kind_is_lost(group->kind) ||
             (group->kind == RECORD_POSSIBLE && process->has_unknown_roots)))
            add_site(digest, &breakdowns[LOST_BY_SITE], group->stack, group->amount.bytes);
    }
    const struct live_view *view = live_view_of(digest, process);
    if (!view)
        return;
    for (enum record_use use = 0; use < RECORD_USES; use++)
        add_share(digest->pool, &breakdowns[BY_USE], use_names[use],
                  live_heap_now(view->heap)->bytes[use]);
    for (size_t i = 0; i < view->heap->site_count; i++)
        add_live_site(digest, breakdowns, &view->heap->sites[i]);
    for (size_t i = 0; i < view->heap->blocks_count; i++)
        add_site(digest, &breakdowns[LIVE_BY_SITE], view->heap->blocks[i].stack,
                 view->heap->blocks[i].about.amount.bytes);
    for (size_t i = 0; i < view->row_count; i++)
        if (view->by_gain[i]->trend == TREND_RISING && view->by_gain[i]->gained_bytes > 0)
            add_site(digest, &breakdowns[RISING_BY_SITE], view->by_gain[i]->site->stack,
                     (uint64_t)view->by_gain[i]->gained_bytes);
}

static struct subject *subject_for(struct pool *pool, struct subject *subjects, size_t *count,
                                   const struct process *process)
{
    const char *program = process_program_name(process);
    const char *labels = pool_format(pool, "program=\"%s\",pid=\"%s\"", label_value(pool, program),
                                     process->about.ending == RECORD_RUNNING
                                         ? pool_format(pool, "%" PRIu32, process->about.pid)
                                         : "");
    size_t at = 0;
    while (at < *count && at < MAX_SUBJECTS && strcmp(subjects[at].labels, labels) != 0)
        at++;
    if (at == *count)
        subjects[(*count)++].labels =
            at < MAX_SUBJECTS ? labels : "program=\"other\",pid=\"other\"";
    return &subjects[at];
}

static void write_heading(FILE *stream, const struct metric *metric)
{
    fprintf(stream, "# HELP bilge_%s %s\n# TYPE bilge_%s %s\n", metric->name, metric->help,
            metric->name, strstr(metric->name, "_total") ? "counter" : "gauge");
}

static int compare_shares(const void *left, const void *right)
{
    const struct share *a = *(struct share *const *)left, *b = *(struct share *const *)right;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : strcmp(a->label, b->label);
}

static void write_shares(FILE *stream, struct subject *subject, enum breakdown breakdown)
{
    struct shares *shares = &subject->breakdowns[breakdown];
    if (shares->count > 1)
        qsort(shares->items, shares->count, sizeof(struct share *), compare_shares);
    for (; shares->count > MAX_SITES + 1; shares->count--) {
        shares->items[MAX_SITES]->label = "other";
        shares->items[MAX_SITES]->bytes += shares->items[shares->count - 1]->bytes;
    }
    for (size_t i = 0; i < shares->count; i++)
        fprintf(stream, "bilge_%s{%s,%s=\"%s\"} %" PRIu64 "\n", breakdown_metrics[breakdown].name,
                subject->labels, breakdown == BY_USE ? "use" : "site", shares->items[i]->label,
                shares->items[i]->bytes);
}

void write_prometheus(FILE *stream, const struct digest *digest)
{
    struct subject *subjects = POOL_NEW(digest->pool, struct subject, MAX_SUBJECTS + 1);
    size_t count = 0;
    for (size_t i = 0; i < digest->report->process_count; i++) {
        const struct process *process = digest->report->processes[i];
        struct subject *subject = subject_for(digest->pool, subjects, &count, process);
        add_figures(subject, process);
        add_breakdowns(digest, subject->breakdowns, process);
    }
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        const struct metric *metric = &figure_metrics[figure];
        write_heading(stream, metric);
        for (const struct subject *subject = subjects; subject < subjects + count; subject++)
            fprintf(stream, "bilge_%s{%s} %.*f\n", metric->name, subject->labels,
                    metric->is_time ? 6 : 0,
                    (double)subject->figures[figure] / (metric->is_time ? 1e9 : 1));
    }
    for (enum breakdown breakdown = 0; breakdown < BREAKDOWNS; breakdown++) {
        write_heading(stream, &breakdown_metrics[breakdown]);
        for (struct subject *subject = subjects; subject < subjects + count; subject++)
            write_shares(stream, subject, breakdown);
    }
}
