/* Loses blocks under the kind of frame that the argument names. Each way is taken many times, so
 * that the later stacks come from the memo. */
#include "case.h"

#include <alloca.h>
#include <sys/time.h>
#include <ucontext.h>

enum { ROUNDS = 50, COROUTINE_STACK = 8192 };

static NOINLINE void lose_one(void)
{
    void *block = malloc(77);
    USE(block);
}

static NOINLINE void with_alloca(int round)
{
    void *space = alloca(16 + (size_t)round % 5 * 16);
    lose_one();
    USE(space);
}

static NOINLINE void realigned(int round)
{
    _Alignas(256) char aligned[256];
    void *space = alloca(16 + (size_t)round % 3 * 256);
    with_alloca(round);
    USE(aligned);
    USE(space);
}

static NOINLINE void recurse(int depth)
{
    if (depth > 0)
        recurse(depth - 1);
    else
        lose_one();
    USE(depth);
}

static NOINLINE void deep(int round)
{
    recurse(40 + round);
}

static void handler(int number)
{
    lose_one();
    USE(number);
}

static NOINLINE void raise_with(int flags)
{
    static char stack[65536];
    CHECK(sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags },
                    NULL) == 0);
    CHECK(raise(SIGUSR1) == 0);
}

static void in_handler(int round)
{
    raise_with(round % 2 ? SA_ONSTACK : 0);
}

static volatile sig_atomic_t ticks;

static void tick(int number)
{
    handler(number);
    ticks++;
}

/* The signal lands on any instruction: in prologues, epilogues and the PLT too. */
static NOINLINE void interrupted(int round)
{
    CHECK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = tick }, NULL) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 200 }, NULL) == 0);
    while (ticks <= round)
        USE(strtol("12", NULL, 10));
}

static void *thread_main(void *unused)
{
    for (int i = 0; i < 20; i++)
        realigned(i);
    return unused;
}

static void on_small_threads(int round)
{
    pthread_t threads[3];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, round % 2 ? PTHREAD_STACK_MIN : 1 << 20);
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], &attributes, thread_main, NULL) == 0);
    for (int i = 0; i < 3; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

static NOINLINE void coroutine(void)
{
    lose_one();
    USE(0);
}

static char *map_between_guards(size_t size)
{
    char *pages = mmap(NULL, size + 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(pages + 4096, size, PROT_READ | PROT_WRITE) == 0);
    return pages + 4096;
}

static void unmap_with_guards(char *start, size_t size)
{
    CHECK(munmap(start - 4096, size + 8192) == 0);
}

static void on_coroutine(int round)
{
    static ucontext_t caller, callee;
    size_t size = COROUTINE_STACK + (size_t)round % 2 * 4096;
    char *stack = map_between_guards(size);
    getcontext(&callee);
    callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
    callee.uc_link = &caller;
    makecontext(&callee, coroutine, 0);
    CHECK(swapcontext(&caller, &callee) == 0);
    unmap_with_guards(stack, size);
}

static void under_generated_code(int round)
{
    /* push %rbp; mov %rsi, %rbp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xf5, 0xff, 0xd7, 0x5d, 0xc3 };
    char *page = memcpy(map_between_guards(4096), code, sizeof code);
    CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
    ((void (*)(void (*)(void), long))page)(coroutine, round);
    unmap_with_guards(page, 4096);
}

/* Each calls its first argument, with its second in rbp, and has tables that mislead. */
void claims_huge_frame(void (*)(void), void *), claims_frame_pointer(void (*)(void), void *),
    has_no_tables(void (*)(void), void *);
__asm__(".text\n"
        ".macro misleading name, start, claim, end\n"
        ".type \\name, @function\n"
        "\\name: \\start\n"
        "push %rbp\n"
        "mov %rsi, %rbp\n"
        "\\claim\n"
        "call *%rdi\n"
        "pop %rbp\n"
        "ret\n"
        "\\end\n"
        ".size \\name, . - \\name\n"
        ".endm\n"
        "misleading claims_huge_frame, .cfi_startproc, \".cfi_def_cfa_offset 0x7000000\", "
        ".cfi_endproc\n"
        "misleading claims_frame_pointer, .cfi_startproc, \".cfi_def_cfa %rbp, 16\", .cfi_endproc\n"
        "misleading has_no_tables\n");

static void under_wrong_tables(int round)
{
    char *page = map_between_guards(4096);
    void *junk[] = { NULL,        (void *)1, (void *)-8, page,
                     page + 4088, page - 8,  &round,     (void *)(1L << 62) };
    for (size_t i = 0; i < sizeof junk / sizeof *junk; i++) {
        claims_huge_frame(coroutine, junk[i]);
        claims_frame_pointer(coroutine, junk[i]);
        has_no_tables(coroutine, junk[i]);
    }
    unmap_with_guards(page, 4096);
}

/* The two are loaded at one address, and have frames of different sizes around one call. */
static NOINLINE void in_swapped_plugins(int round)
{
    void *plugin = dlopen(round % 2 ? "./large.so" : "./small.so", RTLD_NOW);
    CHECK(plugin && chdir("..") == 0);
    void (*call_back)(void (*)(void)) = dlsym(plugin, "call_back");
    for (int i = 0; i < 3; i++)
        call_back(coroutine);
    CHECK(fchdir(STDIN_FILENO) == 0);
    /* glibc's own unloading, as of iconv's modules, passes no interposer. */
    int (*unload)(void *) = dlclose;
    if (round % 4 >= 2)
        unload = dlsym(dlopen("libc.so.6", RTLD_NOW), "dlclose");
    CHECK(unload(plugin) == 0);
}

static const struct {
    const char *name;
    void (*run)(int round);
} ways[] = {
    { "realigned", realigned },
    { "deep", deep },
    { "handler", in_handler },
    { "interrupted", interrupted },
    { "threads", on_small_threads },
    { "coroutine", on_coroutine },
    { "generated", under_generated_code },
    { "wrong", under_wrong_tables },
    { "plugins", in_swapped_plugins },
};

int main(int argc, char **argv)
{
    CHECK(argc == 2 && dup2(open(".", O_RDONLY), STDIN_FILENO) == STDIN_FILENO);
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++)
        for (int round = 0; round < ROUNDS && strcmp(argv[1], ways[way].name) == 0; round++)
            ways[way].run(round);
    return done();
}
