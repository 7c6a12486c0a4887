/* Which doubtful words are no pointers at all. A report leaves them out; a collection, for which
 * a mistake is fatal, follows them all. Context: as each call says. */
#ifndef BILGE_MARK_DOUBTS_H
#define BILGE_MARK_DOUBTS_H

#include "mark/marker.h"

/* The program has been told this block's usable size, or sizes in general, and so may use the slack
 * of all blocks from the same stack, or of any. Context: anywhere. */
void doubts_note_slack_use(block_tag tag);
void doubts_note_any_slack_use(void);

/* Whether a pointer lies past the end of the block at `start`, in slack that the program has never
 * heard of. Context: that of the marker; so is the rest. */
bool doubts_is_in_unknown_slack(uintptr_t pointer, uintptr_t start);

/* Whether it points far from both ends of a large block, and to no page's start. Only such blocks
 * are large enough targets for chance. */
static inline bool doubts_is_deep(uintptr_t pointer)
{
    page_entry entry = heap_page_get(pointer);
    return entry > PAGE_LARGE && pointer % OS_PAGE_SIZE != 0 &&
           heap_holds(pointer + OS_PAGE_SIZE) && heap_page_get(pointer + OS_PAGE_SIZE) == entry + 1;
}

/* Whether a tagged or unaligned word that points deep into a block is better explained as a number.
 */
bool doubts_is_number(struct marker *marker, struct deep_word word);

#endif
