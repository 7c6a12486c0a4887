/* A test case for each finding and note, and one that sums up, so a clean run is a passed test. */
#include "report/findings/words.h"
#include "report/formats/formats.h"
#include "report/formats/text.h"
#include "report/support/capture.h"
#include "report/support/printable.h"

enum outcome { PASSED, FAILED, ERRED, SKIPPED, OUTCOMES };

static void write_case(FILE *stream, const char *class, const char *name, enum outcome outcome,
                       const char *message, const char *body)
{
    static const char *const elements[OUTCOMES] = { "system-out", "failure", "error", "skipped" };
    fprintf(stream, "    <testcase classname=\"bilge.%s\" name=\"", class);
    write_xml_text(stream, name);
    fprintf(stream, "\">\n      <%s", elements[outcome]);
    if (outcome != PASSED) {
        fputs(" message=\"", stream);
        write_xml_text(stream, message);
        fputc('"', stream);
    }
    fputc('>', stream);
    write_xml_text(stream, body);
    fprintf(stream, "</%s>\n    </testcase>\n", elements[outcome]);
}

static enum outcome finding_outcome(const struct finding *finding)
{
    return finding->group->judgement.standing == STANDING_FAILS ? FAILED : SKIPPED;
}

static enum outcome notice_outcome(const struct notice *notice)
{
    if (notice->judgement.standing != STANDING_FAILS)
        return SKIPPED;
    return note_kind_is_bad_free(notice->kind) ? FAILED : ERRED;
}

/* The summary stands for whatever fails the gate and has no case of its own. */
static enum outcome count_outcomes(const struct digest *digest, size_t counts[OUTCOMES])
{
    const struct verdict *verdict = &digest->report->verdict;
    for (size_t i = 0; i < digest->finding_count; i++)
        counts[finding_outcome(digest->findings[i])]++;
    for (size_t i = 0; i < digest->notice_count; i++)
        counts[notice_outcome(digest->notices[i])]++;
    bool is_told = !verdict->command_status && counts[FAILED] + counts[ERRED] > 0;
    enum outcome summary = verdict->status == VERDICT_PASSED || is_told ? PASSED : ERRED;
    counts[summary]++;
    return summary;
}

static void write_counts(FILE *stream, const char *element, const struct digest *digest,
                         const size_t counts[OUTCOMES])
{
    fprintf(stream,
            "%s name=\"bilge\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\">\n",
            element, 1 + digest->finding_count + digest->notice_count, counts[FAILED],
            counts[ERRED], counts[SKIPPED]);
}

/* With no line or size, so that a CI server can follow a case from run to run. */
static const char *case_name(struct pool *pool, const struct call_list *calls, const char *identity)
{
    const struct label *site = calls->site;
    return pool_format(pool, "%s %s", site->function ? site->function : site->where, identity);
}

static const char *summary_text(const struct digest *digest)
{
    struct capture capture;
    FILE *text = capture_start(&capture);
    for (const char *const *line = words_summary(digest); *line; line++)
        fprintf(text, "%s\n", *line);
    return capture_end(&capture, digest->pool);
}

void write_junit(FILE *stream, const struct digest *digest)
{
    struct pool *pool = digest->pool;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", stream);
    size_t counts[OUTCOMES] = { 0 };
    enum outcome outcome = count_outcomes(digest, counts);
    write_counts(stream, "<testsuites", digest, counts);
    write_counts(stream, "  <testsuite", digest, counts);
    write_case(stream, "summary", "summary", outcome, digest->report->verdict.line,
               summary_text(digest));

    for (size_t i = 0; i < digest->finding_count; i++) {
        const struct finding *finding = digest->findings[i];
        write_case(stream, kind_names[finding->root.kind],
                   case_name(pool, finding_calls(finding), finding->identity),
                   finding_outcome(finding), words_finding(pool, finding),
                   text_of_finding(digest, finding, true));
    }
    for (size_t i = 0; i < digest->notice_count; i++) {
        const struct notice *notice = digest->notices[i];
        write_case(stream, note_names[notice->kind],
                   notice->calls ? case_name(pool, notice->calls, notice->identity)
                                 : notice->affected.commands[0],
                   notice_outcome(notice), words_notice(pool, notice),
                   text_of_notice(digest, notice));
    }
    fputs("  </testsuite>\n</testsuites>\n", stream);
}
