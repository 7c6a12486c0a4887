/* Waits must last their time, and transfers be whole, while another thread keeps collections going.
 */
#include "scenario.h"

#include <aio.h>
#include <execinfo.h>
#include <linux/futex.h>
#include <poll.h>
#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <threads.h>

enum { WAIT_MS = 30, TICK_MS = 11, LARGE = 4 << 20 };

static const struct timespec span = { 0, WAIT_MS * 1000000L };
static int ends[2];

static void repeat(int (*step)(void), long least_ms)
{
    pthread_t waster = waste_in_background();
    do {
        long begin = now_ms();
        CHECK(step());
        CHECK(now_ms() - begin >= least_ms);
    } while (churning);
    join(waster);
}

#define WAIT(name, condition)                                                                      \
    static int wait_in_##name(void)                                                                \
    {                                                                                              \
        return (condition);                                                                        \
    }                                                                                              \
    SCENARIO(name)                                                                                 \
    {                                                                                              \
        struct timeval timeout = { 0, WAIT_MS * 1000L };                                           \
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&                                    \
              setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);        \
        repeat(wait_in_##name, WAIT_MS - TICK_MS);                                                 \
    }

#define FAILS(call, error) ((call) == -1 && errno == (error))

static struct timespec *deadline(void)
{
    static struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_nsec += span.tv_nsec;
    time.tv_sec += time.tv_nsec / 1000000000;
    time.tv_nsec %= 1000000000;
    return &time;
}

static sigset_t *everything(void)
{
    static sigset_t set;
    return memset(&set, 0xff, sizeof set);
}

static int poller(void)
{
    static int descriptor;
    return descriptor ? descriptor : (descriptor = epoll_create1(0));
}

static FILE *stream(void)
{
    static FILE *opened;
    opened = opened ? opened : fdopen(ends[0], "r");
    clearerr(opened);
    return opened;
}

static const struct aiocb *const *pending_request(void)
{
    static char byte;
    static struct aiocb request = { .aio_buf = &byte, .aio_nbytes = 1 };
    static const struct aiocb *const list[] = { &request };
    if (!request.aio_fildes) {
        request.aio_fildes = ends[1];
        CHECK(aio_read(&request) == 0);
    }
    return list;
}

static pthread_mutex_t *held_mutex(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    (void)pthread_mutex_trylock(&mutex);
    return &mutex;
}

/* As a runtime of another language makes it. */
static long inline_call(long number, long a, long b, long c)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
}

/* One instruction for every call, so that nothing in the code tells which it is. */
long any_call(long a, long b, long c, long d, long e, long number);
__asm__(".text\nany_call: mov %rcx, %r10; mov %r9, %rax; xor %r9d, %r9d; syscall; ret");

/* Past the interposer, as from a library that was opened with RTLD_DEEPBIND. */
#define UNWRAPPED(name) ((__typeof__(&(name)))dlsym(dlopen("libc.so.6", RTLD_NOW), #name))

static uint32_t word;
static char line[8];

WAIT(raw_futex, FAILS(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &span), ETIMEDOUT))
WAIT(raw_nanosleep, syscall(SYS_nanosleep, &span, NULL) == 0)
WAIT(raw_poll, syscall(SYS_poll, NULL, 0, WAIT_MS) == 0)
WAIT(raw_select, syscall(SYS_select, 0, NULL, NULL, NULL, &(struct timeval){ 0, 30000 }) == 0)
WAIT(raw_epoll, syscall(SYS_epoll_wait, poller(), &(struct epoll_event){ 0 }, 1, WAIT_MS) == 0)
WAIT(raw_read, FAILS(syscall(SYS_read, ends[0], line, 1), EAGAIN))
WAIT(inline_nanosleep, inline_call(SYS_nanosleep, (long)&span, 0, 0) == 0)
WAIT(inline_poll, inline_call(SYS_poll, 0, 0, WAIT_MS) == 0)
WAIT(inline_read, inline_call(SYS_read, ends[0], (long)line, 1) == -EAGAIN)
WAIT(unwrapped_epoll, UNWRAPPED(epoll_wait)(poller(), &(struct epoll_event){ 0 }, 1, WAIT_MS) == 0)
WAIT(unwrapped_select, UNWRAPPED(select)(0, NULL, NULL, NULL, &(struct timeval){ 0, 30000 }) == 0)
WAIT(unwrapped_recv, FAILS(UNWRAPPED(recv)(ends[0], line, 1, 0), EAGAIN))
WAIT(unwrapped_sigtimedwait, FAILS(UNWRAPPED(sigtimedwait)(&(sigset_t){ 0 }, NULL, &span), EAGAIN))
WAIT(ppoll_full_mask, ppoll(NULL, 0, &span, everything()) == 0)
WAIT(pselect_full_mask, pselect(0, NULL, NULL, NULL, &span, everything()) == 0)
WAIT(epoll_full_mask,
     epoll_pwait(poller(), &(struct epoll_event){ 0 }, 1, WAIT_MS, everything()) == 0)
