#include "process/process.h"

#include "backtrace/modules.h"
#include "backtrace/writer.h"
#include "base/after_fork.h"
#include "base/lock.h"
#include "collect/background.h"
#include "collect/collector_lock.h"
#include "collect/journal.h"
#include "collect/pace.h"
#include "delivery/inspection.h"
#include "delivery/reporter.h"
#include "heap/heap.h"
#include "leak/streams.h"
#include "malloc/delay.h"
#include "malloc/labels.h"
#include "malloc/native.h"
#include "options/options.h"
#include "os/procfs.h"
#include "os/signals.h"
#include "os/symbols.h"
#include "os/syscall.h"
#include "process/ending.h"
#include "process/heap_advice.h"
#include "process/signals.h"
#include "protocol/environment.h"
#include "protocol/spill_folder.h"
#include "reclaim/finalizers.h"
#include "reclaim/quarantine.h"
#include "resources/descriptors.h"
#include "roots/roots.h"
#include "spill/store.h"
#include "world/glibc.h"
#include "world/snapshot.h"
#include "world/stop_signal.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* The malloc family, and what bilge exports only under a version that libc may lack. */
static const char *const overridden_in_libc[] = {
    "malloc",          "free",
    "calloc",          "realloc",
    "reallocarray",    "memalign",
    "aligned_alloc",   "posix_memalign",
    "valloc",          "pvalloc",
    "__libc_malloc",   "__libc_free",
    "__libc_calloc",   "__libc_realloc",
    "__libc_memalign", "__libc_valloc",
    "__libc_pvalloc",  "malloc_usable_size",
    "malloc_trim",     "pidfd_spawn",
    "pidfd_spawnp",    NULL,
};

bool process_prepared;

_Thread_local bool process_is_in_exec;

static long own_pid;
static _Thread_local bool stepped_aside_for_fork, dismissed_finalizers;
static _Thread_local struct fork_locks {
    bool any, streams, heap;
} fork_locks;

/* glibc's lock on its list of streams, which is recursive. */
void lock_streams(void) __asm__("_IO_list_lock");
void unlock_streams(void) __asm__("_IO_list_unlock");
void reset_streams_lock(void) __asm__("_IO_list_resetlock");

/* As in glibc, a lone thread may fork in a handler that has interrupted malloc; and the list of
 * streams is locked before the heap, since its holder may be waiting for a thread that allocates.
 */
static void before_fork(void)
{
    bool alone = __libc_single_threaded;
    fork_locks = (struct fork_locks){ 0 };
    if (alone && locks_held) {
        process_before_bare_fork();
        return;
    }
    if (!alone)
        lock_streams();
    attachments_lock();
    writer_before_fork();
    bool heap = !alone || os_tasks_are_running();
    if (heap)
        heap_before_fork();
    fork_locks = (struct fork_locks){ true, !alone, heap };
}

static void after_fork_in_parent(void)
{
    struct fork_locks held = fork_locks;
    if (!held.any) {
        process_after_bare_fork(false);
        return;
    }
    if (held.heap)
        heap_after_fork_in_parent();
    writer_after_fork();
    attachments_unlock();
    if (held.streams)
        unlock_streams();
}

/* The last of the start, in the constructor and in a forked child. */
static void adopt(void)
{
    signals_start(own_pid);
    journal_start();
    pace_start();
    activity_adopt();
    inspection_start_clock();
}

static void adopt_child(bool locked)
{
    heap_after_fork_in_child(locked);
    after_fork_run_all();
    if (!own_pid)
        return;
    own_pid = os_syscall(SYS_getpid);
    if (activity_is_silenced())
        return;
    reporter_announce_fork();
    adopt();
}

static void after_fork_in_child(void)
{
    if (fork_locks.streams)
        reset_streams_lock();
    adopt_child(fork_locks.heap);
    /* Some were made anew rather than released. */
    if (fork_locks.any)
        locks_held = 0;
}

void process_prepare_once(void)
{
    int (*register_atfork)(void (*)(void), void (*)(void), void (*)(void), void *) =
        next_symbol("__register_atfork");
    process_prepared = true;
    native_allocator_start();
    /* A thread with no record takes the slow path of every call. */
    if (!native_allocator.serves_all) {
        heap_start();
        threads_start();
    }
    /* Registered before any other, these lock the heap after the program's handlers have run. */
    register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
}

static bool is_ours(const char *name)
{
    return symbol_first(name).module == symbols_own_module();
}

bool process_owns_malloc(void)
{
    static _Atomic int answer;
    if (!answer)
        answer = is_ours("malloc") && is_ours("realloc") && is_ours("free") ? 1 : -1;
    return answer > 0;
}

static void configure_collector(char **environment)
{
    const struct options *options = &process_options;
    enum record_mode mode = reporter_mode();
    collector_settings = (struct collector_settings){
        .mode = mode,
        .paced = options->collect || options->threshold || options->quarantine,
        .uncovered = options->collect && mode == RECORD_CHECKING,
        .spills = mode == RECORD_DRY_RUN || (mode == RECORD_RECLAIMING && !options->discard),
        .has_rules = reporter_has_rules(),
        .show_contents = options->show_contents,
        .quarantine = options->quarantine,
        .close_streams = options->close_streams && mode == RECORD_RECLAIMING,
        .threshold = options->threshold,
        .max_heap = options->max_heap,
        .recipient = &reporter,
    };
    delay_is_off = !options->gate || options->collect;
    if (options->quarantine)
        quarantine_start();
    if (options->number_blocks)
        labels_start();
    if (mode == RECORD_RECLAIMING)
        signals_catch_crashes();
    if (collector_settings.spills)
        store_start(options->spill_folder
                        ? options->spill_folder
                        : spill_folder_by_default(environment_get(environment, "TMPDIR")),
                    options->spill_room);
}

