/* Programs whose stacks a stop must leave alone, and whose handlers must run where they expect. */
#include "scenario.h"

#include <setjmp.h>
#include <sys/time.h>
#include <threads.h>
#include <ucontext.h>

enum { SIGNAL_STACK = 64 << 10, AUTODISARM = 1U << 31, TINY = 256, DEEP = 300 << 10 };

static volatile int spinning = 1, spinners;
static char shared_stack[SIGNAL_STACK];

static void waste_beside(void *(*spinner)(void *), int count)
{
    pthread_t threads[3];
    for (int i = 0; i < count; i++)
        threads[i] = start(spinner);
    while (spinners < count)
        nap(1);
    waste();
    spinning = 0;
    for (int i = 0; i < count; i++)
        join(threads[i]);
}

static void spin(void)
{
    __atomic_fetch_add(&spinners, 1, __ATOMIC_SEQ_CST);
    while (spinning)
        continue;
}

static void use_signal_stack(void *memory, int flags)
{
    CHECK(sigaltstack(&(stack_t){ memory, flags, SIGNAL_STACK }, NULL) == 0);
}

static void *spin_with_shared_stack(void *unused)
{
    use_signal_stack(shared_stack, 0);
    spin();
    return unused;
}

SCENARIO(signal_stack_shared_by_threads)
{
    fill(shared_stack, sizeof shared_stack, 1);
    waste_beside(spin_with_shared_stack, 3);
    CHECK(intact(shared_stack, sizeof shared_stack, 1));
}

static void *spin_with_unmapped_stack(void *unused)
{
    void *memory = map_anonymous(SIGNAL_STACK, MAP_PRIVATE);
    use_signal_stack(memory, 0);
    CHECK(mprotect(memory, SIGNAL_STACK, PROT_NONE) == 0);
    spin();
    return unused;
}

SCENARIO(signal_stack_gone)
{
    waste_beside(spin_with_unmapped_stack, 1);
}

static NOINLINE void call_on(char *top, void (*routine)(void))
{
    __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
                     :
                     : "r"(top), "r"(routine)
                     : "rbx", "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11",
                       "memory");
}

/* The thread calls nothing that bilge wraps. */
static void *spin_in_tiny_coroutine(void *unused)
{
    static _Alignas(16) char memory[SIGNAL_STACK];
    fill(memory, sizeof memory - TINY, 2);
    call_on(memory + sizeof memory, spin);
    CHECK(intact(memory, sizeof memory - TINY, 2));
    return unused;
}

SCENARIO(handmade_coroutine_with_no_room)
{
    waste_beside(spin_in_tiny_coroutine, 1);
}

static int spin_in_c11_thread(void *unused)
{
    spin_in_tiny_coroutine(unused);
    return 7;
}

static void *start_c11_thread(void *unused)
{
    thrd_t thread;
    int result = 0;
    CHECK(thrd_create(&thread, spin_in_c11_thread, NULL) == thrd_success);
    CHECK(thrd_join(thread, &result) == thrd_success && result == 7);
    return unused;
}

SCENARIO(handmade_coroutine_in_c11_thread)
{
    waste_beside(start_c11_thread, 1);
}

static void lose_elsewhere_and_end(void)
{
    waste();
    if (!wasting) {
        join(start(waste_on_thread));
        exit(done());
    }
}

static NOINLINE void hold_below(char *top)
{
    void *volatile memory = keepsake();
    call_on(top, lose_elsewhere_and_end);
    check_keepsake(memory);
}

SCENARIO(clean_frames_below_a_local_array)
{
    _Alignas(16) char stack[SIGNAL_STACK] = { 0 };
    hold_below(stack + sizeof stack);
}

static char *volatile handler_ran_at;
static stack_t seen_in_handler;
static int change_error;

static void note_place(int number)
{
    handler_ran_at = __builtin_frame_address(0);
    CHECK(sigaltstack(NULL, &seen_in_handler) == 0);
    change_error = sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0 ? 0 : errno;
    (void)number;
}