WAIT(sigtimedwait_full_set, FAILS(sigtimedwait(everything(), NULL, &span), EAGAIN))
WAIT(fgets_with_timeout, !fgets(line, sizeof line, stream()) && errno == EAGAIN)
WAIT(fread_with_timeout, !fread(line, 1, 1, stream()) && errno == EAGAIN)
WAIT(aio_suspend, FAILS(aio_suspend(pending_request(), 1, &span), EAGAIN))
WAIT(timed_lock, pthread_mutex_timedlock(held_mutex(), deadline()) == ETIMEDOUT)
WAIT(c11_sleep, thrd_sleep(&span, NULL) == 0)

static void *waste_and_write(void *unused)
{
    nap(WAIT_MS);
    waste();
    CHECK(write(ends[1], "", 1) == 1);
    return unused;
}

SCENARIO(call_with_a_computed_number)
{
    fd_set readable = { 0 };
    CHECK(pipe(ends) == 0);
    FD_SET(ends[0], &readable);
    pthread_t waster = start(waste_and_write);
    CHECK(any_call(ends[0] + 1, (long)&readable, 0, 0, 0, SYS_select) == 1);
    join(waster);
}

static volatile int alarms;

/* Holds any stop back, so that it lands just as the handler returns. */
static void count_alarm(int number)
{
    uint64_t stop = (uint64_t)1 << 32;
    any_call(SIG_BLOCK, (long)&stop, 0, sizeof stop, 0, SYS_rt_sigprocmask);
    for (long end = now_ms() + 2; now_ms() < end;)
        continue;
    alarms += number == SIGALRM;
}

/* The second alarm comes only if the first has failed to end the wait. */
static int read_until_alarm(void)
{
    alarms = 0;
    setitimer(ITIMER_REAL, &(struct itimerval){ { 5, 0 }, { 0, 2000 } }, NULL);
    int ended = fgetc(stream()) == EOF && errno == EINTR;
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
    return ended && alarms == 1;
}

SCENARIO(alarm_ends_a_read_of_stdio)
{
    CHECK(pipe(ends) == 0);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = count_alarm }, NULL);
    sigset_t alarm_only = { 0 };
    sigaddset(&alarm_only, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm_only, NULL);
    pthread_t waster = waste_in_background();
    sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
    do
        CHECK(read_until_alarm());
    while (churning);
    join(waster);
}

static char large[LARGE];

static void *drain(void *unused)
{
    static char sink[4096];
    while (read(ends[0], sink, sizeof sink) > 0)
        continue;
    return unused;
}

static int write_whole(void)
{
    return write(ends[1], large, LARGE) == LARGE;
}

static int write_whole_raw(void)
{
    return syscall(SYS_write, ends[1], large, LARGE) == LARGE;
}

static void transfer(int (*step)(void))
{
    CHECK(pipe(ends) == 0);
    pthread_t reader = start(drain);
    repeat(step, 0);
    close(ends[1]);
    join(reader);
}

SCENARIO(large_write)
{
    transfer(write_whole);
}

SCENARIO(large_raw_write)
{
    transfer(write_whole_raw);
}

/* Each blocks until a child, which waits for the waste to end, lets it through. */
static void block_during_waste(void (*prepare)(void), int (*blocks)(void), void (*release)(void))
{
    int ready[2];
    CHECK(pipe(ready) == 0);
    pid_t child = fork();
    if (child == 0) {
        prepare();
        CHECK(write(ready[1], "", 1) == 1);
        nap(200);
        release();
        _exit(0);
    }
    CHECK(read(ready[0], line, 1) == 1);
    pthread_t waster = waste_in_background();
    CHECK(blocks());
    join(waster);
    expect_exit(child, 0);
}

static void nothing(void)
{
}

static int lock_file(void)
{
    return fcntl(open("locked", O_RDWR | O_CREAT, 0600), F_SETLKW,
                 &(struct flock){ .l_type = F_WRLCK }) == 0;
}

static void take_lock(void)
{
    CHECK(lock_file());
}

SCENARIO(file_lock)
{
    block_during_waste(take_lock, lock_file, nothing);
}

static void make_fifo(void)
{
    unlink("fifo");
    CHECK(mkfifo("fifo", 0600) == 0);
}

