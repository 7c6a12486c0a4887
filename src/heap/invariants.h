/* For the checking build. Context: the world stopped or the snapshot, with the heap readable. */
#ifndef BILGE_HEAP_INVARIANTS_H
#define BILGE_HEAP_INVARIANTS_H

/* Asserts what holds of the page table and of every block at any instant. */
void heap_check(void);

#endif
