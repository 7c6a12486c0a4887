#include "world/call_number.h"

#include "backtrace/walk.h"
#include "base/scan.h"
#include "os/clock.h"
#include "os/procfs.h"
#include "os/symbols.h"
#include "world/glibc.h"
#include "world/thread.h"

#include <dlfcn.h>
#include <fcntl.h>

_Thread_local struct os_interrupted_call latest_raw_call;

/* The functions of libc whose calls fail with EINTR even under SA_RESTART. */
static const struct {
    char name[20];
    int number;
} functions[] = {
#define SAME(name)                                                                                 \
    {                                                                                              \
#name, SYS_##name                                                                          \
    }
    /* clang-format off */
    SAME(read), { "__read_nocancel", SYS_read }, SAME(readv), SAME(preadv2),
    SAME(write), { "__write_nocancel", SYS_write }, SAME(writev), SAME(pwritev2),
    SAME(accept), SAME(accept4), SAME(connect), SAME(sendfile), SAME(splice),
    { "recv", SYS_recvfrom }, SAME(recvfrom), SAME(recvmsg), SAME(recvmmsg),
    { "send", SYS_sendto }, SAME(sendto), SAME(sendmsg), SAME(sendmmsg),
    { "select", SYS_pselect6 }, { "pselect", SYS_pselect6 }, SAME(poll), SAME(ppoll),
    SAME(epoll_wait), SAME(epoll_pwait), SAME(epoll_pwait2), SAME(clock_nanosleep), SAME(pause),
    { "sigsuspend", SYS_rt_sigsuspend }, { "sigtimedwait", SYS_rt_sigtimedwait },
    SAME(semtimedop), SAME(msgrcv), SAME(msgsnd),
/* clang-format on */
#undef SAME
};

static bool is_in(const struct link_map *libc, const char *name, uintptr_t return_address)
{
    struct symbol symbol = symbol_in(libc, name);
    return symbol.module &&
           return_address - 1 - (libc->l_addr + symbol.entry->st_value) < symbol.entry->st_size;
}

/* Between such a function and the instruction lie at most the helpers for cancellation. */
static long number_in_libc(const struct link_map *libc, const ucontext_t *frame)
{
    enum { MOST_HELPERS = 3 };
    struct os_position position = os_position_of(frame);
    struct span readable = { 0 };
    position.pc--; /* the call may be its function's last instruction */
    for (int depth = 0; depth <= MOST_HELPERS; depth++) {
        for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
            if (is_in(libc, functions[i].name, position.pc))
                return functions[i].number;
        if (walk_outward(&position, &readable) != WALK_TO_CALLER)
            break;
    }
    return -1;
}

static bool have_same_arguments(const struct os_interrupted_call *one,
                                const struct os_interrupted_call *other)
{
    return memcmp(one->arguments, other->arguments, sizeof one->arguments) == 0;
}

long call_number_find(const ucontext_t *frame, const struct os_interrupted_call *call)
{
    struct os_position position = os_position_of(frame);
    const struct sleep *seen = current_thread ? &current_thread->last_sleep : NULL;
    if (seen && seen->pc == position.pc - 1 && seen->sp == position.sp &&
        have_same_arguments(&seen->call, call))
        return seen->call.number;
    const struct link_map *libc = glibc_layout.libc;
    if (!libc)
        return -1;
    if (is_in(libc, "syscall", position.pc - 1))
        return have_same_arguments(&latest_raw_call, call) ? latest_raw_call.number : -1;
    struct dl_find_object found;
    bool in_libc = _dl_find_object((void *)position.pc, &found) == 0 && found.dlfo_link_map == libc;
    return in_libc ? number_in_libc(libc, frame) : os_constant_call_number(frame);
}

static bool is_asleep_unparked(const struct thread *thread)
{
    uint32_t tid = thread->tid;
    if (!tid || thread->parked)
        return false;
    uint64_t run_time = os_thread_run_time(tid);
    return run_time && run_time == os_thread_run_time(tid);
}

static uint64_t next_hexadecimal(const char **text)
{
    const char *digits = strstr(*text, " 0x");
    *text = digits ? digits + strlen(" 0x") : "";
    return scan_number(text, 16);
}

/* NUMBER, six arguments, the stack pointer and the instruction pointer; or else a word. */
static void ask_kernel(void *first)
{
    os_task_close_descriptors(-1);
    for (struct thread *thread = first; thread && os_task_owns_descriptors();
         thread = thread->next) {
        char line[192] = "";
        const char *at = line;
        if (!is_asleep_unparked(thread))
            continue;
        long file =
            procfs_open(numbered_path("self/task/", thread->tid, "/syscall").text, O_RDONLY);
        os_syscall(SYS_read, file, line, sizeof line - 1);
        os_syscall(SYS_close, file);
        struct sleep sleep = { .call.number = (long)scan_number(&at, 10) };
        if (at == line || sleep.call.number == SYS_restart_syscall)
            continue;
        for (size_t i = 0; i < 6; i++)
            sleep.call.arguments[i] = (long)next_hexadecimal(&at);
        sleep.sp = next_hexadecimal(&at);
        sleep.pc = next_hexadecimal(&at);
        thread->last_sleep = sleep;
    }
}

void call_numbers_note_sleepers(struct os_task *worker)
{
    struct thread *first = threads_first();
    while (first && !is_asleep_unparked(first))
        first = first->next;
    if (first)
        os_task_run_empty_handed(worker, ask_kernel, first);
}
