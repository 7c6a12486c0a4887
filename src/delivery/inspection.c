/* Two tasks share the work. The checker drives the check, so it shares the program's descriptors.
 * The server, which must not, hands it one request at a time.
 *
 * Both stay once an inspector has come, so that the program is signalled once and not each time. */
#include "delivery/inspection.h"

#include "base/after_fork.h"
#include "base/lock.h"
#include "collect/collection.h"
#include "delivery/inspection_server.h"
#include "delivery/reporter.h"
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

static struct os_task checker, server;
static long first_user;

static struct inspection {
    struct lock starting; /* held with signals blocked; no lock is taken under it */
    uintptr_t storage;    /* the checker's TLS */
    _Atomic uint32_t aside;
    _Atomic uint32_t calls; /* changes to wake the checker */
    _Atomic bool requested, checking, has_reported;
    _Atomic bool leaving; /* from when the tasks are told to until they are started again */
    uint64_t next_check;

    _Atomic uint32_t
        stage; /* the rest is the checker's while this is STAGE_ASKED, else the server's */
    struct inspection_request request;
    struct arena arena;
    struct bytes reply;
    enum inspection_status status;
} inspection;

static void call_checker(void)
{
    inspection.calls++;
    os_futex_wake(&inspection.calls, 1);
}

static const struct profile_request plain_profile;

static bool add_to_reply(void *unused, const void *bytes, size_t size)
{
    (void)unused;
    vector_append(&inspection.reply, bytes, size);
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
    struct inspection_reply header = { .status = inspection.status };
    inspection.reply = (struct bytes){ .arena = &inspection.arena };
    add_to_reply(unused, &header, sizeof header);
    for (size_t i = 0; i < process_options.suppressions.count; i++)
        add_path(process_options.suppressions.items[i]);
    if (process_identity.lsan.suppressions)
        add_path(process_identity.lsan.suppressions);
    header.paths_size = (uint32_t)(inspection.reply.count - sizeof header);
    memcpy(inspection.reply.items, &header, sizeof header);
}

static bool deliver_to_inspector(const struct delivery *delivery)
{
    inspection.status = INSPECTION_DONE;
    begin_reply(NULL);
    inspection.status = INSPECTION_NO_MEMORY;
    reporter_write_record((struct record_sink){ .write = add_to_reply }, delivery);
    inspection.status = INSPECTION_DONE;
    return true;
}

/* A failure must not replace the last good report. The next one tells of it. */
static bool deliver_if_checked(const struct delivery *delivery)
{
    bool checked = false;
    for (size_t i = 0; i < delivery->part_count; i++)
        checked |= delivery->parts[i].type == RECORD_TOTALS;
    if (checked)
        inspection.has_reported = true;
    return checked && reporter_send(delivery);
}

static void check(const struct profile_request *profile, bool (*deliver)(const struct delivery *))
{
    inspection.checking = true;
    if (!inspection.leaving) {
        ending_note_foreign_malloc();
        check_process(&(struct check_request){ RECORD_RUNNING, .profile = profile,
                                               .recipient = &(struct recipient){ deliver, NULL } });
    }
    inspection.checking = false;
}

static void answer(void)
{
    bool collects = inspection.request.order == INSPECTION_COLLECT_AND_REPORT;
    inspection.status = INSPECTION_INTERRUPTED;
    if (collects && collector_settings.mode == RECORD_CHECKING) {
        inspection.status = INSPECTION_NOT_COLLECTING;
    } else {
        if (collects)
            collect((struct collection_request){ .trigger = RECORD_BY_REQUEST });
        struct profile_request asked = { .why = inspection.request.why,
                                         .cycles = inspection.request.cycles };
        check(inspection.request.profile ? &asked : NULL, deliver_to_inspector);
    }
    if (inspection.status != INSPECTION_DONE)
        arena_try(begin_reply, NULL);
    inspection.stage = STAGE_ANSWERED;
    os_futex_wake(&inspection.stage, 1);
}

static bool should_leave(void)
{
    return inspection.leaving;
}

