/* Knows an old leak again in another build, and tells it from a new one. Doubt makes it new.
 *
 * A chain that is an entry's, or starts with one, counts against that entry. Any other is known
 * only if an entry that nothing else accounts for could be the same chain, with frames lost or a
 * function renamed; or if it is a listed leak that a new test has reached. */
#include "report/policy/baseline_similar.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* A sighting, while its process is matched. */
struct trial {
    struct sighting *sighting;
    struct baseline_entry *covering; /* or NULL */
    struct neighbours neighbours;
};

/* Forgets what earlier processes lost there. */
static struct baseline_entry *current(const struct baseline *baseline, struct baseline_entry *entry)
{
    if (entry->process_number != baseline->process_number) {
        entry->process_number = baseline->process_number;
        entry->exact = entry->found = entry->resembling = (struct record_amount){ 0 };
        entry->odd_one_out = NULL;
    }
    return entry;
}

static void claim(struct sighting *sighting, struct baseline_entry *entry)
{
    sighting->entry = entry;
    entry->seen = true;
    amount_add(&entry->found, sighting->amount);
}

/* ---- Ways to place a sighting with a lookalike. Each returns whether it did. ---- */

typedef bool attempt(const struct baseline *baseline, const struct sighting *sighting,
                     const struct lookalike *lookalike);

static bool has_room(const struct baseline *baseline, const struct sighting *sighting,
                     const struct baseline_entry *entry)
{
    struct record_amount sum = entry->found;
    amount_add(&sum, sighting->amount);
    return baseline_allows(baseline, entry, sum);
}

static bool fits_by_size(const struct baseline *baseline, const struct sighting *sighting,
                         const struct lookalike *lookalike)
{
    return block_size(lookalike->entry->most) == block_size(sighting->amount) &&
           has_room(baseline, sighting, lookalike->entry);
}

static bool fits_by_names(const struct baseline *baseline, const struct sighting *sighting,
                          const struct lookalike *lookalike)
{
    return !lookalike->needs_same_size && !baseline->is_format_1 &&
           has_room(baseline, sighting, lookalike->entry);
}

/* An entry may stand for what are now several chains, with blocks of different sizes. */
static bool add_to_sum(const struct baseline *baseline, const struct sighting *sighting,
                       const struct lookalike *lookalike)
{
    (void)baseline;
    amount_add(&lookalike->entry->resembling, sighting->amount);
    return false;
}

/* Whether what resembles the entry would fill it exactly, less `without`. */
static bool sum_is_exact(const struct baseline_entry *entry, struct record_amount without)
{
    return entry->found.blocks + entry->resembling.blocks == entry->most.blocks + without.blocks &&
           entry->found.bytes + entry->resembling.bytes == entry->most.bytes + without.bytes;
}

static void take_from_sum(struct baseline_entry *entry, const struct sighting *sighting)
{
    entry->resembling.blocks -= sighting->amount.blocks;
    entry->resembling.bytes -= sighting->amount.bytes;
}

/* One new leak must not make the old ones beside it look new. */
static bool leave_out_of_sum(const struct baseline *baseline, const struct sighting *sighting,
                             const struct lookalike *lookalike)
{
    (void)baseline;
    struct baseline_entry *entry = lookalike->entry;
    if (!entry->odd_one_out && sum_is_exact(entry, sighting->amount)) {
        entry->odd_one_out = sighting;
        take_from_sum(entry, sighting);
    }
    return false;
}

static bool fits_by_sum(const struct baseline *baseline, const struct sighting *sighting,
                        const struct lookalike *lookalike)
{
    (void)baseline;
    struct baseline_entry *entry = lookalike->entry;
    if (entry->odd_one_out == sighting || !sum_is_exact(entry, (struct record_amount){ 0 }))
        return false;
    take_from_sum(entry, sighting);
    return true;
}

