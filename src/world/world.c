#include "world/world.h"

#include "base/assert.h"
#include "base/map.h"
#include "base/scan.h"
#include "os/futex.h"
#include "os/procfs.h"
#include "os/signals.h"
#include "world/call_number.h"
#include "world/guests.h"
#include "world/stop_signal.h"

#include <fcntl.h>

#define FIRST_WAIT (OS_MILLISECOND / 10)
#define LONGEST_WAIT (10 * OS_MILLISECOND)
/* For a thread that cannot take the signal, and for one that has only not had the chance. */
#define PATIENCE_IF_DEAF (100 * OS_MILLISECOND)
#define PATIENCE (3 * OS_SECOND)
#define MASKED_RUN_MS 20
#define PROOF_OF_RUNNING (OS_MILLISECOND / 2)

enum standing { UNSEEN, SIGNALLED, STOPPED, NOT_THE_PROGRAMS };

struct stop {
    struct world *world;
    struct arena *arena;
    struct map standings; /* by tid */
    struct map run_times; /* by tid: its processor time when it was first seen masked, plus one */
    bool foreign_ids;     /* /proc belongs to an outer PID namespace */
    bool resend, complete;
    enum failure_cause failure;
};

static void take_parked_threads(struct stop *stop)
{
    for (struct thread *thread = threads_first(); thread; thread = thread->next) {
        const struct parking *parking = thread->parked;
        if (parking && map_get(&stop->standings, thread->tid) != STOPPED) {
            map_set(&stop->standings, thread->tid, STOPPED);
            vector_push(&stop->world->threads, (struct stopped_thread){ thread, *parking });
        }
    }
}

static const char *read_status(struct stop *stop, uint32_t listed)
{
    return scan_file(stop->arena,
                     procfs_open(numbered_path("self/task/", listed, "/status").text, O_RDONLY));
}

static uint32_t own_id(struct stop *stop, uint32_t listed)
{
    const char *status = stop->foreign_ids ? read_status(stop, listed) : NULL;
    const char *at = status ? strstr(status, "\nNSpid:") : NULL;
    if (at)
        for (at += strlen("\nNSpid:"); *at == '\t';)
            listed = (uint32_t)scan_number(&at, 10);
    return listed;
}

/* libc masks the signal for moments, which last long for a thread that waits for a processor. */
static bool has_had_its_chance(struct stop *stop, uint32_t tid, const char *status)
{
    uint32_t now = (uint32_t)(os_thread_run_time(tid) / OS_MILLISECOND) + 1;
    if (!map_get(&stop->run_times, tid))
        map_set(&stop->run_times, tid, now);
    return strstr(status, "\nState:\tS") || now - map_get(&stop->run_times, tid) > MASKED_RUN_MS;
}

/* Looks at a thread that is slow to answer. */
static void examine(struct stop *stop, uint32_t listed, uint32_t tid, uint64_t waited)
{
    const char *status = read_status(stop, listed);
    if (!status)
        return;
    bool masked = scan_field(status, "\nSigBlk:", 16, 0) & OS_SIGNAL_BIT(STOP_SIGNAL);
    /* An ended main thread stays listed, and io_uring's threads never leave the kernel. */
    if (strstr(status, "\nState:\tZ") || (masked && strstr(status, "Name:\tiou-")))
        map_set(&stop->standings, tid, NOT_THE_PROGRAMS);
    else if (((masked && has_had_its_chance(stop, tid, status)) || strstr(status, "\nState:\tt")) &&
             waited > PATIENCE_IF_DEAF)
        stop->failure = FAILURE_DEAF_THREAD;
}

/* Signals each thread that is still running. Returns how many there are. */
static uint32_t call_running_threads(struct stop *stop, const struct indexes *listing,
                                     uint64_t waited, bool overdue)
{
    uint32_t running = 0;
    vector_each(listed, listing) {
        uint32_t tid = own_id(stop, *listed);
        enum standing standing = (enum standing)map_get(&stop->standings, tid);
        if (standing >= STOPPED || os_task_is_ours(tid))
            continue;
        running++;
        long sent = standing == UNSEEN || stop->resend ? stop_signal_send(tid) : -EALREADY;
        if (sent == 0)
            map_set(&stop->standings, tid, SIGNALLED);
        else if (sent != -EALREADY && sent != -ESRCH && waited > PATIENCE_IF_DEAF)
            stop->failure = FAILURE_NO_SIGNAL;
        else if (overdue)
            examine(stop, *listed, tid, waited);
    }
    return running;
}

static bool await_arrivals(uint32_t before, uint32_t expected, uint64_t deadline)
{
    for (uint32_t now; (now = safepoint.arrivals) - before < expected;)
        if (!os_futex_wait(&safepoint.arrivals, now, deadline))
            return false;
    return true;
}