static void raise_with(void (*handler)(int), int flags)
{
    CHECK(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags },
                    NULL) == 0);
    CHECK(raise(SIGUSR1) == 0);
    USE(&seen_in_handler); /* libc declares that raise calls nothing back */
    USE(&change_error);
}

static int ran_within(const char *start, size_t size)
{
    return (size_t)(handler_ran_at - start) < size;
}

SCENARIO(handlers_run_where_the_kernel_would_put_them)
{
    stack_t now;
    char *below_here = (char *)__builtin_frame_address(0) - SIGNAL_STACK;
    CHECK(sigaltstack(NULL, &now) == 0 && now.ss_flags == SS_DISABLE && !now.ss_sp);
    raise_with(note_place, SA_ONSTACK);
    CHECK(ran_within(below_here, SIGNAL_STACK) && seen_in_handler.ss_flags == SS_DISABLE);

    use_signal_stack(shared_stack, 0);
    raise_with(note_place, SA_ONSTACK);
    CHECK(ran_within(shared_stack, SIGNAL_STACK));
    CHECK(seen_in_handler.ss_flags == SS_ONSTACK && change_error == EPERM);

    use_signal_stack(shared_stack, AUTODISARM);
    raise_with(note_place, SA_ONSTACK);
    CHECK(ran_within(shared_stack, SIGNAL_STACK));
    CHECK(seen_in_handler.ss_flags == SS_DISABLE && change_error == 0);
    CHECK(sigaltstack(NULL, &now) == 0 && now.ss_sp == shared_stack && now.ss_flags == AUTODISARM);

    use_signal_stack(shared_stack, 0);
    raise_with(note_place, 0);
    CHECK(ran_within(below_here, SIGNAL_STACK) && seen_in_handler.ss_flags == 0);

    CHECK(sigaltstack(&(stack_t){ shared_stack, 0, 100 }, NULL) == -1 && errno == ENOMEM);
    CHECK(sigaltstack(&(stack_t){ shared_stack, 64, SIGNAL_STACK }, NULL) == -1 && errno == EINVAL);
    waste();
}

static void note_place_deeply(int number)
{
    char room[DEEP];
    USE(memset(room, number, sizeof room));
    handler_ran_at = room;
}

static void do_nothing(int number)
{
    (void)number;
}

static void raise_together(int second_flags)
{
    sigset_t both = { 0 };
    sigaddset(&both, SIGUSR1);
    sigaddset(&both, SIGUSR2);
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = do_nothing, .sa_flags = SA_ONSTACK },
              NULL);
    sigaction(SIGUSR2,
              &(struct sigaction){ .sa_handler = note_place_deeply, .sa_flags = second_flags },
              NULL);
    sigprocmask(SIG_BLOCK, &both, NULL);
    CHECK(raise(SIGUSR1) == 0 && raise(SIGUSR2) == 0);
    sigprocmask(SIG_UNBLOCK, &both, &both);
}

SCENARIO(signals_that_come_together)
{
    char *memory = map_anonymous(2 * DEEP, MAP_PRIVATE);
    raise_together(0);
    CHECK(ran_within((char *)__builtin_frame_address(0) - 2 * DEEP, 2 * DEEP));
    CHECK(sigaltstack(&(stack_t){ memory, 0, 2 * DEEP }, NULL) == 0);
    raise_together(SA_ONSTACK);
    CHECK(ran_within(memory, 2 * DEEP));
    waste();
}

static ucontext_t scheduler, green[2];
static volatile int turn, order;

static void preempt(int number)
{
    turn = !turn;
    swapcontext(&green[!turn], &green[turn]);
    (void)number;
}

static void take_turns(int id)
{
    for (int i = 0; i < 3; i++) {
        order = order * 10 + id;
        raise_with(preempt, SA_ONSTACK);
    }
}

