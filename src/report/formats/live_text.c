#include "report/formats/live.h"

#include "report/findings/words.h"
#include "report/live/phrases.h"
#include "report/live/pools.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What is shown without --show-all. */
enum { SITES = 10, SITES_WITH_PATHS = 5, REFERRERS = 20, PROCESSES = 8 };

struct page {
    FILE *out;
    const struct digest *digest;
    struct pool *pool;
    const struct live_view *view;
    bool complete;
    struct palette ink;
};

static size_t shown_of(const struct page *page, size_t count, size_t limit)
{
    return page->complete || count < limit ? count : limit;
}

static void print_rest(const struct page *page, size_t count, const char *noun)
{
    if (count > 0)
        fprintf(page->out, "    ... and %s; --show-all lists everything\n",
                words_count(page->pool, count, noun));
}

static const char *span_of(struct pool *pool, const struct live_view *view)
{
    uint64_t from = view->samples[0]->taken_ns, to = live_heap_now(view->heap)->taken_ns;
    double seconds = (double)(to > from ? to - from : from - to) / 1e9;
    return seconds < 120    ? pool_format(pool, "%.1f s", seconds)
           : seconds < 7200 ? pool_format(pool, "%.0f min", seconds / 60)
                            : pool_format(pool, "%.1f h", seconds / 3600);
}

static const char *gain_of_use(struct pool *pool, const struct live_view *view, enum record_use use)
{
    return phrase_gain(
        pool, (int64_t)(live_heap_now(view->heap)->bytes[use] - view->samples[0]->bytes[use]));
}

static const char *headline(struct pool *pool, const struct live_view *view)
{
    const struct record_sample *now = live_heap_now(view->heap);
    uint64_t shared = now->bytes[RECORD_USE_SHARED];
    const char *change =
        view->sample_count < 2
            ? ""
            : pool_format(pool, " (%s in %s)",
                          phrase_gain(pool, (int64_t)(now->resident_bytes -
                                                      view->samples[0]->resident_bytes)),
                          span_of(pool, view));
    return pool_format(
        pool, "%s (pid %" PRIu32 "): %s resident%s%s", process_title(pool, view->process),
        view->process->about.pid, phrase_size(pool, now->resident_bytes), change,
        shared ? pool_format(pool, ", %s of it shared", phrase_size(pool, shared)) : "");
}

static void print_share(const struct page *page, const char *phrase, uint64_t before, uint64_t now)
{
    fprintf(page->out, "    %-28s %9s", phrase, phrase_size(page->pool, now));
    if (page->view->sample_count > 1)
        fprintf(page->out, " %10s", phrase_gain(page->pool, (int64_t)(now - before)));
    fputc('\n', page->out);
}

static void print_memory(const struct page *page)
{
    const struct live_view *view = page->view;
    const struct record_sample *now = live_heap_now(view->heap);
    fprintf(page->out, "%s%s%s\n", page->ink.heading, headline(page->pool, view), page->ink.reset);
    for (enum record_use use = 0; use < RECORD_USES; use++) {
        if ((use == RECORD_USE_INHERITED || use == RECORD_USE_SHARED) && now->bytes[use] == 0)
            continue;
        print_share(page, use_phrases[use], view->samples[0]->bytes[use], now->bytes[use]);
    }
    if (now->descriptor_bytes > 0)
        print_share(page, "and behind its descriptors", view->samples[0]->descriptor_bytes,
                    now->descriptor_bytes);
    fprintf(page->out,
            "    %sthe heap peaked at %s; this check paused the program for %.2f ms%s\n\n",
            page->ink.quiet, phrase_size(page->pool, view->process->totals.peak_bytes),
            (double)now->pause_ns / 1e6, page->ink.reset);
}

static void print_path(const struct page *page, const struct path *path)
{
    text_path(page->out, page->digest, &page->ink, "        ", path);
}

/* Gains that no site of the heap accounts for. */
static void print_other_growth(const struct page *page)
{
    enum { NOTABLE = 1 << 20 };
    const struct record_sample *now = live_heap_now(page->view->heap);
    for (enum record_use use = RECORD_USE_LOST; use < RECORD_USES; use++)
        if (now->bytes[use] >= page->view->samples[0]->bytes[use] + NOTABLE)
            fprintf(page->out, "    %9s  outside the live heap: %s\n",
                    gain_of_use(page->pool, page->view, use), use_phrases[use]);
}