static void try_lookalikes(struct baseline *baseline, struct trial *trials, size_t count,
                           attempt *fits)
{
    for (struct trial *trial = trials; trial < trials + count; trial++)
        for (size_t i = 0; i < trial->neighbours.count && !trial->sighting->entry; i++) {
            const struct lookalike *lookalike = &trial->neighbours.lookalikes[i];
            if (current(baseline, lookalike->entry) == trial->covering ||
                !fits(baseline, trial->sighting, lookalike))
                continue;
            claim(trial->sighting, lookalike->entry);
            trial->sighting->old_name = lookalike->old_name;
            trial->sighting->new_name = lookalike->new_name;
        }
}

/* ---- Answers ---- */

/* Counts the line at which the chain's keeper leaks, and returns the node that holds the count. Two
 * leaks in one function may never meet in one process, so counting blocks would not tell. */
static const struct chain_node *note_place(struct baseline *baseline,
                                           const struct sighting *sighting)
{
    const struct chain *chain = &sighting->chain;
    struct chain_node *nodes[CHAIN_MAX_NAMES];
    if (baseline->is_format_1 || !chain->keeper ||
        baseline_follow(baseline, sighting->kind, chain, nodes) <= chain->keeper_index)
        return NULL;
    struct chain_node *node = nodes[chain->keeper_index];
    uintptr_t key[] = { (uintptr_t)node, chain->keeper->line };
    void **slot = table_slot(baseline->places_seen, key, sizeof key);
    node->places_seen += !*slot;
    return *slot = node;
}

static void note_command(struct baseline *baseline, const struct sighting *sighting)
{
    uintptr_t key[] = { (uintptr_t)sighting->entry, sighting->command };
    void **slot = table_slot(baseline->commands_seen, key, sizeof key);
    sighting->entry->commands_seen += !*slot;
    *slot = slot;
}

/* If the test may have been handed the block, an old test must have been too. Else the entry's leak
 * may lie in a caller that the new test does not go through. */
static bool is_reached_by_new_test(struct baseline *baseline, const struct sighting *sighting)
{
    const struct chain *chain = &sighting->chain;
    struct chain_node *nodes[CHAIN_MAX_NAMES];
    return chain->below_test > 0 &&
           baseline_follow(baseline, sighting->kind, chain, nodes) >= chain->below_test &&
           (chain->is_kept_below_test || nodes[chain->below_test - 1]->is_called_by_test);
}

static const char *excess(const struct baseline *baseline, const struct baseline_entry *entry)
{
    if (entry->found.blocks > entry->most.blocks)
        return pool_format(baseline->pool, "%" PRIu64 " %ss, where the baseline has %" PRIu64,
                           entry->found.blocks, baseline_unit(entry->kind), entry->most.blocks);
    return pool_format(baseline->pool, "%" PRIu64 " bytes, where the baseline has %" PRIu64,
                       entry->found.bytes, entry->most.bytes);
}

/* Limits across processes hold only for a chain that is listed in full. */
static bool is_listed_whole(const struct baseline *baseline, const struct trial *trial)
{
    const struct baseline_entry *entry = trial->sighting->entry;
    return entry && entry == trial->covering && !entry->allows_any && !baseline->is_format_1 &&
           entry->chain.count == trial->sighting->chain.count;
}

/* Each of these says how the finding has grown, or gives NULL. */
static const char *more_places(struct baseline *baseline, const struct sighting *sighting)
{
    const struct chain_node *keeper = note_place(baseline, sighting);
    if (!keeper || keeper->places_seen <= MAX(keeper->places, 1))
        return NULL;
    return pool_format(baseline->pool,
                       "%s leaks at %" PRIu64 " places, where the baseline has %" PRIu64,
                       sighting->chain.links[sighting->chain.keeper_index].name,
                       keeper->places_seen, MAX(keeper->places, 1));
}

static const char *more_commands(struct baseline *baseline, const struct sighting *sighting)
{
    const struct baseline_entry *entry = sighting->entry;
    note_command(baseline, sighting);
    if (!commands_have_doubled(entry->commands_seen, entry->commands))
        return NULL;
    return pool_format(baseline->pool, "%" PRIu64 " commands, where the baseline has %" PRIu64,
                       entry->commands_seen, MAX(entry->commands, 1));
}

