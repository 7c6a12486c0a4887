#include "reclaim/probation.h"

#include "heap/pointers.h"

/* Each step is one-to-one in its lane, so a change to one word always changes the 64-bit sum. */
uint32_t block_checksum(struct block block)
{
    if (!is_wholly_readable(block_contents(block)))
        return 0;
    const uint64_t odd = 0x9e3779b97f4a7c15;
    const uint64_t *word = (const uint64_t *)block.start;
    const uint64_t *last = word + block_usable(block) / sizeof *word - 1;
    uint64_t first = *last, second = 0;
    for (; word < last; word += 2) {
        first = (first << 29 | first >> 35) + word[0] * odd;
        second = (second << 23 | second >> 41) + word[1] * odd;
    }
    return (uint32_t)(hash_add(first, second) >> 32);
}

static void note_misuse(struct probation *next, const struct suspect *suspect)
{
    sites_get(&next->sites, tag_stack(suspect->found.tag))->misuses++;
}

/* One that is reachable again just leaves. */
static void review_departed(struct probation *next, const struct suspect *suspect)
{
    struct block block;
    if (suspect->standing != SUSPECT_SWEPT && !suspect_is_in_place(suspect, &block))
        note_misuse(next, suspect);
}

static void review_lost(struct probation *next, struct found_block found,
                        const struct suspect *earlier)
{
    struct block block = found_block_place(found);
    struct suspect suspect = { found, block_checksum(block), SUSPECT_NEW };
    if (earlier && earlier->checksum != suspect.checksum)
        note_misuse(next, earlier);
    else if (earlier)
        suspect.standing = SUSPECT_LOST_AGAIN;
    struct loss_site *site = sites_get(&next->sites, tag_stack(found.tag));
    site->bytes += block_requested(block, found.tag);
    if (!earlier) {
        site->collections += !site->lost_more;
        site->lost_more = true;
        next->newly_lost_bytes += block.size;
    }
    next->lost_bytes += block.size;
    vector_push(&next->suspects, suspect);
}

void probation_review(struct probation *next, struct arena *arena, const struct probation *last,
                      const struct census *census)
{
    *next = (struct probation){ .suspects.arena = arena, .unasked = unasked_on(arena) };
    sites_init(&next->sites, arena, &last->sites);
    vector_reserve(&next->suspects, census->lost.count);
    const struct suspect *old = last->suspects.items, *old_end = old + last->suspects.count;
    vector_each(found, &census->lost) {
        const struct suspect *earlier = NULL;
        found_blocks_look_ahead(&census->lost, (size_t)(found - census->lost.items));
        for (; old != old_end && old->found.start <= found->start; old++) {
            if (old->found.start == found->start && old->found.tag == found->tag &&
                old->standing != SUSPECT_SWEPT)
                earlier = old;
            else
                review_departed(next, old);
        }
        review_lost(next, *found, earlier);
    }
    for (; old != old_end; old++)
        review_departed(next, old);
    sites_judge(&next->sites);
}

/* Marks what the blocks of minor sites own, which counts toward those sites from now on. */
static void weigh_minor_losses(struct probation *probation, struct marker *marker)
{
    vector_each(suspect, &probation->suspects) {
        struct loss_site *site = sites_get(&probation->sites, tag_stack(suspect->found.tag));
        if (site->keeps_losing || marker_colour(marker, suspect->found.start) != COLOUR_NONE)
            continue;
        struct block block = found_block_place(suspect->found);
        uint64_t before = marker->marked.bytes;
        marker_add_contents(marker, block);
        marker_run(marker, COLOUR_KEPT);
        site->bytes += marker->marked.bytes - before;
        if (marker_colour(marker, block.start) != COLOUR_NONE)
            site->bytes -= block_requested(block, suspect->found.tag);
    }
}

static bool may_sweep(struct probation *probation, const struct sweep_terms *terms,
                      const struct suspect *suspect)
{
    stack_id stack = tag_stack(suspect->found.tag);
    const struct loss_site *site = sites_get(&probation->sites, stack);
    /* Asking costs a look at the symbols, so it waits until the site is one collection short. */
    bool worth_asking = terms->any_site || site->collections >= SITE_COLLECTIONS - 1;
    return answer_for(terms->answers, stack, worth_asking ? &probation->unasked : NULL) ==
               RULE_ALLOWS &&
           suspect->standing == SUSPECT_LOST_AGAIN && stack != STACK_UNKNOWN &&
           site->misuses == 0 && (site->keeps_losing || terms->any_site) &&
           (terms->special->count == 0 ||
            !ranges_overlap(terms->special, block_contents(found_block_place(suspect->found))));
}

void probation_decide(struct probation *probation, struct marker *marker,
                      const struct sweep_terms *terms, struct found_blocks *doomed)
{
    if (!terms->any_site)
        weigh_minor_losses(probation, marker);
    /* Every lost block that is kept, for any reason, is a root for the sweep. */
    vector_each(suspect, &probation->suspects)
        if (!may_sweep(probation, terms, suspect))
            marker_add_block(marker, suspect->found.start);
    marker_run(marker, COLOUR_KEPT);
    sites_judge(&probation->sites);
    vector_each(suspect, &probation->suspects) {
        if (suspect->standing == SUSPECT_LOST_AGAIN &&
            marker_colour(marker, suspect->found.start) == COLOUR_NONE) {
            suspect->standing = SUSPECT_DOOMED;
            vector_push(doomed, suspect->found);
        }
    }
}

void probation_check(const struct probation *probation, struct census *census,
                     const struct found_blocks *doomed)
{
    size_t count = 0;
    vector_each(suspect, &probation->suspects) {
        struct block block;
        ASSERT(suspect == probation->suspects.items ||
               suspect[-1].found.start < suspect->found.start);
        ASSERT(suspect_is_in_place(suspect, &block));
        bool coloured = marker_colour(&census->marker, suspect->found.start) != COLOUR_NONE;
        if (suspect->standing == SUSPECT_DOOMED)
            ASSERT(!coloured && count < doomed->count &&
                   doomed->items[count++].start == suspect->found.start);
        else
            ASSERT(coloured);
        marker_check_block(found_block_place(suspect->found), &census->marker);
    }
    ASSERT(count == doomed->count);
}