void process_start(int argc, char **argv, char **environment)
{
    int saved_errno = errno;
    process_prepare();
    reporter_start(argc, argv, environment);
    if (!glibc_learn_layout())
        activity_stand_down("this glibc keeps its threads in a way that bilge does not know");
    else if (!safepoint_start() || os_syscall(SYS_close_range, ~0U, ~0U, 0) != 0)
        activity_stand_down(
            "the kernel lacks close_range or MADV_WIPEONFORK; use Linux 5.9 or newer");
    if (!is_ours("__libc_pvalloc")) {
        activity_stand_down("libbilge.so was loaded after libc; preload it, or link it first");
    } else if (!native_allocator.serves_all) {
        symbols_override_in_libc(overridden_in_libc);
        if (process_owns_malloc())
            native_allocator_take_aliases();
    }
    streams_start();
    modules_set_scope(&process_options.scope);
    modules_note_loaded();
    thread_self();
    stop_signal_install();
    stop_signal_unblock();
    ending_start();
    configure_collector(environment);
    own_pid = os_syscall(SYS_getpid);
    descriptors_start();
    origins_start();
    adopt();
    inspection_start();
    errno = saved_errno;
}

bool process_is_vfork_child(void)
{
    if (activity_is_silenced())
        return thread_storage_shared;
    return own_pid && own_pid != os_syscall(SYS_getpid);
}

void process_before_exec(void)
{
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    if (!process_is_vfork_child())
        process_is_in_exec = collector_lock_acquire(true);
    /* An inspector's signal that arrived during exec would kill the new image. */
    stop_signal_ignore();
    os_set_signal_mask(mask);
}

void process_after_failed_exec(void)
{
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    stop_signal_install();
    if (process_is_in_exec)
        collector_lock_release();
    process_is_in_exec = false;
    os_set_signal_mask(mask);
}

void process_before_vfork(void)
{
    process_prepare();
    thread_self();
    thread_storage_shared++;
}

long process_after_vfork(long result)
{
    thread_storage_shared--;
    activity_silence_vfork_child(false);
    if (result >= 0)
        return result;
    errno = (int)-result;
    return -1;
}

void process_step_aside(void)
{
    if (!activity_is_silenced() && !process_is_vfork_child())
        background_step_aside(inspection_step_aside());
}

void process_step_back(void)
{
    if (activity_is_silenced() || process_is_vfork_child())
        return;
    background_step_back();
    inspection_step_back();
}

/* The background thread could hold one of jemalloc's locks in a program that has no other thread.
 */
void process_before_bare_fork(void)
{
    process_prepare();
    stepped_aside_for_fork =
        __libc_single_threaded && !activity_is_silenced() && !process_is_vfork_child();
    if (stepped_aside_for_fork) {
        inspection_step_aside();
        background_step_aside(true);
    }
    writer_before_fork();
}

void process_after_bare_fork(bool in_child)
{
    if (in_child) {
        adopt_child(false);
        return;
    }
    writer_after_fork();
    if (stepped_aside_for_fork)
        process_step_back();
}

/* Makes a change, once, that a collection under way has not heard of. */
static void change_between_collections(_Atomic bool *changed, void (*change)(void))
{
    if (*changed)
        return;
    process_step_aside();
    change();
    *changed = true;
    process_step_back();
}

void process_before_message_notice(void)
{
    static _Atomic bool changed;
    change_between_collections(&changed, os_tasks_never_copy_descriptors);
}

void process_before_wait(int options)
{
    static _Atomic bool changed;
    if (options & (__WALL | (int)__WCLONE))
        change_between_collections(&changed, snapshot_forbid);
}

void process_before_file_lock(int descriptor)
{
    struct stat status = { 0 };
    if (os_syscall(SYS_fstat, descriptor, &status) != 0 ||
        roots_locked_files & roots_file_bit(status.st_ino))
        return;
    /* A snapshot that is under way may have the file mapped. */
    process_step_aside();
    roots_locked_files |= roots_file_bit(status.st_ino);
    process_step_back();
}

/* A snapshot would keep the old root. */
void process_before_new_root(void)
{
    process_step_aside();
    if (!activity_is_silenced() && !process_is_vfork_child())
        procfs_hold();
}

void process_after_new_root(void)
{
    if (!activity_is_silenced() && !process_is_vfork_child())
        procfs_let_go_if_mounted();
    process_step_back();
}

void process_before_thread_change(void)
{
    /* Under a filter, starting it again could be fatal. */
    if (activity_allows_caller() && !os_call_is_refused(SYS_clone) &&
        !os_call_is_refused(SYS_clone3))
        dismissed_finalizers = finalizers_dismiss();
    process_step_aside();
}

void process_after_thread_change(void)
{
    process_step_back();
    if (dismissed_finalizers)
        finalizers_recall();
    dismissed_finalizers = false;
}

void *process_place_mapping(void *address, size_t size, int flags)
{
    if (!os_window_overlaps((uintptr_t)address, size))
        return address;
    if (!(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)))
        return NULL;
    heap_advice_before_change(address, size);
    if (!heap_holds((uintptr_t)address))
        roots_doubt_forever("the program has mapped memory in the range that bilge keeps for "
                            "itself, from 0x1b0000000000 to 0x1f0000000000");
    return address;
}