static int open_fifo(void)
{
    return open("fifo", O_RDONLY) >= 0;
}

static void open_other_end(void)
{
    CHECK(open("fifo", O_WRONLY) >= 0);
}

SCENARIO(fifo_opening)
{
    block_during_waste(make_fifo, open_fifo, open_other_end);
}

static int run_shell(void)
{
    return system("sleep 0.03; exit 3") == 3 << 8;
}

SCENARIO(shell_command)
{
    repeat(run_shell, WAIT_MS - TICK_MS);
}

/* The program's own signals must still end a wait, each exactly once. */

static volatile int handled;
static pthread_t waiter;

static void count(int number)
{
    (void)number;
    handled++;
}

static void alarm_soon(void)
{
    struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1 };
    static timer_t timer;
    event._sigev_un._tid = gettid();
    CHECK(waiter || timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    waiter = pthread_self();
    CHECK(timer_settime(timer, 0, &(struct itimerspec){ span, span }, NULL) == 0);
}

static int pause_until_signal(void)
{
    int before = handled;
    return FAILS(pause(), EINTR) && handled > before;
}

static int wait_inline_until_signal(void)
{
    int before = handled;
    return inline_call(SYS_poll, 0, 0, -1) == -EINTR && handled > before;
}

SCENARIO(own_signal)
{
    signal(SIGUSR1, count);
    alarm_soon();
    repeat(pause_until_signal, 0);
}

SCENARIO(own_signal_in_inline_call)
{
    signal(SIGUSR1, count);
    alarm_soon();
    repeat(wait_inline_until_signal, 0);
}

static sigjmp_buf way_out;

static void jump_out(int number)
{
    siglongjmp(way_out, number);
}

/* Holds a block only in its own frame, below where the thread was parked. */
static void hold_during_waste(int number)
{
    void *volatile memory = keepsake();
    pthread_t waster = waste_in_background();
    while (churning)
        continue;
    join(waster);
    check_keepsake(memory);
    handled = number;
}

static void suspend_with_full_mask(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGUSR1);
    set = *everything();
    sigdelset(&set, SIGUSR1);
    sigsuspend(&set);
}

SCENARIO(handler_under_full_mask)
{
    signal(SIGUSR1, hold_during_waste);
    suspend_with_full_mask();
    CHECK(handled);
}

SCENARIO(raw_handler)
{
    struct {
        void (*handler)(int);
        unsigned long flags, restorer, mask;
    } action;
    signal(SIGUSR1, count);
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, NULL, &action, 8) == 0 && action.handler == count);
    action.handler = hold_during_waste;
    action.mask = ~0UL;
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, &action, NULL, 8) == 0);
    suspend_with_full_mask();
    CHECK(handled == SIGUSR1);
    CHECK(syscall(SYS_rt_sigaction, SIGTERM, NULL, &action, 8) == 0 && action.handler == SIG_DFL);
}

SCENARIO(jump_out_of_wait)
{
    signal(SIGUSR1, jump_out);
    if (!sigsetjmp(way_out, 1))
        suspend_with_full_mask();
    hold_during_waste(1);
}

static void hold_in_cleanup(void *unused)
{
    (void)unused;
    void *volatile memory = keepsake();
    waste();
    check_keepsake(memory);
}

static void *wait_to_be_cancelled(void *unused)
{
    pthread_cleanup_push(hold_in_cleanup, NULL);
    rest();
    pthread_cleanup_pop(0);
    return unused;
}

SCENARIO(cancelled_wait)
{
    void *result;
    pthread_t thread = start(wait_to_be_cancelled);
    await_rest();
    nap(5);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    CHECK(result == PTHREAD_CANCELED);
}

static volatile int spinning;

static void mask_raw(void)
{
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, everything(), NULL, 8) == 0);
}

static void *rest_masked(void *unused)
{
    mask_raw();
    rest();
    return unused;
}

SCENARIO(masked_thread_waits)
{
    start(rest_masked);
    await_rest();
    waste();
}

static void *spin_masked(void *unused)
{
    void *volatile memory = keepsake();
    mask_raw();
    for (spinning = 1; spinning;)
        continue;
    check_keepsake(memory);
    return unused;
}

SCENARIO(deaf_thread_spins)
{
    pthread_t thread = start(spin_masked);
    while (!spinning)
        nap(1);
    waste();
    spinning = 0;
    join(thread);
}

static void *spin_near_the_end(void *unused)
{
    volatile char filler[9000];
    filler[0] = 0;
    for (spinning = 1; spinning;)
        continue;
    return filler[0] ? NULL : unused;
}

