/* Two tasks share the work. The checker drives the cycle, so it shares the program's descriptors.
 * The door, which must not, hands it one request at a time.
 *
 * Both stay once an inspector has come, so that the program is signalled once and not each time. */
#include "delivery/inspection.h"

#include "base/lock.h"
#include "delivery/inspection_server.h"
#include "delivery/reporter.h"
#include "leak/study.h"
#include "os/futex.h"
#include "os/procfs.h"
#include "os/signals.h"
#include "process/ending.h"
#include "process/identity.h"
#include "process/process.h"
#include "world/glibc.h"
#include "world/stop_signal.h"

#include <sys/prctl.h>

_Static_assert((int)INSPECTION_SIGNAL == STOP_SIGNAL, "one handler takes both");

enum stage { STAGE_IDLE, STAGE_ASKED, STAGE_ANSWERED };

static struct os_task checker, door;
static long first_user;

static struct control {
    struct lock starting; /* held with signals blocked; no lock is taken under it */
    uintptr_t storage;    /* the checker's TLS */
    _Atomic uint32_t aside;
    _Atomic uint32_t calls; /* changes to wake the checker */
    _Atomic bool knocked, checking, has_reported;
    _Atomic bool leaving; /* from when the tasks are told to until they are started again */
    uint64_t next_check;

    _Atomic uint32_t
        stage; /* the rest is the checker's while this is STAGE_ASKED, else the door's */
    struct inspection_request request;
    struct arena arena;
    struct bytes reply;
    enum inspection_status status;
} control;

static void call_checker(void)
{
    control.calls++;
    os_futex_wake(&control.calls, 1);
}

static const struct study *study_for(struct study_request request, struct roots *roots,
                                     struct census *census, struct arena *arena)
{
    request.holds_program = os_syscall(SYS_getpid) == process_identity.pid;
    return study_live_heap(&request, roots, census, arena);
}

static const struct study *study_plainly(const struct ending *ending, struct roots *roots,
                                         struct census *census, struct arena *arena)
{
    (void)ending;
    return study_for((struct study_request){ 0 }, roots, census, arena);
}

static const struct study *study_as_asked(const struct ending *ending, struct roots *roots,
                                          struct census *census, struct arena *arena)
{
    (void)ending;
    return study_for(
        (struct study_request){ .why = control.request.why, .cycles = control.request.cycles },
        roots, census, arena);
}

static bool add_to_reply(void *unused, const void *bytes, size_t size)
{
    (void)unused;
    vector_append(&control.reply, bytes, size);
    return true;
}

static void add_path(const char *path)
{
    if (path[0] != '/') {
        add_to_reply(NULL, process_identity.lsan_text.bytes,
                     strlen(process_identity.lsan_text.bytes));
        add_to_reply(NULL, "/", 1);
    }
    add_to_reply(NULL, path, strlen(path) + 1);
}

static void begin_reply(void *unused)
{
    struct inspection_reply header = { .status = control.status };
    control.reply = (struct bytes){ .arena = &control.arena };
    add_to_reply(unused, &header, sizeof header);
    for (size_t i = 0; i < process_options.suppressions.count; i++)
        add_path(process_options.suppressions.items[i]);
    if (process_identity.lsan.suppressions)
        add_path(process_identity.lsan.suppressions);
    header.paths_size = (uint32_t)(control.reply.count - sizeof header);
    memcpy(control.reply.items, &header, sizeof header);
}

static bool deliver_to_inspector(const struct delivery *delivery)
{
    control.status = INSPECTION_DONE;
    begin_reply(NULL);
    control.status = INSPECTION_NO_MEMORY;
    reporter_write_record((struct record_sink){ add_to_reply, NULL, false }, delivery);
    control.status = INSPECTION_DONE;
    return true;
}

/* A failure must not replace the last good report. The next one tells of it. */
static bool deliver_if_checked(const struct delivery *delivery)
{
    bool checked = false;
    for (size_t i = 0; i < delivery->part_count; i++)
        checked |= delivery->parts[i].type == RECORD_TOTALS;
    if (checked)
        control.has_reported = true;
    return checked && reporter_send(delivery);
}

static void check(const struct ending *ending)
{
    control.checking = true;
    if (!control.leaving) {
        ending_note_foreign_malloc();
        cycle_report(ending);
    }
    control.checking = false;
}

static void answer(void)
{
    bool collects = control.request.order == INSPECTION_COLLECT_AND_REPORT;
    control.status = INSPECTION_INTERRUPTED;
    if (collects && collector_settings.mode == RECORD_CHECKING) {
        control.status = INSPECTION_NOT_COLLECTING;
    } else {
        if (collects)
            cycle_collect((struct order){ .trigger = RECORD_BY_REQUEST });
        check(&(struct ending){ .kind = RECORD_RUNNING,
                                .study = control.request.profile ? study_as_asked : NULL,
                                .deliver = deliver_to_inspector });
    }
    if (control.status != INSPECTION_DONE)
        arena_try(begin_reply, NULL);
    control.stage = STAGE_ANSWERED;
    os_futex_wake(&control.stage, 1);
}

