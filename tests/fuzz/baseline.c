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
    static struct chain_namer namer;
    static struct report *sample;
    if (!sample) {
        sample = sample_report();
        namer.pool = sample->pool;
    }
    const struct process *process = sample->processes[0];
    struct sighting *sightings =
        POOL_NEW(source->pool, struct sighting, process->finding_count + source->count);
    *count = 0;
    for (size_t i = 0; i < process->finding_count; i++) {
        const struct group *group = process->findings[i];
        sightings[(*count)++] =
            (struct sighting){ GATE_LEAKS, chain_of_finding(&namer, source->pool, group),
                               .amount = group->amount };
    }
    for (size_t i = 0; i < source->count; i++) {
        const struct baseline_entry *entry = source->entries[i];
        struct chain chain = entry->chain;
        chain.module = "[shop]";
        chain.stack = process->findings[0]->stack;
        sightings[(*count)++] = (struct sighting){ entry->kind, chain, .amount = entry->most };
    }
    return sightings;
}

static bool is_gone(void *context, const struct stack *stack, const char *name)
{
    return !context && stack && strlen(name) % 2;
}

static const struct program_names names = { is_gone, NULL };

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
        baseline_match(baseline, sightings, count, &names);

        baseline = parse(pool, bytes, own);
        baseline_learn(baseline, sightings, count);
        baseline_match(baseline, sightings, count, &names);
        for (size_t i = 0; i < count; i++)
            assert(sightings[i].answer.state == BASELINE_KNOWN || baseline->is_format_1);
    }
    pool_free(pool);
    return 0;
}
