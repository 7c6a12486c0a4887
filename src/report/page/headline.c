/* Puts the verdict into words; or, where none was asked for, the standings. It judges nothing. */
#include "report/page/parts.h"

#include "report/findings/words.h"
#include "report/live/phrases.h"
#include "report/support/printable.h"

#include <ctype.h>
#include <string.h>

struct standings {
    size_t all, failing, system;
    size_t failing_checks; /* of the failing, those that say that a process went unchecked */
};

static void count(struct standings *standings, const struct judgement *judgement)
{
    bool fails = judgement->standing == STANDING_FAILS;
    standings->all++;
    standings->failing += fails;
    standings->system += judgement->standing == STANDING_SYSTEM;
    standings->failing_checks +=
        fails && (judgement->kind == GATE_UNCHECKED || judgement->kind == GATE_KILLED);
}

/* The line's first sentence is the verdict, and the rest says what to do. */
static struct headline of_verdict(const struct digest *digest)
{
    const struct verdict *verdict = &digest->report->verdict;
    const char *line = printable(digest->pool, verdict->line), *stop = strstr(line, ". ");
    bool is_unsure = verdict->status == VERDICT_UNCHECKED && !verdict->command_status;
    return (struct headline){ verdict->status == VERDICT_PASSED ? "passed"
                              : is_unsure                       ? "unsure"
                                                                : "failed",
                              stop ? pool_copy(digest->pool, line, (size_t)(stop - line)) : line,
                              stop ? pool_format(digest->pool, "%s.", stop + 2) : NULL };
}

static struct headline of_standings(const struct digest *digest)
{
    struct pool *pool = digest->pool;
    struct standings standings = { 0 };
    for (size_t i = 0; i < digest->finding_count; i++)
        count(&standings, &digest->findings[i]->group->judgement);
    for (size_t i = 0; i < digest->notice_count; i++)
        count(&standings, &digest->notices[i]->judgement);
    const char *all = words_count(pool, standings.all, "finding");
    if (standings.failing > standings.failing_checks)
        return (struct headline){
            "failed",
            pool_format(pool, "%s to fix", words_count(pool, standings.failing, "finding")), NULL
        };
    if (digest->summary.checked == 0)
        return (struct headline){ "unsure", "no process was checked", NULL };
    if (standings.failing > 0)
        return (struct headline){ "unsure", "not everything was checked", NULL };
    if (standings.all == 0)
        return (struct headline){ "passed", "no leaks", NULL };
    if (standings.system == standings.all)
        return (struct headline){ "plain", pool_format(pool, "%s in system modules", all), NULL };
    return (struct headline){ "plain", pool_format(pool, "%s, none to fix", all), NULL };
}

/* What the command was run for, if that was more than a check; or NULL. */
static const char *subject_of(const struct digest *digest)
{
    struct pool *pool = digest->pool;
    const struct report *report = digest->report;
    const struct live_view *view =
        report->process_count ? live_view_of(digest, report->processes[0]) : NULL;
    if (view && view->heap->about.why.answer != RECORD_NOT_ASKED)
        return phrase_why(pool, &view->heap->about.why);
    if (digest->summary.mode != RECORD_CHECKING)
        return pool_format(pool, "%s %s", phrase_size(pool, digest->summary.reclaimed.bytes),
                           digest->summary.mode == RECORD_DRY_RUN ? "would have been reclaimed"
                                                                  : "reclaimed");
    if (!view)
        return NULL;
    size_t rising = 0;
    for (size_t i = 0; i < view->row_count; i++)
        rising += view->by_size[i]->trend == TREND_RISING;
    if (rising > 0)
        return pool_format(pool, "%s still growing", words_count(pool, rising, "site"));
    return pool_format(pool, "%s resident",
                       phrase_size(pool, live_heap_now(view->heap)->resident_bytes));
}

static const char *comparison_of(const struct digest *digest)
{
    size_t counts[CHANGE_FIXED + 1] = { 0 };
    for (size_t i = 0; i < digest->finding_count; i++)
        counts[digest->findings[i]->change]++;
    for (size_t i = 0; i < digest->earlier->finding_count; i++)
        counts[CHANGE_FIXED] += digest->earlier->findings[i]->change == CHANGE_FIXED;
    return pool_format(
        digest->pool, "Since the earlier record: %zu new, %zu larger, %zu smaller, %zu fixed.",
        counts[CHANGE_NEW], counts[CHANGE_MORE], counts[CHANGE_LESS], counts[CHANGE_FIXED]);
}

static void advise(struct pool *pool, struct headline *headline, const char *advice)
{
    headline->advice =
        headline->advice ? pool_format(pool, "%s %s", headline->advice, advice) : advice;
}

/* A run without a verdict may end badly too, and must not look clean then. */
static void add_circumstances(const struct digest *digest, struct headline *headline)
{
    struct pool *pool = digest->pool;
    const char *subject = subject_of(digest), *crash = words_crash(digest);
    int status = report_failure_status(digest->report);
    if (subject)
        headline->text = pool_format(pool, "%s; %s", subject, headline->text);
    if (status)
        headline->text =
            pool_format(pool, "%s; the command ended with status %d", headline->text, status);
    if ((subject || status) && strcmp(headline->tone, "passed") == 0)
        headline->tone = "plain";
    if (crash) {
        headline->tone = "failed";
        advise(pool, headline, pool_format(pool, "%s.", crash));
    }
}

struct headline page_headline(const struct digest *digest)
{
    bool has_verdict = digest->report->verdict.line;
    struct headline headline = has_verdict ? of_verdict(digest) : of_standings(digest);
    if (!has_verdict)
        add_circumstances(digest, &headline);
    if (digest->earlier)
        advise(digest->pool, &headline, comparison_of(digest));
    headline.text = pool_format(digest->pool, "%c%s", toupper((unsigned char)headline.text[0]),
                                headline.text + 1);
    return headline;
}
