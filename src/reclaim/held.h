/* Lost blocks that the program can still come by: those with a finalizer or a weak reference, and
 * all that they reach. They are held back from probation, which starts for them only when a later
 * collection finds them lost with neither. So no sweep ever races with a finalizer or a weak read.
 * Context: inside arena_try; held_settle by the holder of the collector lock, while the program
 * runs; the rest with the world stopped or in the snapshot. */
#ifndef BILGE_RECLAIM_HELD_H
#define BILGE_RECLAIM_HELD_H

#include "leak/explanation.h"
#include "leak/graph.h"
#include "reclaim/attachments.h"
#include "reclaim/probation.h"

struct held_block {
    uintptr_t start;
    attachment_id attachment;
    uint32_t node;
};

struct held {
    struct held_blocks VECTOR_OF(struct held_block) attached; /* owners first */
    /* Only if there are weak references among them: */
    struct graph graph;
    struct indexes loose; /* nodes that a pointer which is no edge may lead to */
};

/* Adds the data of finalizers, and the blocks that wait for theirs. */
void held_add_roots(struct roots *roots);

/* Whether a lost stream will be closed, and so is held like any block with a finalizer. */
bool held_will_close(uintptr_t start);

/* Before held_find: leaves open the streams that a lost block leads to if the program may still use
 * it, since it is suppressed or its site hides pointers. */
void held_spare_guarded(struct census *census, const struct loss_sites *earlier,
                        const struct map *answers);

/* Takes the held blocks out of the census's lost ones, and colours them as kept. */
void held_find(struct held *held, struct arena *arena, struct census *census, struct roots *roots);

/* Lists what the rules must be asked about before a lost stream is closed: it, and its owners. */
void held_list_unasked(const struct held *held, const struct census *census,
                       const struct map *answers, struct unasked *unasked);

struct settlement {
    size_t weak_cleared, finalizers_queued;
    size_t streams_on_probation;
    struct found_blocks closed;      /* the caller gives it an arena */
    struct explanation *explanation; /* and this, to which those streams are added */
};

/* Spares all that a weak reference has given out since the stop, with what it reaches. For the
 * rest, clears weak references and then queues finalizers. A stream's is queued only if it was lost
 * at the last collection too and is unchanged, and `answers`, unless NULL, allows it. */
void held_settle(const struct held *held, const struct map *answers, struct settlement *settlement);

#endif
