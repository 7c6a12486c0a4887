#include "collect/survey.h"

#include "base/map.h"
#include "os/clock.h"
#include "world/glibc.h"

static struct memory {
    struct surveys surveys;
    struct map row_of_key; /* plus one */
    struct arena arenas[2];
    bool in_second;
    uint64_t clock_offset;
} memory;

static enum record_use use_of(const struct mapping *mapping, const struct study *study)
{
    if (heap_holds(mapping->range.start))
        return RECORD_USE_SLACK;
    if (os_window_overlaps(mapping->range.start, 1) ||
        (range_holds(glibc_layout.own_data, mapping->range.start) &&
         range_holds(glibc_layout.own_data, mapping->range.end - 1)))
        return RECORD_USE_BILGE;
    if (ranges_overlap(&study->stacks, mapping->range))
        return RECORD_USE_STACKS;
    return mapping->has_file && !mapping_is_memory_file(mapping) ? RECORD_USE_FILES
                                                                 : RECORD_USE_MAPPINGS;
}

static struct record_sample measure(const struct study *study, uint64_t lost_bytes,
                                    struct arena *scratch)
{
    struct record_sample survey = {
        .bytes = { [RECORD_USE_LOST] = lost_bytes, [RECORD_USE_INHERITED] = study->inherited_bytes }
    };
    struct mappings mappings = { .arena = scratch };
    uint64_t *bytes = survey.bytes;
    mappings_read(&mappings, true);
    vector_each(mapping, &mappings) {
        bytes[use_of(mapping, study)] += mapping->resident;
        survey.resident_bytes += mapping->resident;
    }
    vector_each(site, &study->sites)
        bytes[RECORD_USE_LIVE] += site->amount.bytes;
    uint64_t in_blocks = bytes[RECORD_USE_LIVE] + lost_bytes + study->inherited_bytes;
    bytes[RECORD_USE_SLACK] -=
        in_blocks < bytes[RECORD_USE_SLACK] ? in_blocks : bytes[RECORD_USE_SLACK];
    return survey;
}

/* The one that leaves the smallest hole for its age, so that recent surveys stay dense. */
static size_t least_needed(const struct surveys *surveys, uint64_t now)
{
    const struct record_sample *list = surveys->list;
    size_t chosen = 1;
    double least = 0;
    for (size_t i = 1; i + 1 < surveys->count; i++) {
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

const struct surveys *survey_take(const struct study *study, uint64_t lost_bytes, uint64_t pause_ns,
                                  struct arena *scratch)
{
    struct surveys *surveys = &memory.surveys;
    struct record_sample survey = measure(study, lost_bytes, scratch);
    if (surveys->count == 0)
        memory.clock_offset = os_clock(CLOCK_REALTIME) - os_now();
    survey.taken_ns = os_now() + memory.clock_offset;
    survey.pause_ns = pause_ns;

    size_t before = surveys->count;
    size_t dropped = before == RECORD_MAX_SAMPLES ? least_needed(surveys, survey.taken_ns) : before;
    size_t count = before + (dropped == before);
    struct arena *arena = &memory.arenas[!memory.in_second];
    arena_release(arena);
    struct record_amount *history =
        ARENA_ARRAY(arena, struct record_amount, study->sites.count * count);
    struct map row_of_key = { .arena = arena };
    for (size_t site = 0; site < study->sites.count; site++) {
        uint64_t key = study->site_keys.items[site], old_row = map_get(&memory.row_of_key, key);
        struct record_amount *row = history + site * count;
        if (old_row)
            copy_without(row, surveys->history + (old_row - 1) * before, before, sizeof *row,
                         dropped);
        row[count - 1] = study->sites.items[site].amount;
        map_set(&row_of_key, key, site + 1);
    }

    /* Nothing can be abandoned from here on. */
    copy_without(surveys->list, surveys->list, before, sizeof survey, dropped);
    surveys->list[count - 1] = survey;
    surveys->count = count;
    surveys->history = history;
    memory.row_of_key = row_of_key;
    arena_release(&memory.arenas[memory.in_second]);
    memory.in_second = !memory.in_second;
    return surveys;
}

void survey_after_fork(void)
{
    if (memory.clock_offset)
        memory = (struct memory){ 0 };
}