static void print_growth(const struct page *page)
{
    const struct live_view *view = page->view;
    size_t count = 0;
    fprintf(page->out, "%sGrowth in %s%s\n", page->ink.heading, span_of(page->pool, view),
            page->ink.reset);
    for (size_t i = 0; i < view->row_count; i++) {
        const struct live_row *row = view->by_gain[i];
        if (row->trend == TREND_STEADY || (count++ >= SITES && !page->complete))
            continue;
        fprintf(page->out, "    %9s  %s%-8s%s  %s\n", phrase_gain(page->pool, row->gained_bytes),
                row->trend == TREND_RISING ? page->ink.failing : "", trend_names[row->trend],
                page->ink.reset, phrase_site(page->pool, row->calls));
        fprintf(page->out, "        %s%+" PRId64 " %ss; now %s%s\n", page->ink.quiet,
                row->gained_blocks, words_unit(row->site->resource),
                words_amount_of(page->pool, row->site->resource, row->site->amount),
                page->ink.reset);
        print_path(page, &row->site->path);
    }
    print_rest(page, count - shown_of(page, count, SITES), "more site");
    if (count == 0)
        fputs("    no site of the live heap has grown\n", page->out);
    print_other_growth(page);
    fputc('\n', page->out);
}

static void print_sites(const struct page *page)
{
    const struct live_view *view = page->view;
    struct pool *pool = page->pool;
    size_t shown = shown_of(page, view->heap_row_count, SITES);
    fprintf(page->out, "%sThe live heap%s\n    %s%9s %9s %11s %5s  %s%s\n", page->ink.heading,
            page->ink.reset, page->ink.quiet, "retained", "own", "blocks", "new", "site",
            page->ink.reset);
    for (size_t i = 0; i < shown; i++) {
        const struct live_row *row = view->by_size[i];
        const struct live_site *site = row->site;
        uint64_t blocks = site->amount.blocks;
        fprintf(page->out, "    %9s %9s %11s %4.0f%%  %s\n",
                phrase_size(pool, site->retained.bytes), phrase_size(pool, site->amount.bytes),
                words_number(pool, blocks),
                blocks ? 100 * (double)site->generations[0] / (double)blocks : 0,
                phrase_site(pool, row->calls));
        if (i < SITES_WITH_PATHS || page->complete)
            print_path(page, &site->path);
    }
    print_rest(page, view->heap_row_count - shown, "more site");
    if (!view->heap->about.has_paths)
        fprintf(page->out, "    %s\n", without_paths_phrase);
    fputc('\n', page->out);
}

static void print_resources(const struct page *page)
{
    const struct live_view *view = page->view;
    size_t count = view->row_count - view->heap_row_count, shown = shown_of(page, count, SITES);
    if (count == 0)
        return;
    fprintf(page->out, "%sOutside the heap%s\n", page->ink.heading, page->ink.reset);
    for (size_t i = 0; i < shown; i++) {
        const struct live_row *row = view->by_size[view->heap_row_count + i];
        struct record_amount amount = row->site->amount;
        fprintf(page->out, "    %9s %21s  %s\n", phrase_size(page->pool, amount.bytes),
                words_count(page->pool, amount.blocks, words_unit(row->site->resource)),
                phrase_site(page->pool, row->calls));
    }
    print_rest(page, count - shown, "more site");
    const char *advice = live_pool_advice(page->pool, view);
    if (advice)
        fprintf(page->out, "    %s\n", advice);
    fputc('\n', page->out);
}

static int compare_pinned(const void *left, const void *right)
{
    const struct live_row *a = *(struct live_row *const *)left,
                          *b = *(struct live_row *const *)right;
    int order = COMPARE(b->site->pinned_bytes, a->site->pinned_bytes);
    return order ? order : COMPARE(a->number, b->number);
}

/* Every heap has some free slots, so only sites that pin much for their size are named. */
static void print_fragmentation(const struct page *page)
{
    enum { NOTABLE = 1 << 20, SHOWN = 5 };
    const struct live_view *view = page->view;
    struct live_row **rows = NULL;
    size_t count = 0;
    for (size_t i = 0; i < view->heap_row_count; i++) {
        const struct live_site *site = view->by_size[i]->site;
        if (site->pinned_bytes >= NOTABLE && site->pinned_bytes >= site->amount.bytes / 2)
            POOL_APPEND(page->pool, rows, count) = view->by_size[i];
    }
    if (count == 0)
        return;
    qsort(rows, count, sizeof(struct live_row *), compare_pinned);
    fprintf(page->out, "%sFragmentation: free memory on pages that survivors pin%s\n",
            page->ink.heading, page->ink.reset);
    for (size_t i = 0; i < shown_of(page, count, SHOWN); i++)
        fprintf(page->out, "    %9s  by %s from %s\n",
                phrase_size(page->pool, rows[i]->site->pinned_bytes),
                words_count(page->pool, rows[i]->site->amount.blocks, "block"),
                phrase_site(page->pool, rows[i]->calls));
    print_rest(page, count - shown_of(page, count, SHOWN), "more site");
    fputc('\n', page->out);
}

