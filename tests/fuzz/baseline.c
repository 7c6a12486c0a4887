/* A baseline is refused with its name, or can be matched against real leaks and against its own
 * entries in other amounts. What it learns is known afterwards. */
#include "fuzz.h"

#include "report/policy/baseline.h"

static struct baseline *parse(struct pool *pool, const uint8_t *bytes, size_t size)
{
    struct baseline *baseline = baseline_new(pool);
    struct lines lines;
    struct failure failure;
    if (lines_open(&lines, pool, "input", (const char *)bytes, size, &failure) &&
        baseline_parse(baseline, &lines))
        return baseline;
    assert(strstr(failure.text, "input"));
    return NULL;
}

/* The leaks of the sample, and one for each entry. */
static struct sighting *sightings_of(const struct baseline *source, size_t *count)
{
    static struct site_namer namer;
    if (!namer.report)
        namer.report = sample_report();
    const struct process *process = namer.report->processes[0];
    struct sighting *sightings =
        POOL_NEW(source->pool, struct sighting, process->finding_count + source->count);
    *count = 0;
    for (size_t i = 0; i < process->finding_count; i++) {
        const struct group *group = process->findings[i];
        sightings[*count] = (struct sighting){ site_of(&namer, group->stack), group->amount, NULL };
        *count += sightings[*count].site.count > 0;
    }
    for (size_t i = 0; i < source->count; i++) {
        struct site site = source->entries[i]->site;
        site.module = "[shop]";
        sightings[(*count)++] = (struct sighting){ site, source->entries[i]->most, NULL };
    }
    return sightings;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    /* A form feed ends the baseline, and what follows is what a process lost. */
    const uint8_t *cut = memchr(bytes, '\f', size);
    size_t own = cut ? (size_t)(cut - bytes) : size, rest = cut ? size - own - 1 : 0;
    struct pool *pool = pool_new();
    struct baseline *baseline = parse(pool, bytes, own);
    const struct baseline *lost = parse(pool, bytes + size - rest, rest);
    if (baseline && lost) {
        size_t count;
        struct sighting *sightings = sightings_of(lost, &count);
        baseline_match(baseline, sightings, count);

        baseline = parse(pool, bytes, own);
        baseline_learn(baseline, sightings, count);
        baseline_match(baseline, sightings, count);
        for (size_t i = 0; i < count; i++)
            assert(sightings[i].entry);
    }
    pool_free(pool);
    return 0;
}