static bool should_leave(void)
{
    return control.leaving;
}

static const struct bytes *hand_over(const struct inspection_request *request)
{
    control.request = *request;
    control.stage = STAGE_ASKED;
    call_checker();
    while (control.stage == STAGE_ASKED && !control.leaving)
        os_futex_wait(&control.stage, STAGE_ASKED, os_now() + 100 * OS_MILLISECOND);
    return control.stage == STAGE_ANSWERED ? &control.reply : NULL;
}

static void release_reply(void)
{
    arena_release(&control.arena);
    control.reply = (struct bytes){ 0 };
    control.stage = STAGE_IDLE;
}

static void keep_door(void *unused)
{
    (void)unused;
    door_run(&(struct door_keeper){ hand_over, release_reply, should_leave,
                                    .for_root_alone = os_syscall(SYS_getuid) != first_user });
}

/* Its last thread has left by a raw system call. The main thread stays listed after its end. */
static bool program_has_gone(void)
{
    char target[2];
    long threads = procfs_thread_count();
    return threads > 0 && threads <= 2 + (door.tid != 0) &&
           procfs_read_link("self/exe", target, sizeof target) == -ENOENT;
}

static void dismiss_tasks(void)
{
    control.leaving = true;
    call_checker();
    os_futex_wake(&control.stage, 1);
    door_rouse(door.tid);
}

static void keep_checking(void *unused)
{
    (void)unused;
    os_syscall(SYS_prctl, PR_SET_NAME, "bilge");
    thread_disown();
    for (uint32_t calls; calls = control.calls, !control.leaving;) {
        if (atomic_exchange(&control.knocked, false) && !door.tid)
            os_task_start(&door, keep_door, NULL, control.storage);
        uint64_t soon = os_now() + OS_SECOND;
        if (control.stage == STAGE_ASKED) {
            answer();
        } else if (control.next_check <= os_now() && !cycle_has_stood_down()) {
            check(&(struct ending){
                .kind = RECORD_RUNNING, .study = study_plainly, .deliver = deliver_if_checked });
            control.next_check = os_now() + process_options.every;
        } else if (cycle_has_stood_down() && control.next_check != OS_FOREVER) {
            control.next_check = OS_FOREVER;
        } else if (program_has_gone()) {
            dismiss_tasks();
        } else {
            os_futex_wait(&control.calls, calls,
                          control.next_check < soon ? control.next_check : soon);
        }
    }
    door_rouse(door.tid);
    os_task_wait(&door, OS_FOREVER);
    release_reply();
}

static void start_checker(void)
{
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    lock_acquire(&control.starting);
    if (!control.storage)
        control.storage = glibc_imitate_thread();
    if (control.storage && !control.aside && !process_identity.stood_down &&
        (!control.leaving || os_task_wait(&checker, os_now() + OS_SECOND)) && !checker.tid) {
        control.leaving = false;
        os_task_start(&checker, keep_checking, NULL, control.storage);
    }
    lock_release(&control.starting);
    os_set_signal_mask(mask);
}

/* In the stop signal's handler. */
static void on_knock(void)
{
    if (!safepoint.adopted || process_is_vfork_child())
        return;
    control.knocked = true;
    start_checker();
    call_checker();
}

static void start_clock(void)
{
    control.next_check = process_options.every ? os_now() + process_options.every : OS_FOREVER;
    if (process_options.every && !cycle_has_stood_down())
        start_checker();
}

void control_start(void)
{
    first_user = os_syscall(SYS_getuid);
    start_clock();
    stop_signal_on_value(INSPECTION_MAGIC, on_knock);
}

void control_after_fork(void)
{
    control = (struct control){ 0 };
    start_clock();
}

bool control_step_aside(void)
{
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    lock_acquire(&control.starting);
    control.aside++;
    if (checker.tid)
        dismiss_tasks();
    lock_release(&control.starting);
    os_set_signal_mask(mask);
    return control.checking;
}

void control_step_back(void)
{
    if (--control.aside == 0 && (control.next_check != OS_FOREVER || control.knocked))
        start_checker();
}

void control_complete_ending(struct ending *ending)
{
    /* A launcher would have to keep the live heap of every worker that has ever ended. */
    bool writes_own =
        !process_options.launcher || process_identity.pid == process_options.command_pid;
    if (control.has_reported && writes_own)
        ending->study = study_plainly;
}