static const char *novelty(struct pool *pool, const struct trial *trial)
{
    const struct baseline_entry *nearest = trial->neighbours.nearest;
    return nearest ? pool_format(pool, "not in the baseline, whose %s",
                                 baseline_difference(pool, nearest, &trial->sighting->chain))
                   : "not in the baseline";
}

static struct baseline_answer answer(struct baseline *baseline, const struct trial *trial)
{
    const struct sighting *sighting = trial->sighting;
    const struct baseline_entry *entry = sighting->entry;
    if (!entry && !is_reached_by_new_test(baseline, sighting))
        return (struct baseline_answer){ BASELINE_NEW, novelty(baseline->pool, trial) };
    const char *growth = NULL;
    if (!entry)
        growth = more_places(baseline, sighting);
    else if (!baseline_allows(baseline, entry, entry->found))
        growth = excess(baseline, entry);
    else if (is_listed_whole(baseline, trial))
        growth = more_places(baseline, sighting) ?: more_commands(baseline, sighting);
    if (growth)
        return (struct baseline_answer){ BASELINE_GROWN, growth };
    return (struct baseline_answer){ BASELINE_KNOWN, entry ? NULL : "reached by a new test" };
}

/* An entry that is over its limit may have been joined by a chain that has lost frames, so its
 * sightings wait until the lookalikes have been tried. */
static void match_by_names(struct baseline *baseline, struct trial *trials, size_t count)
{
    for (struct trial *trial = trials; trial < trials + count; trial++) {
        const struct sighting *sighting = trial->sighting;
        trial->covering = baseline_covering(baseline, sighting->kind, &sighting->chain);
        if (trial->covering)
            amount_add(&current(baseline, trial->covering)->exact, sighting->amount);
    }
    for (struct trial *trial = trials; trial < trials + count; trial++) {
        struct baseline_entry *entry = trial->covering;
        if (!entry)
            continue;
        entry->accounted_for |= entry->exact.blocks >= entry->most.blocks;
        if (baseline_allows(baseline, entry, entry->exact))
            claim(trial->sighting, entry);
    }
}

void baseline_match(struct baseline *baseline, struct sighting *sightings, size_t count,
                    const struct program_names *names)
{
    struct pool *scratch = pool_new();
    struct trial *trials = POOL_NEW(scratch, struct trial, count);
    baseline->process_number++;
    for (size_t i = 0; i < count; i++) {
        trials[i].sighting = &sightings[i];
        sightings[i].entry = NULL;
    }
    match_by_names(baseline, trials, count);
    for (size_t i = 0; i < count; i++)
        if (!sightings[i].entry)
            trials[i].neighbours = baseline_neighbours(baseline, scratch, &sightings[i], names);

    /* The strongest evidence has the first pick of the entries. */
    try_lookalikes(baseline, trials, count, fits_by_size);
    for (size_t i = 0; i < count; i++)
        if (!sightings[i].entry && trials[i].covering)
            claim(&sightings[i], trials[i].covering);
    static attempt *const attempts[] = { add_to_sum, leave_out_of_sum, fits_by_sum, fits_by_names };
    for (size_t i = 0; i < sizeof attempts / sizeof *attempts; i++)
        try_lookalikes(baseline, trials, count, attempts[i]);

    for (size_t i = 0; i < count; i++)
        sightings[i].answer = answer(baseline, &trials[i]);
    pool_free(scratch);
}

void baseline_learn(struct baseline *baseline, struct sighting *sightings, size_t count)
{
    baseline->process_number++;
    for (struct sighting *sighting = sightings; sighting < sightings + count; sighting++) {
        struct baseline_entry *entry =
            baseline_covering(baseline, sighting->kind, &sighting->chain);
        if (!entry || !entry->allows_any)
            entry = baseline_entry_for(baseline, sighting->kind, &sighting->chain);
        claim(sighting, current(baseline, entry));
        note_command(baseline, sighting);
        entry->keeper = note_place(baseline, sighting) ?: entry->keeper;
        entry->most.blocks = MAX(entry->most.blocks, entry->found.blocks);
        entry->most.bytes = MAX(entry->most.bytes, entry->found.bytes);
        entry->raised = true;
        sighting->answer = (struct baseline_answer){ BASELINE_KNOWN, NULL };
    }
}