SCENARIO(handler_switches_coroutines)
{
    static char memory[2][SIGNAL_STACK];
    for (int i = 0; i < 2; i++) {
        getcontext(&green[i]);
        green[i].uc_stack = (stack_t){ memory[i], 0, SIGNAL_STACK };
        green[i].uc_link = &scheduler;
        makecontext(&green[i], (void (*)(void))take_turns, 1, i + 1);
    }
    swapcontext(&scheduler, &green[0]);
    CHECK(order == 121212);
    waste();
}

static void free_signal_stack(void *unused)
{
    stack_t old;
    CHECK(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, &old) == 0 &&
          old.ss_size == SIGNAL_STACK);
    free(old.ss_sp);
    (void)unused;
}

static void *keep_signal_stack_to_the_end(void *unused)
{
    pthread_key_t key;
    CHECK(pthread_key_create(&key, free_signal_stack) == 0 && pthread_setspecific(key, &key) == 0);
    use_signal_stack(malloc(SIGNAL_STACK), 0);
    return unused;
}

SCENARIO(destructor_frees_the_signal_stack)
{
    join(start(keep_signal_stack_to_the_end));
    waste();
}

static void set_result(int number, siginfo_t *info, void *frame)
{
    ((ucontext_t *)frame)->uc_mcontext.gregs[REG_RAX] = number + info->si_signo;
    ((ucontext_t *)frame)->uc_mcontext.gregs[REG_RIP] += 2;
    __asm__ volatile("pxor %%xmm7, %%xmm7" : : : "xmm7");
}

SCENARIO(handler_changes_the_context)
{
    use_signal_stack(shared_stack, 0);
    sigaction(
        SIGILL,
        &(struct sigaction){ .sa_sigaction = set_result, .sa_flags = SA_ONSTACK | SA_SIGINFO },
        NULL);
    pthread_t waster = waste_in_background();
    do {
        long result, kept;
        __asm__ volatile("movq %2, %%xmm7; ud2; movq %%xmm7, %1"
                         : "=a"(result), "=r"(kept)
                         : "r"(1234L)
                         : "xmm7");
        CHECK(result == 2 * SIGILL && kept == 1234);
    } while (churning);
    join(waster);
}

static sigjmp_buf escape;
void checked_jump(sigjmp_buf place, int value) __asm__("__longjmp_chk");

static void jump_out(int number)
{
    checked_jump(escape, number);
}

static NOINLINE int recurse(int depth)
{
    volatile char room[1000];
    room[0] = (char)depth;
    return depth < 0 ? 0 : recurse(depth + 1) + room[0];
}

/* The signal stack lies above the thread's, which a fortified jump objects to. */
static void *overflow(void *memory)
{
    use_signal_stack(memory, 0);
    for (int i = 0; i < 3; i++)
        if (!sigsetjmp(escape, 1))
            CHECK(!recurse(0) && !"returned");
    return NULL;
}

SCENARIO(stack_overflow_is_survived)
{
    char memory[SIGNAL_STACK];
    pthread_t thread;
    sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = jump_out, .sa_flags = SA_ONSTACK }, NULL);
    CHECK(pthread_create(&thread, NULL, overflow, memory) == 0);
    waste();
    join(thread);
}

static void exec_nothing(int number)
{
    int saved_errno = errno;
    execl("/nonexistent", "nothing", NULL);
    errno = saved_errno;
    spinners += number > 0;
}

static void count_and_jump(int number)
{
    spinners++;
    siglongjmp(escape, number);
}

/* The collector lock is held across each exec. */
static void interrupt_failing_execs(void (*handler)(int))
{
    signal(SIGALRM, handler);
    if (!sigsetjmp(escape, 1))
        setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 300 }, { 0, 300 } }, NULL);
    while (spinners < 300)
        execl("/nonexistent", "nothing", NULL);
    signal(SIGALRM, SIG_IGN);
    join(start(waste_on_thread));
}

SCENARIO(exec_fails_in_a_handler)
{
    interrupt_failing_execs(exec_nothing);
}

SCENARIO(handler_jumps_out_of_exec)
{
    interrupt_failing_execs(count_and_jump);
}
