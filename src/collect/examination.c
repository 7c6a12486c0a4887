#include "collect/examination.h"

#include "base/after_fork.h"
#include "collect/collector_lock.h"
#include "collect/history.h"
#include "collect/journal.h"
#include "collect/spilling.h"
#include "heap/invariants.h"
#include "leak/streams.h"
#include "os/clock.h"
#include "os/faults.h"
#include "os/headroom.h"
#include "os/procfs.h"
#include "os/signals.h"
#include "reclaim/exemptions.h"
#include "reclaim/finalizers.h"
#include "reclaim/generations.h"
#include "world/activity.h"
#include "world/snapshot.h"

#include <unistd.h>

enum {
    /* Below this, marking takes about as long as a fork. */
    SNAPSHOT_FROM = 2 << 20,
    LEAST_HEADROOM = 16 << 20,
    /* A snapshot may first show what it lacks, and then be lost; the last attempt is in place. */
    MOST_ATTEMPTS = 3,
};

/* The start of the result arena. */
struct examination_head {
    enum failure_cause failure;
    void *found;
    const char *doubt;
    struct ranges unfrozen;
};

static struct os_task worker;

/* What earlier attempts have shown. */
static struct lessons {
    struct arena arena;
    struct ranges unfrozen; /* private memory that a fork does not copy */
    bool avoid_next;        /* snapshot, after one was lost */
    bool probes;            /* every page, after a fault */
} lessons;

AFTER_FORK(forget_lessons)
{
    lessons = (struct lessons){ 0 };
}

static void take_steps(void *argument)
{
    struct examination *examination = argument;
    examination->head->found = examination->steps->analyse(examination);
}

static void find_roots_and_analyse(void *argument)
{
    struct examination *examination = argument;
    ASSERT(examination->in_snapshot || world_is_stopped());
    examination->read_heap = true;
    roots_find(&examination->roots);
    held_add_roots(&examination->roots);
    exempt_declare_roots(&examination->roots);
    roots_leave_out_unreadable(&examination->roots, lessons.probes);
    if (BILGE_CHECKING && examination->roots.hidden.count == 0)
        heap_check();
    examination->head->doubt = examination->roots.doubt;
    streams_hide_list_during(take_steps, examination, &examination->scratch);
}

static void analyse(struct examination *examination)
{
    if (os_catch_faults(find_roots_and_analyse, examination))
        examination->head->failure = FAILURE_FAULT;
}

static void analyse_in_snapshot(void *argument)
{
    struct examination *examination = argument;
    struct ranges *unfrozen = &examination->head->unfrozen;
    struct ranges uncopied = { .arena = &examination->scratch };
    examination->in_snapshot = true;
    unfrozen->arena = examination->result;
    if (!roots_find_unfrozen(&examination->roots, unfrozen))
        arena_abandon();
    vector_each(range, unfrozen)
        ranges_add_difference(&uncopied, *range, &lessons.unfrozen);
    if (uncopied.count == 0)
        analyse(examination);
    else
        examination->head->failure = FAILURE_SNAPSHOT_INCOMPLETE;
}

bool examination_has_nobody_to_let_go(const struct examination *examination)
{
    size_t others = 0;
    vector_each(stopped, &examination->world.threads)
        others += stopped->thread != current_thread && !finalizers_run_on(stopped->thread->pointer);
    return current_thread && others == 0;
}

static bool wants_snapshot(struct examination *examination)
{
    bool avoided = lessons.avoid_next;
    lessons.avoid_next = false;
    /* The program may write every page while the snapshot lives. */
    return !avoided && !examination->in_place && !examination->roots.has_userfaultfd &&
           os_task_owns_descriptors() && usage_in_use() >= SNAPSHOT_FROM &&
           !ranges_overlap(&lessons.unfrozen, (struct range){ OS_HEAP_START, OS_WINDOW_END }) &&
           os_memory_headroom(&examination->scratch) / 3 * 2 >=
               os_private_resident_bytes(&examination->scratch) + LEAST_HEADROOM;
}

/* Blocks born from here on are told from those that this examination has seen. */
static void resume_world(struct examination *examination)
{
    if (!world_is_stopped() || examination->keeps_world_stopped)
        return;
    heap_space.collection += examination->ages_blocks;
    if (examination->steps->before_resume)
        examination->steps->before_resume(examination);
    world_resume(&examination->world);
}

static bool should_give_up(void *argument)
{
    struct examination *examination = argument;
    struct arena arena = { 0 };
    if (collector_lock_is_wanted_urgently())
        examination->failure = FAILURE_SUPERSEDED;
    else if (os_memory_headroom(&arena) < LEAST_HEADROOM)
        examination->failure = FAILURE_SNAPSHOT_LOST;
    arena_release(&arena);
    return examination->failure;
}

static void await_snapshot(struct examination *examination, struct snapshot *snapshot)
{
    resume_world(examination);
    if (!snapshot_finish(snapshot, examination->result, should_give_up, examination)) {
        /* What cancels one snapshot, such as an exec that fails, may well cancel them all. */
        lessons.avoid_next = true;
        if (examination->failure != FAILURE_SUPERSEDED)
            examination->failure = FAILURE_SNAPSHOT_LOST;
    } else if (examination->head->failure == FAILURE_SNAPSHOT_INCOMPLETE) {
        arena_release(&lessons.arena);
        vector_copy(&lessons.unfrozen, &examination->head->unfrozen, &lessons.arena);
    }
}