SCENARIO(full_small_stack)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 16384);
    CHECK(pthread_create(&thread, &attributes, spin_near_the_end, NULL) == 0);
    while (!spinning)
        nap(1);
    waste();
    spinning = 0;
    join(thread);
}

static void use_signal_stack(size_t size)
{
    char *memory = map_anonymous(1 << 16, MAP_PRIVATE);
    stack_t stack = { .ss_sp = memory + 4096, .ss_size = size }, found;
    CHECK(mprotect(memory, 4096, PROT_NONE) == 0);
    NEED(sigaltstack(&stack, NULL) == 0);
    CHECK(sigaltstack(NULL, &found) == 0 && found.ss_sp == stack.ss_sp && found.ss_size == size);
}

static int spin(void)
{
    return 1;
}

SCENARIO(tiny_signal_stack)
{
    use_signal_stack(2048);
    repeat(spin, 0);
}

static void fill_stack(int number)
{
    volatile char filler[2500];
    for (int i = 0; i < 20000; i++)
        filler[i % sizeof filler] = (char)number;
}

static int raise_signal(void)
{
    return raise(SIGUSR1) == 0;
}

SCENARIO(handler_on_small_signal_stack)
{
    use_signal_stack(8192);
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = fill_stack, .sa_flags = SA_ONSTACK },
              NULL);
    repeat(raise_signal, 0);
}

SCENARIO(handler_on_large_signal_stack)
{
    use_signal_stack(60000);
    sigaction(SIGUSR1,
              &(struct sigaction){ .sa_handler = hold_during_waste, .sa_flags = SA_ONSTACK }, NULL);
    CHECK(raise_signal() && handled);
}

static void check_frames(int number)
{
    void *frames[32];
    for (int i = 0, depth = backtrace(frames, 32); i < depth; i++) {
        Dl_info module;
        CHECK(dladdr(frames[i], &module) && !strstr(module.dli_fname, "bilge.so"));
    }
    handled = number;
}

SCENARIO(backtrace_in_handler)
{
    signal(SIGUSR1, check_frames);
    raise(SIGUSR1);
    CHECK(handled);
    waste();
}

static void handle_deeply(int number)
{
    char room[12 << 10];
    USE(memset(room, number, sizeof room));
    sem_post(&case_resumed);
}

static pthread_t waiter;

static void *waste_and_interrupt(void *unused)
{
    nap(WAIT_MS);
    waste();
    pthread_kill(waiter, SIGUSR1);
    return unused;
}

/* The wait is finished in the stop's handler, on a signal stack, which this handler never had. */
SCENARIO(ordinary_handler_beside_small_signal_stack)
{
    enum { BELOW = 32 << 10, OWN = 8 << 10 };
    char *memory = block(BELOW + OWN, 3);
    stack_t stack = { .ss_sp = memory + BELOW, .ss_size = OWN };
    NEED(sigaltstack(&stack, NULL) == 0);
    signal(SIGUSR1, handle_deeply);
    waiter = pthread_self();
    pthread_t waster = start(waste_and_interrupt);
    while (sem_trywait(&case_resumed) != 0) {
        long result = SYS_nanosleep;
        __asm__ volatile("mov %1, %%eax\nsyscall"
                         : "=a"(result)
                         : "i"(SYS_nanosleep), "D"(&(struct timespec){ 1, 0 }), "S"(NULL)
                         : "rcx", "r11", "memory");
    }
    join(waster);
    CHECK(intact(memory, BELOW, 3));
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == memory + BELOW);
}

static volatile int signalling = 1;

static void *wait_undisturbed(void *unused)
{
    while (signalling)
        CHECK(epoll_wait(poller(), &(struct epoll_event){ 0 }, 1, WAIT_MS) == 0);
    return unused;
}

static void *waste_when_resumed(void *unused)
{
    rest();
    waste();
    signalling = 0;
    rest();
    return unused;
}

/* The kernel drops an ignored signal only if the thread that it is meant for does not block it. */
SCENARIO(ignored_signal_wakes_nobody)
{
    pid_t parent = getpid();
    start(waste_when_resumed);
    await_rest();
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(read(ends[0], &(char){ 0 }, 1) == 1);
        while (kill(parent, SIGWINCH) == 0)
            usleep(50);
        _exit(0);
    }
    pthread_t sleeper = start(wait_undisturbed);
    CHECK(write(ends[1], "", 1) == 1);
    resume();
    while (signalling)
        continue;
    kill(child, SIGTERM);
    CHECK(waitpid(child, NULL, 0) == child);
    join(sleeper);
}
