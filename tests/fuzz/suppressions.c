/* A file of suppressions is refused with its name, or can be matched against any stack. */
#include "fuzz.h"

#include "report/suppressions/suppressions.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct report *sample;
    if (!sample)
        sample = sample_report();
    struct suppressions set = { .pool = pool_new(), .view.callers = size % 4 };
    struct lines lines;
    struct failure failure;
    if (lines_open(&lines, set.pool, "input", (const char *)bytes, size, &failure) &&
        suppressions_parse(&set, &lines)) {
        const struct process *process = sample->processes[0];
        for (size_t i = 0; i < process->group_count; i++)
            suppressions_match(&set, process->groups[i].stack, LEAK_DEFINITE);
    } else {
        assert(strstr(failure.text, "input"));
    }
    pool_free(set.pool);
    return 0;
}