static void close_descriptors(const struct examination *examination)
{
    if (examination->keeps_standard_error && os_task_owns_descriptors())
        procfs_reopen_standard_error();
    os_task_close_descriptors(examination->keeps_standard_error || BILGE_CHECKING ? STDERR_FILENO
                                                                                  : -1);
}

static bool capture_memory(struct examination *examination, const struct ranges *unfrozen)
{
    if (!roots_capture_memory(&examination->roots, unfrozen))
        return false;
    if (examination->ages_blocks)
        generations_refresh(&examination->roots.at_stop, history_retag);
    return true;
}

static void capture_and_analyse(void *argument)
{
    struct examination *examination = argument;
    struct roots *roots = &examination->roots;
    struct snapshot snapshot;
    examination->head = arena_allocate(examination->result, sizeof *examination->head);
    if (examination->steps->begin)
        examination->steps->begin(examination);
    roots_capture_kernel(roots);
    close_descriptors(examination);
    if ((examination->failure = examination->steps->prepare(examination)))
        return;
    if (wants_snapshot(examination)) {
        if (capture_memory(examination, &lessons.unfrozen) &&
            snapshot_start(&snapshot, &roots->shared_files, analyse_in_snapshot, examination,
                           examination->result)) {
            await_snapshot(examination, &snapshot);
            return;
        }
        roots->at_stop.count = 0;
    }
    if (capture_memory(examination, NULL))
        analyse(examination);
    else
        examination->failure = FAILURE_NO_MAPS;
}

static void conclude(void *argument)
{
    struct examination *examination = argument;
    examination->steps->conclude(examination, examination->head ? examination->head->found : NULL);
}

static void work(void *argument)
{
    struct examination *examination = argument;
    roots_init(&examination->roots, &examination->scratch, &examination->world);
    examination->roots.scans_dead_stack = examination->scans_dead_stack;
    if (!arena_try(capture_and_analyse, examination))
        examination->failure = FAILURE_NO_MEMORY;
    else if (!examination->failure)
        examination->failure = examination->head->failure;
    roots_release(&examination->roots);
    if (examination->failure)
        return;
    resume_world(examination);
    arena_release(&examination->scratch);
    if (examination->head->doubt)
        journal_remark(RECORD_ROOTS_UNKNOWN, examination->head->doubt);
    if (!arena_try(conclude, examination))
        examination->failure = FAILURE_NO_MEMORY;
}

static void attempt(struct examination *examination)
{
    struct world *world = &examination->world;
    arena_release(examination->result);
    if (current_thread)
        usage_settle(&current_thread->usage);
    journal_note_hung_finalizer();
    spilling_notice_use(true);
    examination->read_heap = false;
    examination->failure = world_stop(world, &examination->scratch, &worker);
    if (!examination->failure && !os_task_run(&worker, work, examination))
        examination->failure = FAILURE_NO_MEMORY;
    if (examination->failure)
        world_resume(world);
    if (examination->read_heap && !world_is_stopped())
        spilling_notice_use(false);
    if (examination->counts_pauses)
        journal_add_pause(world->pause_ns);
    arena_release(&examination->scratch);
}

void *examine(struct examination *examination)
{
    ASSERT(collector_lock_is_mine() && !activity_is_silenced());
    uint64_t rest = OS_MILLISECOND;
    for (int attempts = 1;;) {
        attempt(examination);
        enum failure_cause failure = examination->failure;
        if (!failure)
            return examination->head->found;
        if (failure == FAILURE_FAULT && !lessons.probes) {
            lessons.probes = true;
            continue;
        }
        if (failure == FAILURE_STALLED_THREAD && rest < OS_SECOND) {
            os_sleep(rest);
            rest *= 2;
            continue;
        }
        bool may_pass = failure == FAILURE_SUPERSEDED
                            ? !examination->gives_way
                            : examination->insists || failure == FAILURE_SNAPSHOT_LOST ||
                                  failure == FAILURE_SNAPSHOT_INCOMPLETE;
        if (!may_pass || attempts++ == MOST_ATTEMPTS)
            return NULL;
        lessons.avoid_next |= attempts == MOST_ATTEMPTS;
    }
}

static void conclude_on_worker(void *examination)
{
    close_descriptors(examination);
    arena_try(conclude, examination);
}

void examination_conclude_failure(struct examination *examination)
{
    examination->head = NULL;
    os_task_run(&worker, conclude_on_worker, examination);
    arena_release(&examination->scratch);
}

/* No handler of the program's may run on the driver: it would wait for its own stop to end. */
void examination_drive(long (*operation)(void *), void *argument, const struct parking *parking,
                       bool urgent)
{
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    bool taken = collector_lock_acquire(urgent);
    if (activity_stage() != ACTIVITY_ENDED)
        safepoint_run_parked(parking, operation, argument);
    if (taken)
        collector_lock_release();
    os_set_signal_mask(mask);
}