static void print_why(const struct page *page)
{
    const struct live_heap *heap = page->view->heap;
    const struct record_why *why = &heap->about.why;
    fprintf(page->out, "%s%s%s", page->ink.heading, phrase_why(page->pool, why), page->ink.reset);
    if (why->answer == RECORD_IS_NO_BLOCK) {
        fputs("\n\n", page->out);
        return;
    }
    fprintf(page->out, ", in %s\n",
            phrase_link(page->digest, &heap->why.links[heap->why.count - 1], true));
    if (heap->why.count > 1) {
        fprintf(page->out, "    it retains %s\n", words_amount(page->pool, why->retained));
        print_path(page, &heap->why);
    }
    fprintf(page->out, "    %s\n", phrase_referrers(page->pool, why));
    size_t shown = shown_of(page, heap->referrers.count, REFERRERS);
    for (size_t i = 0; i < shown; i++)
        fprintf(page->out, "        %s\n",
                phrase_link(page->digest, &heap->referrers.links[i], false));
    if (shown < why->referrer_count)
        fprintf(page->out, "        ... and %s more\n",
                words_number(page->pool, why->referrer_count - shown));
    fputc('\n', page->out);
}

static void print_cycles(const struct page *page)
{
    const struct live_heap *heap = page->view->heap;
    size_t shown = shown_of(page, heap->cycle_count, SITES);
    fprintf(page->out, "%sReachable cycles%s\n", page->ink.heading, page->ink.reset);
    for (const struct live_cycle *cycle = heap->cycles; cycle < heap->cycles + shown; cycle++) {
        fprintf(page->out, "    %s\n", phrase_live_cycle(page->pool, cycle));
        const char *const *steps = phrase_live_loop(page->digest, cycle);
        for (size_t i = 0; steps[i]; i++)
            fprintf(page->out, "        %s %s\n", i ? "->" : "  ", steps[i]);
    }
    print_rest(page, heap->cycle_count - shown, "more kind");
    fputs(heap->cycle_count ? "\n" : "    there are none\n\n", page->out);
}

void text_live_heaps(FILE *stream, const struct digest *digest, struct text_style style)
{
    struct page page = { stream, digest, digest->pool, NULL, style.complete, text_palette(style) };
    size_t count = 0;
    for (size_t i = 0; i < digest->report->process_count; i++) {
        const struct process *process = digest->report->processes[i];
        if (!process->live || (count++ >= PROCESSES && !style.complete))
            continue;
        page.view = live_view_of(digest, process);
        const struct record_live_profile *about = &process->live->about;
        /* A question gets only its answer. */
        if (about->why.answer != RECORD_NOT_ASKED) {
            print_why(&page);
        } else {
            print_memory(&page);
            if (page.view->sample_count > 1)
                print_growth(&page);
            print_sites(&page);
            print_fragmentation(&page);
            print_resources(&page);
        }
        if (about->has_cycles)
            print_cycles(&page);
    }
    print_rest(&page, count - shown_of(&page, count, PROCESSES), "more live heap");
}

/* Cuts between characters. */
static void print_cut(FILE *stream, const char *line, size_t columns)
{
    size_t length = strlen(line);
    if (length > columns)
        for (length = columns; (line[length] & 0xc0) == 0x80;)
            length--;
    fprintf(stream, "%.*s\n", (int)length, line);
}

static void print_watched(FILE *stream, const struct digest *digest, const struct live_view *view,
                          size_t rows, size_t columns)
{
    enum { HEADING_ROWS = 4 };
    struct pool *pool = digest->pool;
    print_cut(stream, headline(pool, view), columns);
    const char *uses = "";
    for (enum record_use use = 0; use < RECORD_USES; use++)
        if (use != RECORD_USE_INHERITED && use < RECORD_USE_FILES)
            uses =
                pool_format(pool, "%s%s %s  ", uses, use_names[use], gain_of_use(pool, view, use));
    print_cut(stream, uses, columns);
    print_cut(stream, "   gained       own  retained  trend     site, and what holds it", columns);
    for (size_t i = 0; i < view->row_count && (i == 0 || i + HEADING_ROWS < rows); i++) {
        const struct live_row *row = view->by_gain[i];
        const struct path *path = &row->site->path;
        print_cut(stream,
                  pool_format(pool, "%9s %9s %9s  %-8s  %s%s%s",
                              phrase_gain(pool, row->gained_bytes),
                              phrase_size(pool, row->site->amount.bytes),
                              phrase_size(pool, row->site->retained.bytes),
                              row->trend == TREND_STEADY ? "" : trend_names[row->trend],
                              row->calls->site->text, path->count ? "; " : "",
                              path->count ? phrase_link(digest, path->links, false) : ""),
                  columns);
    }
}

void text_watch_table(FILE *stream, const struct digest *digest, size_t rows, size_t columns)
{
    const struct report *report = digest->report;
    for (size_t i = 0; i < report->process_count; i++) {
        const struct live_view *view = live_view_of(digest, report->processes[i]);
        if (i > 0)
            fputc('\n', stream);
        if (view)
            print_watched(stream, digest, view, rows / report->process_count, columns);
    }
    for (size_t i = 0; i < digest->notice_count; i++)
        if (digest->notices[i]->kind == RECORD_NOT_CHECKED)
            print_cut(stream, words_notice(digest->pool, digest->notices[i]), columns);
}
