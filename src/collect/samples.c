#include "collect/samples.h"

#include "base/after_fork.h"
#include "base/map.h"
#include "os/clock.h"
#include "world/glibc.h"

static struct memory {
    struct memory_samples samples;
    struct map row_of_key; /* plus one */
    struct arena arenas[2];
    bool in_second;
    uint64_t clock_offset;
} memory;

static enum record_use use_of(const struct mapping *mapping, const struct live_profile *profile)
{
    if (heap_holds(mapping->range.start))
        return RECORD_USE_SLACK;
    if (os_window_overlaps(mapping->range.start, 1) ||
        (range_holds(glibc_layout.own_data, mapping->range.start) &&
         range_holds(glibc_layout.own_data, mapping->range.end - 1)))
        return RECORD_USE_BILGE;
    if (ranges_overlap(&profile->stacks, mapping->range))
        return RECORD_USE_STACKS;
    if (mapping->shared && mapping_is_memory_file(mapping))
        return RECORD_USE_SHARED;
    return mapping->has_file && !mapping_is_memory_file(mapping) ? RECORD_USE_FILES
                                                                 : RECORD_USE_MAPPINGS;
}

static struct record_sample measure(const struct live_profile *profile, uint64_t lost_bytes,
                                    struct arena *scratch)
{
    struct record_sample sample = { .bytes = { [RECORD_USE_LOST] = lost_bytes,
                                               [RECORD_USE_INHERITED] =
                                                   profile->inherited_bytes } };
    struct mappings mappings = { .arena = scratch };
    uint64_t *bytes = sample.bytes;
    mappings_read(&mappings, true);
    vector_each(mapping, &mappings) {
        bytes[use_of(mapping, profile)] += mapping->resident;
        sample.resident_bytes += mapping->resident;
    }
    vector_each(site, &profile->sites)
        bytes[RECORD_USE_LIVE] += site->resource ? 0 : site->amount.bytes;
    sample.descriptor_bytes = profile->descriptor_bytes;
    uint64_t in_blocks = bytes[RECORD_USE_LIVE] + lost_bytes + profile->inherited_bytes;
    bytes[RECORD_USE_SLACK] -=
        in_blocks < bytes[RECORD_USE_SLACK] ? in_blocks : bytes[RECORD_USE_SLACK];
    return sample;
}

/* The one that leaves the smallest hole for its age, so that recent samples stay dense. */
static size_t least_needed(const struct memory_samples *samples, uint64_t now)
{
    const struct record_sample *list = samples->list;
    size_t chosen = 1;
    double least = 0;
    for (size_t i = 1; i + 1 < samples->count; i++) {
        double hole = (double)(list[i + 1].taken_ns - list[i - 1].taken_ns) /
                      (double)(now - list[i].taken_ns + 1);
        if (i == 1 || hole < least) {
            least = hole;
            chosen = i;
        }
    }
    return chosen;
}

static void copy_without(void *to, const void *from, size_t count, size_t size, size_t dropped)
{
    memmove(to, from, (dropped < count ? dropped : count) * size);
    if (dropped < count)
        memmove((char *)to + dropped * size, (const char *)from + (dropped + 1) * size,
                (count - dropped - 1) * size);
}

const struct memory_samples *samples_take(const struct live_profile *profile, uint64_t lost_bytes,
                                          uint64_t pause_ns, struct arena *scratch)
{
    struct memory_samples *samples = &memory.samples;
    struct record_sample sample = measure(profile, lost_bytes, scratch);
    if (samples->count == 0)
        memory.clock_offset = os_clock(CLOCK_REALTIME) - os_now();
    sample.taken_ns = os_now() + memory.clock_offset;
    sample.pause_ns = pause_ns;

    size_t before = samples->count;
    size_t dropped = before == RECORD_MAX_SAMPLES ? least_needed(samples, sample.taken_ns) : before;
    size_t count = before + (dropped == before);
    struct arena *arena = &memory.arenas[!memory.in_second];
    arena_release(arena);
    struct record_amount *history =
        ARENA_ARRAY(arena, struct record_amount, profile->sites.count * count);
    struct map row_of_key = { .arena = arena };
    for (size_t site = 0; site < profile->sites.count; site++) {
        uint64_t key = profile->site_keys.items[site], old_row = map_get(&memory.row_of_key, key);
        struct record_amount *row = history + site * count;
        if (old_row)
            copy_without(row, samples->history + (old_row - 1) * before, before, sizeof *row,
                         dropped);
        row[count - 1] = profile->sites.items[site].amount;
        map_set(&row_of_key, key, site + 1);
    }

    /* Nothing can be abandoned from here on. */
    copy_without(samples->list, samples->list, before, sizeof sample, dropped);
    samples->list[count - 1] = sample;
    samples->count = count;
    samples->history = history;
    memory.row_of_key = row_of_key;
    arena_release(&memory.arenas[memory.in_second]);
    memory.in_second = !memory.in_second;
    return samples;
}

AFTER_FORK(forget_samples)
{
    if (memory.clock_offset)
        memory = (struct memory){ 0 };
}
