/* Any record that the reader accepts can be judged, compared, written in every format, and saved as
 * one that it accepts again. */
#include "fuzz.h"

#include "report/formats/formats.h"
#include "report/load/load.h"
#include "report/logs/lsan_log.h"
#include "report/logs/memcheck_log.h"
#include "report/logs/memcheck_xml.h"
#include "report/policy/rules.h"
#include "report/support/capture.h"
#include "report/suppressions/suppressions.h"

#include <jansson.h>
#include <libiberty/libiberty.h>
#include <stdlib.h>

static void judge(struct report *report, const char *ready_syntax)
{
    struct failure failure;
    struct rules_settings settings = { .gate = true, .ready_syntax = ready_syntax };
    struct rules *rules = rules_load(report, &settings, &failure);
    for (size_t i = 0; i < report->process_count; i++)
        rules_apply(rules, report->processes[i]);
    rules_conclude(rules, 0);
}

static const char *render(void (*write)(FILE *, const struct digest *), const struct digest *digest,
                          size_t *size)
{
    struct capture capture;
    write(capture_start(&capture), digest);
    fflush(capture.stream);
    *size = capture.size;
    return capture_end(&capture, digest->pool);
}

static void write_logs(struct report *report, const struct process *process)
{
    const struct memcheck_settings memcheck = { .ready_rules = true,
                                                .leak_check = LEAK_CHECK_FULL,
                                                .shown_kinds = LEAK_ALL,
                                                .verbosity = 2,
                                                .descriptors = TRACK_FDS_ALL,
                                                .view.callers = 12,
                                                .resolution = 4 };
    struct capture capture;
    struct memcheck_result result = memcheck_examine(report, process, &memcheck);
    memcheck_print(report, &result, &memcheck, capture_start(&capture));
    memcheck_xml_end(&(struct memcheck_document){ report->pool, .settings = &memcheck }, &result,
                     capture.stream);
    capture_end(&capture, report->pool);
    /* tests/fuzz/run has the fuzzer discard what goes there. */
    const struct lsan_log_settings lsan = { .log_path = "stderr", .dedup_token_length = 3 };
    lsan_log_write(report, process, &lsan, &(struct failure){ 0 });
}

static void write_everything(struct report *report)
{
    for (size_t p = 0; p < report->process_count; p++)
        for (size_t i = 0; i < report->processes[p]->group_count; i++)
            report_symbolize(report, report->processes[p]->groups[i].stack);
    const struct digest *digest = digest_new(report->pool, report);
    size_t size;
    assert(!strchr(render(write_text, digest, &size), '\033'));
    render(write_sarif, digest, &size);
    render(write_junit, digest, &size);
    render(write_html, digest, &size);
    render(write_dot, digest, &size);
    render(write_pprof, digest, &size);
    render(write_prometheus, digest, &size);

    json_t *json = json_loads(render(write_json, digest, &size), JSON_ALLOW_NUL, NULL);
    assert(json);
    json_decref(json);

    const char *saved = render(write_saved, digest, &size);
    struct report *again = report_new(&report->settings);
    struct failure failure;
    bool loaded = report_load_bytes(again, saved, size, &failure);
    assert(loaded && again->process_count == report->process_count);
    report_free(again);
}

/* Version 1 has no checksum, which would turn every mutation away. */
static uint8_t *as_version_1(const uint8_t *input, size_t size)
{
    uint8_t *bytes = memcpy(xmalloc(size), input, size);
    for (uint8_t *at = bytes; (at = memmem(at, size - (size_t)(at - bytes), RECORD_MAGIC "\2", 9));)
        at[offsetof(struct record_header, version)] = 1;
    return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    /* The reader ignores the last byte of a record, so that is free to pick the settings. */
    unsigned choice = size ? bytes[size - 1] : 0;
    struct report *report =
        report_new(&(struct report_settings){ .show_contents = true, .show_possible = choice & 1 });
    struct report *earlier = NULL;
    struct failure failure;
    uint8_t *older = as_version_1(bytes, size);
    if (report_load_bytes(report, bytes, size, &failure) ||
        (report->process_count == 0 && report_load_bytes(report, older, size, &failure))) {
        judge(report, choice & 2 ? "lsan" : "valgrind");
        report->earlier = earlier = choice & 4 ? sample_report() : NULL;
        report->since = choice & 8 ? report : NULL;
        write_everything(report);
        for (size_t i = 0; i < report->process_count; i++)
            write_logs(report, report->processes[i]);
    }
    free(older);
    report_free(report);
    if (earlier)
        report_free(earlier);
    return 0;
}
