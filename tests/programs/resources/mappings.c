/* mappings WAY: one way to hold a mapping, or to lose one. */
#include "case.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#define WAY(name) static NOINLINE void name(void)
#define MAP(size, protection, flags) mmap(NULL, size, protection, MAP_ANONYMOUS | (flags), -1, 0)
#define PLAIN(size) MAP(size, PROT_READ | PROT_WRITE, MAP_PRIVATE)

enum { PAGE = 4096, LARGE = 1 << 20 };

static char *volatile held[4];
static __thread char *volatile own;
static volatile uintptr_t number;

WAY(dropped)
{
    USE(PLAIN(3 * PAGE));
}
WAY(shared)
{
    USE(MAP(PAGE, PROT_READ, MAP_SHARED));
}
WAY(raw)
{
    USE(syscall(SYS_mmap, NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}
WAY(grown)
{
    USE(mremap(PLAIN(PAGE), PAGE, LARGE, MREMAP_MAYMOVE));
}
WAY(shrunk)
{
    USE(mremap(PLAIN(4 * PAGE), 4 * PAGE, PAGE, 0));
}
WAY(tail_left)
{
    munmap(PLAIN(4 * PAGE), PAGE);
}
WAY(holed)
{
    munmap((char *)PLAIN(4 * PAGE) + PAGE, PAGE);
}
WAY(guarded)
{
    mprotect((char *)MAP(4 * PAGE, PROT_NONE, MAP_PRIVATE) + PAGE, 3 * PAGE, PROT_WRITE);
}

WAY(file)
{
    int descriptor = open("/etc/passwd", O_RDONLY);
    USE(mmap(NULL, 10, PROT_READ, MAP_PRIVATE, descriptor, 0));
    close(descriptor);
}

WAY(chained)
{
    void **first = PLAIN(PAGE), **second = PLAIN(PAGE);
    first[0] = first + 1;
    first[1] = second;
    second[0] = first;
    USE(first);
}

WAY(between_held)
{
    held[0] = PLAIN(LARGE);
    USE(PLAIN(LARGE));
    held[1] = PLAIN(LARGE);
}

WAY(holds_a_block)
{
    *(void *volatile *)PLAIN(PAGE) = malloc(100);
}

static NOINLINE void *new_holder(void)
{
    return calloc(1, 16);
}

static NOINLINE void *new_root(void)
{
    return calloc(1, 8);
}

WAY(in_a_lost_block)
{
    void **volatile root = new_root(), **volatile holder = *root = new_holder();
    void **volatile first = holder[0] = PLAIN(PAGE);
    *first = PLAIN(PAGE);
    holder[1] = (char *)PLAIN(LARGE) + LARGE;
}

WAY(in_a_possible_block)
{
    void **block = new_holder();
    *block = PLAIN(PAGE);
    number = (uintptr_t)block | 0xfff9000000000000;
}

WAY(in_a_signal)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &one, NULL);
    CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){ .sival_ptr = PLAIN(PAGE) }) == 0);
}

WAY(sized)
{
    USE(PLAIN(atol(getenv("SIZE"))));
}

WAY(overwritten)
{
    munmap(held[0] = PLAIN(PAGE), PAGE);
    held[1] = PLAIN(PAGE);
    held[1] = mremap(held[1], PAGE, LARGE + 1, MREMAP_MAYMOVE);
    held[1] = NULL; /* LOST */
    USE(getpid());
}

