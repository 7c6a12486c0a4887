#include "resources/inventory.h"

#include "resources/started_threads.h"

#include <unistd.h>

struct tally {
    struct roots *roots;
    struct explanation *explanation;
    struct live_profile *profile;
    struct map site_of_key; /* plus one */
};

void inventory_begin(struct inventory *inventory, struct roots *roots, struct arena *result)
{
    descriptors_list(&inventory->descriptors, inventory->is_last, inventory->precedes_exec, result);
    inventory->pieces = (struct mapped_pieces){ .arena = roots->arena };
    inventory->lacks_mappings = !mapping_table_list(&inventory->pieces);
    roots->also_sought = mappings_extent(&inventory->pieces);
}

void inventory_confirm(struct inventory *inventory, struct arena *result)
{
    mappings_confirm(&inventory->mappings, &inventory->pieces, result);
}

static struct record_group *add_finding(struct tally *tally, enum record_kind kind, stack_id stack,
                                        size_t bytes, uint32_t owner)
{
    struct explanation *explanation = tally->explanation;
    uint64_t key = hash_add(explanation_stack_key(explanation, stack), kind);
    if (owner != RECORD_NONE)
        key = hash_add(key, explanation->identities.items[owner].key);
    uint32_t index = explanation_group(explanation, key, owner, stack, kind);
    struct record_group *group = &explanation->groups.items[index];
    record_amount_add(&group->amount, (struct record_amount){ 1, bytes });
    group->generations[0]++;
    return group;
}

static void add_live(struct tally *tally, enum record_kind kind, stack_id stack,
                     struct record_amount amount)
{
    struct live_profile *profile = tally->profile;
    uint64_t key = hash_add(profile_site_key(stack), kind);
    uint64_t number = map_get(&tally->site_of_key, key);
    if (!number) {
        vector_push(&profile->sites, (struct record_live_site){ .stack = stack, .resource = kind });
        vector_push(&profile->site_keys, key);
        map_set(&tally->site_of_key, key, number = profile->sites.count);
    }
    struct record_live_site *site = &profile->sites.items[number - 1];
    record_amount_add(&site->amount, amount);
    site->retained = site->amount;
}

static size_t written_bytes(struct roots *roots, struct range rest)
{
    size_t bytes = 0;
    while (rest.start < rest.end) {
        struct range written = pagemap_first_written(&roots->pagemap, rest);
        bytes += range_size(written);
        rest.start = written.end;
    }
    return bytes;
}

static void count_descriptors(struct tally *tally, const struct record_descriptors *list,
                              const struct census *census)
{
    struct map of_lost_streams = { .arena = tally->roots->arena };
    vector_each(found, &census->streams) {
        int number = stream_kind(found->tag) == RECORD_DIRECTORY
                         ? descriptor_of_directory((const void *)found->start)
                         : descriptor_of_stream((const FILE *)found->start);
        map_set(&of_lost_streams, (uint64_t)number, true);
    }
    vector_each(open, list) {
        if (tally->profile)
            tally->profile->descriptor_bytes += open->memory_bytes;
        if (open->is_inherited || open->number <= STDERR_FILENO)
            continue;
        if (!map_get(&of_lost_streams, open->number))
            add_finding(tally, RECORD_DESCRIPTOR, open->stack, open->memory_bytes, RECORD_NONE);
        if (tally->profile)
            add_live(tally, RECORD_DESCRIPTOR, open->stack,
                     (struct record_amount){ 1, open->memory_bytes });
    }
}

/* Like a block, a mapping counts at its size; but a reservation only by what has been written. */
static void count_mappings(struct tally *tally, const struct own_mappings *own,
                           const uint32_t *group_of_lost)
{
    /* While the roots are in doubt, nothing is more than possibly lost. */
    enum record_kind kind = tally->roots->doubt ? RECORD_POSSIBLE : RECORD_MAPPING;
    vector_each(mapping, &own->list) {
        if (mapping->is_held)
            continue;
        uint32_t owner =
            mapping->lost_holder ? group_of_lost[mapping->lost_holder - 1] : RECORD_NONE;
        struct record_group *group = add_finding(tally, kind, mapping->stack, mapping->size, owner);
        if (!group->sample || mapping->label < group->sample)
            group->sample = mapping->label;
    }
    if (!tally->profile)
        return;
    vector_each(piece, &own->pieces) {
        const struct own_mapping *mapping = &own->list.items[piece->mapping];
        size_t bytes = !piece->is_accessible  ? 0
                       : mapping->is_reserved ? written_bytes(tally->roots, piece->range)
                                              : range_size(piece->range);
        add_live(tally, RECORD_MAPPING, mapping->stack,
                 (struct record_amount){ piece->range.start == mapping->start, bytes });
    }
}

static void count_threads(struct tally *tally, bool is_last)
{
    struct started_threads threads = started_threads_list(tally->roots);
    vector_each(thread, &threads) {
        if (is_last && thread->is_abandoned)
            add_finding(tally, RECORD_THREAD, thread->creator, range_size(thread->stack),
                        RECORD_NONE);
        if (tally->profile)
            add_live(tally, RECORD_THREAD, thread->creator,
                     (struct record_amount){ 1, written_bytes(tally->roots, thread->stack) });
    }
}

void inventory_report(struct inventory *inventory, struct roots *roots, const struct census *census,
                      const uint32_t *group_of_lost, struct explanation *explanation,
                      struct live_profile *profile)
{
    struct tally tally = { roots, explanation, profile, { .arena = roots->arena } };
    mappings_find_held(&inventory->mappings, roots, census);
    count_mappings(&tally, &inventory->mappings, group_of_lost);
    count_descriptors(&tally, &inventory->descriptors.list, census);
    count_threads(&tally, inventory->is_last);
}