/* Ends when a listing made after every known thread has parked shows no other. */
static void gather_threads(void *argument)
{
    struct stop *stop = argument;
    struct indexes listing = { .arena = stop->arena };
    char self[16];
    const char *digits = self;
    procfs_read_link("self", self, sizeof self);
    stop->foreign_ids = (long)scan_number(&digits, 10) != os_syscall(SYS_getpid);

    bool overdue = false;
    for (uint64_t wait = FIRST_WAIT; !stop->failure;) {
        uint32_t arrivals = safepoint.arrivals;
        uint64_t now = os_now(), waited = now - stop->world->stopped_at;
        take_parked_threads(stop);
        listing.count = 0;
        if (!scan_numbered_entries(procfs_open("self/task", O_DIRECTORY), &listing)) {
            stop->failure = FAILURE_NO_PROCFS;
            return;
        }
        stop->resend = stop_signal_install();
        uint32_t running = call_running_threads(stop, &listing, waited, overdue);
        /* A listing can skip a thread when another ends meanwhile. */
        long count = running == 0 ? procfs_thread_count() : 0;
        if (count < 0)
            stop->failure = FAILURE_NO_PROCFS;
        else if (running == 0 && count == (long)listing.count)
            return;
        else if (waited > PATIENCE)
            stop->failure = FAILURE_SLOW_THREAD;
        overdue = !await_arrivals(arrivals, running, now + wait);
        if (overdue && wait < LONGEST_WAIT)
            wait *= 2;
    }
}

static void gather_in_worker(void *argument)
{
    struct stop *stop = argument;
    os_task_close_descriptors(-1);
    if (!arena_try(gather_threads, stop))
        stop->failure = FAILURE_NO_MEMORY;
}

/* Threads that have a record are found without opening anything, which spares a worker. */
static void gather_known_threads(void *argument)
{
    struct stop *stop = argument;
    struct indexes known = { .arena = stop->arena };
    for (uint64_t waited = 0; waited < PATIENCE_IF_DEAF;) {
        uint32_t arrivals = safepoint.arrivals;
        take_parked_threads(stop);
        known.count = 0;
        for (const struct thread *thread = threads_first(); thread; thread = thread->next) {
            uint32_t tid = thread->tid;
            if (tid && map_get(&stop->standings, tid) != STOPPED && os_thread_exists(tid))
                vector_push(&known, tid);
        }
        stop->resend = known.count > 0 && stop_signal_install();
        uint32_t running = call_running_threads(stop, &known, 0, false);
        if (running == 0) {
            stop->complete = os_program_thread_count() == (long)stop->world->threads.count;
            return;
        }
        await_arrivals(arrivals, running, os_now() + FIRST_WAIT + waited / 4);
        waited = os_now() - stop->world->stopped_at;
    }
}

enum failure_cause world_stop(struct world *world, struct arena *arena, struct os_task *worker)
{
    call_numbers_note_sleepers(worker);
    *world = (struct world){ .threads.arena = arena, .stopped_at = os_now() };
    struct stop stop = {
        .world = world, .arena = arena, .standings.arena = arena, .run_times.arena = arena
    };
    if (guests_are_present())
        return FAILURE_GUEST;
    ASSERT(!world_is_stopped());
    ASSERT(!current_thread || current_thread->parked);
    stop_signal_spare_ignored(true);
    safepoint.stops |= 1;
    if (!arena_try(gather_known_threads, &stop) ||
        (!stop.complete && !os_task_run_empty_handed(worker, gather_in_worker, &stop)))
        stop.failure = FAILURE_NO_MEMORY;
    if (guests_are_present())
        stop.failure = FAILURE_GUEST;
    if (stop.failure)
        world_resume(world);
    return stop.failure;
}

/* The same registers again mean either a loop that waits, which takes time, or no progress. */
static bool has_stalled(struct thread *thread, const ucontext_t *frame)
{
    uint64_t state = 0;
    for (int i = 0; i <= REG_RIP; i++)
        state = hash_add(state, (uint64_t)frame->uc_mcontext.gregs[i]);
    if (state != thread->last_stop.state) {
        thread->last_stop = (struct last_stop){ state, 0 };
        return false;
    }
    uint64_t run_time = os_thread_run_time(thread->tid);
    if (!thread->last_stop.run_time)
        thread->last_stop.run_time = run_time;
    return run_time && run_time - thread->last_stop.run_time < PROOF_OF_RUNNING;
}

bool world_has_stalled_thread(const struct world *world)
{
    bool any = false;
    vector_each(stopped, &world->threads)
        if (stopped->parking.frame && !os_was_in_system_call(stopped->parking.frame))
            any |= has_stalled(stopped->thread, stopped->parking.frame);
    return any;
}

void world_resume(struct world *world)
{
    if (!world_is_stopped())
        return;
    stop_signal_spare_ignored(false);
    world->pause_ns = os_now() - world->stopped_at;
    safepoint.stops++;
    os_futex_wake(&safepoint.stops, OS_EVERYONE);
}
