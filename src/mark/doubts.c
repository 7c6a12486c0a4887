#include "mark/doubts.h"

enum {
    SLACK_USER_BITS = 1 << 15,
    SIGNATURE_SHIFT = 8 * SIGNATURE_BYTE,
    /* Random bytes hold the signature 32 times in a page. */
    NOISY_PAGE = 4,
    /* Chance is ruled out when it would hit the block in fewer than one run of so many. */
    RUNS_FOR_A_HIT = 10000,
};

/* By stack. Stacks that share a bit only keep more. */
static _Atomic uint8_t slack_users[SLACK_USER_BITS / 8];
static _Atomic bool all_use_slack;

static bool uses_slack(block_tag tag)
{
    uint32_t bit = tag_stack(tag) % SLACK_USER_BITS;
    return slack_users[bit / 8] >> bit % 8 & 1;
}

void doubts_note_slack_use(block_tag tag)
{
    uint32_t bit = tag_stack(tag) % SLACK_USER_BITS;
    if (!uses_slack(tag))
        slack_users[bit / 8] |= (uint8_t)(1 << bit % 8);
}

void doubts_note_any_slack_use(void)
{
    if (!all_use_slack)
        all_use_slack = true;
}

bool doubts_is_in_unknown_slack(uintptr_t pointer, uintptr_t start)
{
    struct block block;
    if (all_use_slack || pointer <= start || !block_find(start, &block))
        return false;
    block_tag tag = block_read_tag(block);
    return pointer - start > size_of_block(block, tag) && !uses_slack(tag);
}

/* The word at any address, as the scan reads it. */
static uintptr_t address_at(uintptr_t at)
{
    uintptr_t word;
    memcpy(&word, (const void *)at, sizeof word);
    return at % sizeof word == 0 ? word % ((uintptr_t)1 << ADDRESS_BITS) : word;
}

/* Whether the signature turns up there outside of pointers. */
static bool is_noisy(uintptr_t page)
{
    unsigned strays = 0;
    for (uintptr_t at = page; at + sizeof at <= page + OS_PAGE_SIZE; at++) {
        if (heap_holds(address_at(at)) ||
            (at % sizeof at == 0 && *(const uintptr_t *)at >> ADDRESS_BITS == 0))
            at += sizeof at - 1;
        else
            strays += (*(const uint8_t *)at & 0x7f) == HEAP_SIGNATURE;
    }
    return strays >= NOISY_PAGE;
}

/* Numbers that have the signature fall evenly over all addresses that have it, so those that miss
 * the heap tell how many hit any part of it. */
static void count_misses(struct marker *marker, struct range range)
{
    for (uintptr_t line = align_down(range.start, SIGNATURE_LINE); line < range.end;
         line += SIGNATURE_LINE) {
        for (uint64_t found = signature_bytes(line); found; found &= found - 1) {
            uintptr_t at = line + (unsigned)__builtin_ctzll(found) - SIGNATURE_BYTE;
            if (at < range.start || at + sizeof at > range.end)
                continue;
            uintptr_t address = address_at(at);
            marker->misses += address >> SIGNATURE_SHIFT == HEAP_SIGNATURE && !heap_holds(address);
        }
    }
}

static void count_misses_in_block(struct block block, void *argument)
{
    struct marker *marker = argument;
    if (marker_colour(marker, block.start) == COLOUR_NONE)
        return;
    for (struct range rest = block_contents(block); rest.start < rest.end;) {
        struct range part = first_part_to_scan(marker->pagemap, rest);
        count_misses(marker, part);
        rest.start = part.end;
    }
}

bool doubts_is_number(struct marker *marker, struct deep_word word)
{
    struct block block;
    if (!block_find(word.pointer, &block) || marker_colour(marker, block.start) != COLOUR_NONE ||
        tag_is_freed(block_read_tag(block)) || !is_noisy(align_down(word.at, OS_PAGE_SIZE)))
        return false;
    if (!marker->has_counted_misses) {
        marker->has_counted_misses = true;
        vector_each(root, marker->roots_for_report)
            count_misses(marker, *root);
        heap_each_place(count_misses_in_block, marker);
    }
    return marker->misses > ((uint64_t)1 << SIGNATURE_SHIFT) / RUNS_FOR_A_HIT / block.size;
}
