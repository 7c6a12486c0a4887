/* Knows an old leak again in another build, and tells it from a new one. Doubt makes it new.
 *
 * A chain that is an entry's, or starts with one, counts against that entry. Any other is known
 * only if an entry that nothing else accounts for could be the same chain, with frames lost or a
 * function renamed; or if it is a listed leak that a new test has reached. */
#include "report/policy/baseline_similar.h"

#include <inttypes.h>
#include <libiberty/hashtab.h>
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

/* What this command line lost by the entry, or NULL if it has not counted against it. */
static uint64_t **command_slot(const struct baseline *baseline, const struct baseline_entry *entry,
                               uint32_t command)
{
    uintptr_t key[] = { (uintptr_t)entry, command };
    return (uint64_t **)table_slot(baseline->commands_seen, key, sizeof key);
}

/* Inlining can make one chain of several entries, and then each takes its share of the commands. */
static bool fits_by_size_and_command(const struct baseline *baseline,
                                     const struct sighting *sighting,
                                     const struct lookalike *lookalike)
{
    const struct baseline_entry *entry = lookalike->entry;
    return fits_by_size(baseline, sighting, lookalike) &&
           (entry->commands_seen < MAX(entry->commands, 1) ||
            *command_slot(baseline, entry, sighting->command));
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

/* The node of the chain's keeper, or NULL. */
static struct chain_node *keeper_node(struct baseline *baseline, enum gate_kind kind,
                                      const struct chain *chain, size_t index)
{
    struct chain_node *nodes[CHAIN_MAX_NAMES];
    return baseline_follow(baseline, kind, chain, nodes) > index ? nodes[index] : NULL;
}

static struct chain_node *own_keeper(struct baseline *baseline, const struct sighting *sighting)
{
    const struct chain *chain = &sighting->chain;
    return chain->keeper && !baseline->is_format_1
               ? keeper_node(baseline, sighting->kind, chain, chain->keeper_index)
               : NULL;
}

/* A lookalike may have had another keeper, or no lines at all, unless it has this very statement.
 */
static struct chain_node *lookalikes_keeper(struct baseline *baseline,
                                            const struct sighting *sighting)
{
    const struct chain *chain = &sighting->chain;
    const struct baseline_entry *entry = sighting->entry;
    bool has_mark = false;
    for (size_t i = 0; chain->statement && i < entry->mark_count; i++)
        has_mark |= entry->marks[i].value == chain_mark(chain, chain->statement);
    for (size_t i = 0; has_mark && i < entry->chain.count; i++)
        if (name_plain_hash(entry->chain.links[i].name) ==
            name_plain_hash(chain->links[chain->keeper_index].name))
            return keeper_node(baseline, entry->kind, &entry->chain, i);
    return NULL;
}

/* Counts the line at which the chain's keeper leaks. Two leaks in one function may never meet in
 * one process, so counting blocks would not tell. */
static void note_place(struct baseline *baseline, const struct sighting *sighting,
                       struct chain_node *keeper)
{
    uintptr_t key[] = { (uintptr_t)keeper, sighting->chain.keeper->line };
    void **slot = table_slot(baseline->places_seen, key, sizeof key);
    keeper->places_seen += !*slot;
    *slot = slot;
}

static bool keeper_has_mark(const struct chain *chain, uint32_t mark)
{
    for (const struct statement *each = chain->statement->first; each <= chain->statement->last;
         each++)
        if (chain_mark(chain, each) == mark)
            return true;
    return false;
}

static uint32_t hash_users_frames(const struct stack *stack)
{
    hashval_t hash = 0;
    for (size_t i = 0; i < stack_depth(stack); i++)
        if (stack->frames[i]->module && stack->frames[i]->module->is_users)
            hash = iterative_hash_object(stack->frames[i]->offset, hash);
    return hash;
}

static void note_command(struct baseline *baseline, const struct sighting *sighting)
{
    struct baseline_entry *entry = sighting->entry;
    uint64_t **blocks = command_slot(baseline, entry, sighting->command);
    entry->commands_seen += !*blocks;
    *blocks = *blocks ?: POOL_NEW(baseline->pool, uint64_t, 1);
    if (!name_is_module(entry->chain.links[0].name) || !sighting->chain.stack)
        return;
    entry->spread_seen.total += MAX(entry->found.blocks, **blocks) - **blocks;
    **blocks = MAX(entry->found.blocks, **blocks);
    uintptr_t key[] = { (uintptr_t)entry, hash_users_frames(sighting->chain.stack) };
    void **slot = table_slot(baseline->stacks_seen, key, sizeof key);
    entry->spread_seen.stacks += !*slot;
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

/* Limits across processes do not hold for an entry that was shortened, or that allows any count. */
static bool limits_all_processes(const struct baseline *baseline, const struct trial *trial)
{
    const struct baseline_entry *entry = trial->sighting->entry;
    return !entry->allows_any && !baseline->is_format_1 &&
           (entry != trial->covering || entry->chain.count == trial->sighting->chain.count);
}

/* Each of these says how the finding has grown, or gives NULL. A statement that is not listed may
 * be a listed one after an edit, unless all of those still stand beside it. */
static const char *other_statement(struct baseline *baseline, const struct chain *chain,
                                   const struct baseline_entry *entry)
{
    if (!entry || !chain->statement || entry->mark_count == 0 || entry->mark_count == MAX_MARKS)
        return NULL;
    uint32_t mark = chain_mark(chain, chain->statement);
    if (*table_slot(baseline->marks, &mark, sizeof mark))
        return NULL;
    for (size_t i = 0; i < entry->mark_count; i++)
        if (!keeper_has_mark(chain, entry->marks[i].value))
            return NULL;
    return pool_format(baseline->pool,
                       "%s leaks at line %" PRIu32 ", a place that the baseline does not have",
                       chain->links[chain->keeper_index].name, chain->keeper->line);
}

static const char *more_places(struct baseline *baseline, const struct sighting *sighting,
                               struct chain_node *keeper)
{
    if (keeper)
        note_place(baseline, sighting, keeper);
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
    if (has_spread(entry->spread_seen, entry))
        return pool_format(baseline->pool, "%" PRIu64 " stacks, where the baseline has %" PRIu64,
                           entry->spread_seen.stacks, MAX(entry->spread.stacks, 1));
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
    if (!entry) {
        struct chain_node *keeper = own_keeper(baseline, sighting);
        growth = more_places(baseline, sighting, keeper)
                     ?: other_statement(baseline, &sighting->chain, keeper ? keeper->marked : NULL);
    } else if (!baseline_allows(baseline, entry, entry->found)) {
        growth = excess(baseline, entry);
    } else if (limits_all_processes(baseline, trial)) {
        struct chain_node *keeper = entry == trial->covering
                                        ? own_keeper(baseline, sighting)
                                        : lookalikes_keeper(baseline, sighting);
        growth = more_places(baseline, sighting, keeper) ?: other_statement(baseline, &sighting->chain, entry) ?: more_commands(baseline, sighting);
    }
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
    try_lookalikes(baseline, trials, count, fits_by_size_and_command);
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

static void learn_place(struct baseline *baseline, const struct sighting *sighting)
{
    const struct chain *chain = &sighting->chain;
    struct baseline_entry *entry = sighting->entry;
    struct chain_node *keeper = own_keeper(baseline, sighting);
    if (!keeper)
        return;
    note_place(baseline, sighting, keeper);
    entry->keeper = keeper;
    if (!chain->statement)
        return;
    uint32_t mark = chain_mark(chain, chain->statement);
    baseline_add_mark(baseline, entry, mark);
    for (size_t i = 0; i < entry->mark_count; i++) {
        struct mark *each = &entry->marks[i];
        each->was_seen |= each->value == mark;
        each->is_gone = !each->was_seen && !keeper_has_mark(chain, each->value);
    }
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
        learn_place(baseline, sighting);
        entry->most.blocks = MAX(entry->most.blocks, entry->found.blocks);
        entry->most.bytes = MAX(entry->most.bytes, entry->found.bytes);
        entry->raised = true;
        sighting->answer = (struct baseline_answer){ BASELINE_KNOWN, NULL };
    }
}
