#include "process/ending.h"

#include "backtrace/backtrace.h"
#include "backtrace/readable.h"
#include "base/after_fork.h"
#include "collect/check.h"
#include "collect/journal.h"
#include "delivery/inspection.h"
#include "delivery/reporter.h"
#include "heap/chunks.h"
#include "malloc/native.h"
#include "options/options.h"
#include "os/clock.h"
#include "os/cpu.h"
#include "os/procfs.h"
#include "os/signals.h"
#include "os/symbols.h"
#include "process/process.h"
#include "process/runtimes.h"
#include "world/glibc.h"
#include "world/guests.h"

#include <stdlib.h>
#include <string.h>

uintptr_t ending_main_frame;

static int quick_exit_status;
static _Thread_local uintptr_t quick_exit_roots;

/* The signal that would have ended all threads at once. No later ending may overtake it. */
static _Atomic uint32_t dying_of;

static void yield_to_signal(void)
{
    if (dying_of && !process_is_vfork_child())
        os_die_of((int)dying_of);
}

static bool should_check(void)
{
    return process_options.detect_leaks && activity_is_adopted() && !process_is_vfork_child();
}

void ending_note_foreign_malloc(void)
{
    native_allocator_notice_use();
    if (!process_owns_malloc() && depot_id_limit() == STACK_UNKNOWN + 1)
        activity_stand_down("it has a malloc of its own; build it with the system's allocator");
}

static void check(struct check_request *request)
{
    if (!should_check())
        return;
    ending_note_foreign_malloc();
    request->profile = inspection_final_profile();
    request->memcheck = runtimes_memcheck_request();
    check_process(request);
    yield_to_signal();
}

/* The calls that a failing exit never returns to may have meant to free what they allocated. */
static __attribute__((noinline)) stack_id capture_exit_stack(uint32_t status)
{
    if (status == 0 || !should_check() || !current_thread)
        return STACK_UNKNOWN;
    ending_note_foreign_malloc(); /* which goes by the depot's being empty */
    return backtrace_capture(&current_thread->memo, CALL_FRAME(), RECORD_FREE);
}

/* Below the caller of `function` lie only the frames of libc's exit code, with whatever they did
 * not overwrite. The one frame that matters there has pushed the caller's registers first, just
 * below its return address into `function`. */
static const uintptr_t *find_return_into(const char *function, const uintptr_t *from)
{
    enum { REACH = 1024 };
    struct span readable = { 0 };
    struct symbol symbol = symbol_next(function);
    uintptr_t start = symbol.module->l_addr + symbol.entry->st_value;
    for (const uintptr_t *slot = from; slot < from + REACH; slot++) {
        if ((uintptr_t)slot - readable.start >= readable.size &&
            !(readable = readable_around((uintptr_t)slot)).size)
            break;
        if (*slot > start && *slot <= start + symbol.entry->st_size)
            return slot;
    }
    return NULL;
}

bool ending_has_begun(void)
{
    return find_return_into("exit", __builtin_frame_address(0));
}

static void check_after_handlers(const char *function, int status, const uintptr_t *frame)
{
    struct parking parking = { 0 };
    struct check_request request = { RECORD_EXITED, .status = (uint32_t)status & 0xff };
    const uintptr_t *slot = find_return_into(function, frame);
    if (slot) {
        /* After main has returned, exit is called from where main was. */
        bool returned = (uintptr_t)(slot + 2) == ending_main_frame;
        parking.stack_pointer =
            returned ? ending_main_frame : (uintptr_t)slot - OS_CALLEE_SAVED_BYTES;
        if (strcmp(function, "quick_exit") == 0 && quick_exit_roots)
            parking.stack_pointer = quick_exit_roots;
        request.kind = returned ? RECORD_RETURNED : RECORD_EXITED;
        request.parking = &parking;
    }
    if (request.kind == RECORD_EXITED)
        request.exit_stack = capture_exit_stack(request.status);
    if (strcmp(function, "exit") == 0 && should_check())
        runtimes_release();
    check(&request);
}

static void after_exit_handlers(int status, void *unused)
{
    (void)unused;
    check_after_handlers("exit", status, __builtin_frame_address(0));
    /* glibc lets a handler call exit again, and goes on to flush the streams. */
    int replaced = should_check() ? reporter_exit_status() : -1;
    if (replaced >= 0)
        exit(replaced);
}