static const struct bytes *hand_over(const struct inspection_request *request)
{
    inspection.request = *request;
    inspection.stage = STAGE_ASKED;
    call_checker();
    while (inspection.stage == STAGE_ASKED && !inspection.leaving)
        os_futex_wait(&inspection.stage, STAGE_ASKED, os_now() + 100 * OS_MILLISECOND);
    return inspection.stage == STAGE_ANSWERED ? &inspection.reply : NULL;
}

static void release_reply(void)
{
    arena_release(&inspection.arena);
    inspection.reply = (struct bytes){ 0 };
    inspection.stage = STAGE_IDLE;
}

static void run_server(void *unused)
{
    (void)unused;
    inspection_server_run(
        &(struct inspection_handler){ hand_over, release_reply, should_leave,
                                      .for_root_alone = os_syscall(SYS_getuid) != first_user });
}

/* Its last thread has left by a raw system call. The main thread stays listed after its end. */
static bool program_has_gone(void)
{
    char target[2];
    long threads = procfs_thread_count();
    return threads > 0 && threads <= 2 + (server.tid != 0) &&
           procfs_read_link("self/exe", target, sizeof target) == -ENOENT;
}

static void dismiss_tasks(void)
{
    inspection.leaving = true;
    call_checker();
    os_futex_wake(&inspection.stage, 1);
    inspection_server_wake(server.tid);
}

static void keep_checking(void *unused)
{
    (void)unused;
    os_syscall(SYS_prctl, PR_SET_NAME, "bilge");
    thread_disown();
    for (uint32_t calls; calls = inspection.calls, !inspection.leaving;) {
        if (atomic_exchange(&inspection.requested, false) && !server.tid)
            os_task_start(&server, run_server, NULL, inspection.storage);
        uint64_t soon = os_now() + OS_SECOND;
        if (inspection.stage == STAGE_ASKED) {
            answer();
        } else if (inspection.next_check <= os_now() && !activity_has_stood_down()) {
            check(&plain_profile, deliver_if_checked);
            inspection.next_check = os_now() + process_options.every;
        } else if (activity_has_stood_down() && inspection.next_check != OS_FOREVER) {
            inspection.next_check = OS_FOREVER;
        } else if (program_has_gone()) {
            dismiss_tasks();
        } else {
            os_futex_wait(&inspection.calls, calls,
                          inspection.next_check < soon ? inspection.next_check : soon);
        }
    }
    inspection_server_wake(server.tid);
    os_task_wait(&server, OS_FOREVER);
    release_reply();
}

static void start_checker(void)
{
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    lock_acquire(&inspection.starting);
    if (!inspection.storage)
        inspection.storage = glibc_imitate_thread();
    if (inspection.storage && !inspection.aside && !activity_is_silenced() &&
        (!inspection.leaving || os_task_wait(&checker, os_now() + OS_SECOND)) && !checker.tid) {
        inspection.leaving = false;
        os_task_start(&checker, keep_checking, NULL, inspection.storage);
    }
    lock_release(&inspection.starting);
    os_set_signal_mask(mask);
}

/* In the stop signal's handler. */
static void on_request(void)
{
    if (!activity_is_adopted() || process_is_vfork_child())
        return;
    inspection.requested = true;
    start_checker();
    call_checker();
}

void inspection_start_clock(void)
{
    inspection.next_check = process_options.every ? os_now() + process_options.every : OS_FOREVER;
    if (process_options.every && !activity_has_stood_down())
        start_checker();
}

void inspection_start(void)
{
    first_user = os_syscall(SYS_getuid);
    stop_signal_on_value(INSPECTION_MAGIC, on_request);
}

AFTER_FORK(forget_inspectors)
{
    inspection = (struct inspection){ 0 };
}

bool inspection_step_aside(void)
{
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    lock_acquire(&inspection.starting);
    inspection.aside++;
    if (checker.tid)
        dismiss_tasks();
    lock_release(&inspection.starting);
    os_set_signal_mask(mask);
    return inspection.checking;
}

void inspection_step_back(void)
{
    if (--inspection.aside == 0 && (inspection.next_check != OS_FOREVER || inspection.requested))
        start_checker();
}

const struct profile_request *inspection_final_profile(void)
{
    /* A launcher would have to keep the live heap of every worker that has ever ended. */
    bool writes_own =
        !process_options.launcher || process_identity.pid == process_options.command_pid;
    return inspection.has_reported && writes_own ? &plain_profile : NULL;
}
