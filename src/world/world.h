/* The collector's side of stopping the world. It takes none of libc's locks, which a stopped thread
 * may hold. Context: the holder of the collector lock; if it is the program's, it is parked. */
#ifndef BILGE_WORLD_WORLD_H
#define BILGE_WORLD_WORLD_H

#include "os/task.h"
#include "world/failure.h"
#include "world/safepoint.h"

struct stopped_thread {
    struct thread *thread;
    struct parking parking;
};

struct world {
    struct stopped_threads VECTOR_OF(struct stopped_thread) threads;
    uint64_t stopped_at;
    uint64_t pause_ns; /* set on resuming */
};

static inline bool world_is_stopped(void)
{
    return safepoint.stops & 1;
}

/* Returns once every thread is parked; or else why not, with the world running again. */
enum failure_cause world_stop(struct world *world, struct arena *arena, struct os_task *worker);

/* Whether a thread has not run since the last time that this was asked, though it could have. It
 * may be halfway through moving a pointer, so a second look proves no more than the first. */
bool world_has_stalled_thread(const struct world *world);

/* Does nothing if the world is running. */
void world_resume(struct world *world);

#endif
