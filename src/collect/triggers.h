/* The reasons for a collection, and how many rounds each is worth.
 * Context: as each call says. */
#ifndef BILGE_COLLECT_TRIGGERS_H
#define BILGE_COLLECT_TRIGGERS_H

#include "collect/collection.h"

/* False if a collection would serve only to release zombies, and there are few. Context: anywhere.
 */
bool trigger_growth_matters(void);

/* Collects through probation, and returns the bytes reclaimed. Context: a thread of the program,
 * whose roots `parking` gives. */
size_t trigger_request(const struct parking *parking);

/* Descriptors have run out: closes the lost streams, and says whether any has been closed since
 * trigger_closings gave `before`. Context: a thread of the program, also in a signal handler. */
bool trigger_lack_of_descriptors(uint64_t before);
uint64_t trigger_closings(void);

/* Whether the heap has passed --max-heap or nears the limit of the cgroup or the machine; and
 * collecting until it no longer does, or nothing helps. Context: a thread of the program, inside
 * malloc too. Where pages are spilled, spilling.h sees to that instead. */
bool trigger_is_under_pressure(void);
void trigger_relieve_pressure(void);

/* Whether the heap is worth a background thread that only watches. Context: anywhere. */
bool trigger_wants_watch(void);

/* The background thread's. All but the first start as zero; times are in nanoseconds. */
struct watch {
    const _Atomic uint32_t *must_end; /* not zero while the thread is in the program's way */
    uint64_t cpu_at_look, cpu_at_collection, allocated_at_look;
    uint64_t rest, rest_until;
};

/* Finds out how much memory is left, unless that is known already.
 * Context: the background thread, like the next. */
void trigger_measure_headroom_once(void);

/* The same, again and again. Context: a collection's worker, after the stop. */
void trigger_measure_headroom(void);

/* After a second without a call. If the program has gone idle, collects and gives free pages back.
 * Returns whether to look again. */
bool trigger_look_around(struct watch *watch);

#endif