static _Noreturn void exit_group(int status)
{
    int replaced = should_check() ? reporter_exit_status() : -1;
    yield_to_signal();
    for (;;)
        os_syscall6(SYS_exit_group, replaced >= 0 ? replaced : status, 0, 0, 0, 0, 0);
}

static void after_quick_exit_handlers(void *unused)
{
    (void)unused;
    check_after_handlers("quick_exit", quick_exit_status, __builtin_frame_address(0));
    exit_group(quick_exit_status);
}

/* Handlers run in reverse, and the one that runs the destructors is registered after this. */
void ending_start(void)
{
    int (*at_quick_exit_of)(void (*)(void *), void *) = next_symbol("__cxa_at_quick_exit");
    on_exit(after_exit_handlers, NULL);
    at_quick_exit_of(after_quick_exit_handlers, NULL);
}

void ending_note_quick_exit(uintptr_t callers_roots, int status)
{
    quick_exit_roots = callers_roots;
    quick_exit_status = status;
}

static long check_and_end(void *argument)
{
    struct check_request *request = argument;
    check(request);
    if (request->kind == RECORD_SIGNALLED)
        os_die_of((int)request->status);
    exit_group((int)request->status);
}

/* No other thread may run between the check and the end, so the caller never unparks. */
static void end_at_once(struct check_request request, struct parking parking)
{
    request.parking = &parking;
    request.keeps_world_stopped = true;
    if (!should_check())
        check_and_end(&request);
    os_set_signal_mask(OS_ALL_SIGNALS);
    safepoint_run_parked(&parking, check_and_end, &request);
}

void ending_exit_from(uintptr_t callers_roots, int status)
{
    struct check_request request = { RECORD_EXITED, .status = (uint32_t)status & 0xff };
    request.exit_stack = capture_exit_stack(request.status);
    guest_leave(guest_self());
    end_at_once(request, (struct parking){ .stack_pointer = callers_roots });
    __builtin_unreachable();
}

void ending_exit_thread(uintptr_t callers_roots, int status)
{
    if (!should_check())
        return;
    /* The kernel takes the status of the last thread to end, which must not be one of bilge's. */
    process_step_aside();
    if (procfs_thread_count() == 1)
        ending_exit_from(callers_roots, status);
    process_step_back();
    /* An ended main thread still seems to exist, so each stop would wait for it. */
    if (current_thread && current_thread->pointer == glibc_layout.main_thread)
        thread_give_back(current_thread);
}

void ending_by_signal(int number, const ucontext_t *frame)
{
    /* The first process of a PID namespace dies of no such signal. */
    if (os_syscall(SYS_getpid) == 1)
        return;
    uint32_t none = 0;
    if (should_check())
        atomic_compare_exchange_strong(&dying_of, &none, (uint32_t)number);
    end_at_once((struct check_request){ RECORD_SIGNALLED, .status = (uint32_t)number },
                (struct parking){ .frame = frame });
}

void ending_await_signal(void)
{
    /* A thread in sigwait may have taken it instead. */
    if (should_check())
        safepoint_wait(&dying_of, 0, os_now() + 100 * OS_MILLISECOND);
    if (dying_of && should_check())
        safepoint_wait(&dying_of, dying_of, OS_FOREVER);
}

AFTER_FORK(forget_signal)
{
    dying_of = 0;
}

void ending_if_dropped(struct range range, const ucontext_t *frame)
{
    if (!heap_holds(range.start) || !chunks_are(range, CHUNK_DROPPED))
        return;
    os_set_signal_mask(OS_ALL_SIGNALS);
    journal_remark(RECORD_TOUCHED_DROPPED, NULL);
    if (frame)
        ending_by_signal(SIGSEGV, frame);
    else
        check(&(struct check_request){ RECORD_SIGNALLED, .status = SIGSEGV });
    os_die_of(SIGSEGV);
}

bool ending_may_be_bilges_doing(void)
{
    return journal.totals.reclaimed.bytes > journal.totals.spilled.bytes;
}

void ending_abort(void)
{
    check(&(struct check_request){ RECORD_SIGNALLED, .status = SIGABRT });
    abort();
}