WAY(inside)
{
    held[0] = (char *)PLAIN(LARGE) + 12345;
}
WAY(thread_local)
{
    own = (char *)PLAIN(LARGE) + LARGE;
}
WAY(tagged)
{
    number = (uintptr_t)PLAIN(PAGE) | 0xfff9800000000000;
}
WAY(in_a_block)
{
    *(void **)(held[0] = malloc(8)) = PLAIN(PAGE);
}
WAY(in_a_mapping)
{
    *(void **)(held[0] = PLAIN(PAGE)) = PLAIN(PAGE);
}
WAY(in_shared_memory)
{
    *(void **)(held[0] = MAP(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED)) = PLAIN(PAGE);
}
WAY(unaligned)
{
    memcpy((held[0] = malloc(16)) + 3, &(void *){ PLAIN(PAGE) }, 8);
}
WAY(code)
{
    USE(MAP(PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE));
}
WAY(made_code)
{
    mprotect(PLAIN(2 * PAGE), PAGE, PROT_READ | PROT_EXEC);
}
WAY(reserved)
{
    mprotect(MAP(1 << 30, PROT_NONE, MAP_PRIVATE), PAGE, PROT_READ);
}
WAY(unaccounted)
{
    USE(MAP(LARGE, PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE));
}
WAY(placed)
{
    USE(mmap((void *)(1L << 33), PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}
WAY(unmapped_raw)
{
    syscall(SYS_munmap, PLAIN(PAGE), PAGE);
}
WAY(past_a_hole)
{
    munmap((held[0] = PLAIN(4 * PAGE)) + PAGE, PAGE);
}
WAY(by_its_old_start)
{
    munmap(held[0] = PLAIN(4 * PAGE), PAGE);
}
WAY(failed_remap)
{
    CHECK(mremap(held[0] = PLAIN(PAGE), PAGE, 0, 0) == MAP_FAILED);
}

WAY(by_their_tops)
{
    for (int i = 0; i < 4; i++)
        held[i] = (char *)PLAIN(LARGE) + LARGE;
}

WAY(unmapped_unseen)
{
    long result = SYS_munmap;
    __asm__ volatile("syscall" : "+a"(result) : "D"(PLAIN(PAGE)), "S"((long)PAGE) : "rcx", "r11");
}

WAY(in_epoll)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    struct epoll_event event = { EPOLLIN, { .ptr = PLAIN(PAGE) } };
    CHECK(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event) == 0);
}

WAY(signal_stack)
{
    CHECK(sigaltstack(&(stack_t){ PLAIN(LARGE), 0, LARGE }, NULL) == 0);
}

WAY(inherited)
{
    held[0] = PLAIN(PAGE);
    if (fork() == 0)
        held[0] = NULL;
    else
        wait(NULL);
}

static void churn_once(int unused)
{
    munmap(PLAIN(PAGE), PAGE);
}

static void *shuffle(void *seed)
{
    char *slots[64] = { 0 };
    size_t sizes[64];
    for (int turn = 0; turn < 6000 + 64; turn++) {
        int i = turn < 6000 ? rand_r((unsigned *)&seed) % 64 : turn - 6000;
        size_t size = (1 + rand_r((unsigned *)&seed) % 8) * PAGE;
        if (slots[i] && turn < 6000 && turn % 3 == 0) {
            slots[i] = mremap(slots[i], sizes[i], size, MREMAP_MAYMOVE);
        } else if (slots[i]) {
            munmap(slots[i] + PAGE, sizes[i] - PAGE);
            munmap(slots[i], PAGE);
            slots[i] = NULL;
        } else if (turn < 6000) {
            slots[i] = PLAIN(size);
        }
        sizes[i] = size;
    }
    return NULL;
}

/* Threads and a signal handler change the table at once, and then one mapping is lost. */
WAY(after_churn)
{
    pthread_t threads[3];
    signal(SIGALRM, churn_once);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
    for (long i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, shuffle, (void *)i);
    shuffle((void *)7);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
    USE(PLAIN(64 * LARGE + 1));
}

int main(int argc, char **argv)
{
#define TRY(name)                                                                                  \
    if (strcmp(argv[1], #name) == 0)                                                               \
    return name(), done()
    TRY(dropped);
    TRY(in_a_lost_block);
    TRY(in_a_possible_block);
    TRY(in_a_signal);
    TRY(sized);
    TRY(shared);
    TRY(raw);
    TRY(grown);
    TRY(shrunk);
    TRY(tail_left);
    TRY(holed);
    TRY(guarded);
    TRY(file);
    TRY(chained);
    TRY(between_held);
    TRY(holds_a_block);
    TRY(after_churn);
    TRY(overwritten);
    TRY(inside);
    TRY(thread_local);
    TRY(tagged);
    TRY(in_a_block);
    TRY(in_a_mapping);
    TRY(in_shared_memory);
    TRY(unaligned);
    TRY(code);
    TRY(made_code);
    TRY(reserved);
    TRY(unaccounted);
    TRY(placed);
    TRY(unmapped_raw);
    TRY(past_a_hole);
    TRY(by_its_old_start);
    TRY(failed_remap);
    TRY(by_their_tops);
    TRY(unmapped_unseen);
    TRY(in_epoll);
    TRY(signal_stack);
    TRY(inherited);
    return 2;
}
