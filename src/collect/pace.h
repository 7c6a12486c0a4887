/* When to collect, and when allocation must wait for the collector. It decides; it does nothing.
 * Context: anywhere. */
#ifndef BILGE_COLLECT_PACE_H
#define BILGE_COLLECT_PACE_H

#include "collect/collection.h"

enum pace_advice { PACE_CARRY_ON, PACE_COLLECT, PACE_COLLECT_AND_WAIT };

/* At start, and in a forked child. */
void pace_start(void);

enum pace_advice pace_advise(void);

/* Whether the program loses memory so fast that it would wait for a snapshot's result anyway.
 * Marking in place then holds it up no longer, and spares it the copying of every page it writes.
 */
bool pace_is_outrun(void);

/* Whether the program keeps losing, so that collections will keep coming. */
bool pace_is_busy(void);

/* Growth is measured from here. */
void pace_note_stop(uint64_t pause_ns);

void pace_note_wait(uint64_t duration_ns);

/* Allocation has waited long enough for this collection. */
void pace_waive_limit(void);

void pace_note_outcome(const struct collection_outcome *outcome, uint64_t duration_ns);

#endif
