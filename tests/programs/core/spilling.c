/* spilling SCENE: programs that put the promise of spilling to the test. Each prints ok. */
#include "case.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { MB = 1 << 20, PAGE = 4096, COUNT = 20000, SIZE = 2000, CANNOT_RUN_HERE = 77 };

static uintptr_t hidden[COUNT];

#define HIDDEN(i) ((char *)~hidden[i])

static long field_kb(const char *path, const char *label)
{
    char line[256];
    long value = 0;
    FILE *file = fopen(path, "r");
    while (fgets(line, sizeof line, file))
        if (strncmp(line, label, strlen(label)) == 0)
            value = atol(line + strlen(label));
    fclose(file);
    return value;
}

static long resident_mb(void)
{
    return field_kb("/proc/self/status", "VmRSS:") / 1024;
}

/* Counts the mappings of files that have no name, or just those that hold `address`. */
static int spill_files(const void *address)
{
    char line[512];
    uintptr_t start, end;
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "(deleted)") && sscanf(line, "%lx-%lx", &start, &end) == 2 &&
                 (!address || (uintptr_t)address - start < end - start);
    fclose(maps);
    return count;
}

static NOINLINE void waste(long megabytes, size_t size)
{
    for (long lost = 0; lost < megabytes * MB; lost += size) {
        USE(memset(malloc(size), 1, size));
        if (lost / MB != (lost + size) / MB)
            nap(1);
    }
}

static NOINLINE void hide_blocks(size_t size, int count)
{
    for (int i = 0; i < count; i++) {
        hidden[i] = ~(uintptr_t)block(size, i);
        if (i % (MB / size + 1) == 0)
            nap(1);
    }
}

static NOINLINE int is_on_file(int i)
{
    return spill_files(HIDDEN(i));
}

static void await_spill_of(int i)
{
    for (int tries = 0; !is_on_file(i); tries++) {
        CHECK(tries < 300);
        scrub();
        waste(2, SIZE);
    }
}

static void check_hidden(size_t size, int count)
{
    for (int i = 0; i < count; i++)
        CHECK(intact(HIDDEN(i), size, i));
}

static void only_read(void)
{
    hide_blocks(SIZE, COUNT);
    await_spill_of(COUNT / 2);
    check_hidden(SIZE, COUNT);
}

static void fork_resize_free(void)
{
    hide_blocks(SIZE, COUNT);
    await_spill_of(COUNT / 2);
    pid_t child = fork();
    if (child == 0) {
        check_hidden(SIZE, COUNT);
        _exit(0);
    }
    for (int i = 0; i < COUNT; i++) {
        char *held = i % 7 ? HIDDEN(i) : realloc(HIDDEN(i), 2 * SIZE);
        CHECK(intact(held, SIZE, i));
        free(held);
    }
    waste(16, SIZE);
    expect_exit(child, 0);
}

static char *first_page_of(int i)
{
    return (char *)(((uintptr_t)HIDDEN(i) + PAGE - 1) & -PAGE);
}

static void advice(void)
{
    enum { LARGE = 5 * PAGE, MANY = 2000 };
    static const char zeros[PAGE];
    hide_blocks(LARGE, MANY);
    for (int i = 200; i < MANY - 200; i += 200)
        await_spill_of(i);
    CHECK(madvise(first_page_of(400), PAGE, MADV_DONTNEED) == 0);
    CHECK(syscall(SYS_madvise, first_page_of(800), PAGE, MADV_DONTNEED) == 0);
    CHECK(!memcmp(first_page_of(400), zeros, PAGE) && !memcmp(first_page_of(800), zeros, PAGE));
    fill(HIDDEN(400), LARGE, 400);
    fill(HIDDEN(800), LARGE, 800);
    CHECK(madvise(first_page_of(1200), PAGE, MADV_WIPEONFORK) == 0);
    CHECK(mprotect(first_page_of(1600), PAGE, PROT_READ) == 0);
    waste(16, LARGE);
    CHECK(read(open("/dev/zero", O_RDONLY), first_page_of(1600), 1) < 0 && errno == EFAULT);
    check_hidden(LARGE, MANY);
}

enum { PAGED = 5 * PAGE, PAGED_COUNT = 2000 };

static void spill_paged_blocks(void)
{
    hide_blocks(PAGED, PAGED_COUNT);
    for (int i = 400; i <= 1600; i += 400)
        await_spill_of(i);
}

static int is_zero(const char *page)
{
    return page[0] == 0 && memcmp(page, page + 1, PAGE - 1) == 0;
}

static int wake_up[2];

static void *read_into(void *byte)
{
    CHECK(read(wake_up[0], byte, 1) == 1);
    return NULL;
}

/* The reader keeps the chunk as a whole from coming back. */
static void advice_beside_a_reader(void)
{
    spill_paged_blocks();
    CHECK(pipe(wake_up) == 0);
    int i = 800 + ((~hidden[800] ^ ~hidden[804]) >= 4 * MB) * 8;
    pthread_t reader;
    CHECK(pthread_create(&reader, NULL, read_into, HIDDEN(i + 2)) == 0);
    nap(100);
    CHECK(madvise(first_page_of(i), PAGE, MADV_WIPEONFORK) == 0);
    CHECK(madvise(first_page_of(i), 3 * PAGE, MADV_WIPEONFORK) == 0);
    CHECK(write(wake_up[1], HIDDEN(i + 2), 1) == 1);
    join(reader);
    CHECK(madvise(first_page_of(i + 2), PAGE, MADV_WIPEONFORK) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(!is_zero(first_page_of(i) + PAGE));
    expect_exit(child, 0);
    check_hidden(PAGED, PAGED_COUNT);
}

static void *advise_free(void *page)
{
    CHECK(madvise(page, PAGE, MADV_FREE) == 0);
    return NULL;
}

static void advice_at_once(void)
{
    pthread_t threads[4];
    spill_paged_blocks();
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(threads + i, NULL, advise_free, first_page_of(400 * (i + 1))) == 0);
    for (int i = 0; i < 4; i++)
        join(threads[i]);
}

static void other_ways_to_zeros(void)
{
    enum { MOVE = MREMAP_MAYMOVE | MREMAP_DONTUNMAP };
    spill_paged_blocks();
    char before = *first_page_of(400), *moved = mremap(first_page_of(400), PAGE, PAGE, MOVE, NULL);
    CHECK(moved != MAP_FAILED && *moved == before && is_zero(first_page_of(400)));
    CHECK(munmap(moved, PAGE) == 0);
    moved = (char *)syscall(SYS_mremap, first_page_of(800), PAGE, PAGE, MOVE, NULL);
    CHECK(moved != MAP_FAILED && is_zero(first_page_of(800)) && munmap(moved, PAGE) == 0);
    struct iovec page = { first_page_of(1200), PAGE };
    int self = syscall(SYS_pidfd_open, getpid(), 0);
    CHECK(syscall(SYS_process_madvise, self, NULL, 1, MADV_DONTNEED, 0) < 0);
    /* Linux takes this advice from 6.13 on. */
    if (syscall(SYS_process_madvise, self, &page, 1, MADV_DONTNEED, 0) == PAGE)
        CHECK(is_zero(page.iov_base));
    close(self);
}

static void lock_all(void)
{
    waste(48, SIZE);
    CHECK(spill_files(NULL) > 0);
    if (mlockall(MCL_CURRENT) != 0)
        exit(CANNOT_RUN_HERE);
}

/* A cache that grows until malloc says no. */
static void out_of_addresses(void)
{
    enum { ENTRY = 10000 };
    rlim_t most = field_kb("/proc/self/status", "VmSize:") * 1024 + 128 * MB;
    struct rlimit limit = { most, RLIM_INFINITY };
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    int count = 0;
    for (char *entry; (entry = malloc(ENTRY)); nap(count % 100 == 0)) {
        CHECK(count < COUNT);
        fill(entry, ENTRY, count);
        hidden[count++] = ~(uintptr_t)entry;
    }
    limit.rlim_cur = RLIM_INFINITY;
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    check_hidden(ENTRY, count);
}

/* Lost blocks lie all round the secret. */
static void keep_secret(int (*protect)(void *page))
{
    hide_blocks(3 * PAGE, 10);
    if (protect(first_page_of(5)) != 0)
        exit(CANNOT_RUN_HERE);
    waste(48, 3 * PAGE);
    CHECK(!is_on_file(5));
    check_hidden(3 * PAGE, 10);
}

static int lock_page(void *page)
{
    return mlock(page, PAGE);
}

/* Past every interposer. */
static int keep_out_of_dumps(void *page)
{
    long result = SYS_madvise;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(page), "S"(PAGE), "d"(MADV_DONTDUMP)
                     : "rcx", "r11");
    return (int)result;
}

static int become_undumpable(void *page)
{
    return prctl(PR_SET_DUMPABLE, 0);
}

static void locked(void)
{
    keep_secret(lock_page);
}

static void not_dumped(void)
{
    keep_secret(keep_out_of_dumps);
}

static void undumpable(void)
{
    keep_secret(become_undumpable);
}

static void jailed(void)
{
    if (chroot(".") != 0 || setuid(65534) != 0)
        exit(CANNOT_RUN_HERE);
    waste(64, SIZE);
}

static struct {
    int descriptor;
    struct io_uring_params about;
    char *queues;
    struct io_uring_sqe *entries;
} ring;

static void open_ring(void)
{
    if ((ring.descriptor = syscall(SYS_io_uring_setup, 8, &ring.about)) < 0)
        exit(CANNOT_RUN_HERE);
    ring.queues = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring.descriptor, 0);
    ring.entries = mmap(NULL, 8 * sizeof *ring.entries, PROT_READ | PROT_WRITE, MAP_SHARED,
                        ring.descriptor, IORING_OFF_SQES);
}

static void submit(struct io_uring_sqe entry)
{
    unsigned *tail = (unsigned *)(ring.queues + ring.about.sq_off.tail), at = *tail % 8;
    ring.entries[at] = entry;
    ((unsigned *)(ring.queues + ring.about.sq_off.array))[at] = at;
    __atomic_fetch_add(tail, 1, __ATOMIC_RELEASE);
}

static void enter(unsigned count, unsigned completions)
{
    CHECK(syscall(SYS_io_uring_enter, ring.descriptor, count, completions, IORING_ENTER_GETEVENTS,
                  0, 0) == count);
}

static NOINLINE void register_buffer(int i)
{
    struct iovec buffer = { HIDDEN(i), SIZE };
    if (syscall(SYS_io_uring_register, ring.descriptor, IORING_REGISTER_BUFFERS, &buffer, 1) != 0)
        exit(CANNOT_RUN_HERE);
}

/* The kernel writes to the very pages that it pinned, wherever the address leads by then. */
static void registered_buffer(void)
{
    char bytes[SIZE];
    int channel[2];
    open_ring();
    hide_blocks(SIZE, 100);
    register_buffer(50);
    scrub();
    waste(48, SIZE);
    fill(bytes, SIZE, 999);
    CHECK(pipe(channel) == 0 && write(channel[1], bytes, SIZE) == SIZE);
    submit((struct io_uring_sqe){ IORING_OP_READ_FIXED, .fd = channel[0], .off = -1,
                                  .addr = ~hidden[50], .len = SIZE });
    enter(1, 1);
    CHECK(intact(HIDDEN(50), SIZE, 999));
}

static void linked_requests(void)
{
    static char bytes[1];
    int channel[2];
    open_ring();
    CHECK(pipe(channel) == 0);
    struct io_uring_sqe entry = { IORING_OP_READ,           IOSQE_IO_LINK,
                                  .fd = channel[0],         .off = -1,
                                  .addr = (uintptr_t)bytes, .len = 1 };
    submit(entry);
    entry.flags = 0;
    submit(entry);
    enter(2, 0);
    waste(48, SIZE);
}

enum { TRICKLE = 3000 };

static int trickle_ends[2];

static void *receive_trickle(void *buffer)
{
    struct msghdr message = { .msg_iov = &(struct iovec){ buffer, TRICKLE }, .msg_iovlen = 1 };
    CHECK(recvmsg(trickle_ends[0], &message, MSG_WAITALL) == TRICKLE);
    return NULL;
}

/* One parked call writes to a cold page all the while, and no stop holds it up. */
static void trickle(void)
{
    char *cold = block(12 * MB, 1), *page = (char *)((uintptr_t)(cold + 6 * MB) & -PAGE);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, trickle_ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < TRICKLE; i++, nap(1))
            CHECK(write(trickle_ends[1], &(char){ pattern(i, 2) }, 1) == 1);
        _exit(0);
    }
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, receive_trickle, page) == 0);
    for (int i = 0; i < 100 && !spill_files(page); i++, nap(20))
        USE(hidden[i] = (uintptr_t)block(MB / 2, i));
    join(thread);
    expect_exit(child, 0);
    CHECK(intact(page, TRICKLE, 2));
    printf("%s\n", spill_files(page) ? "spilled" : "resident");
}

static void busy_queue(void)
{
    struct {
        long type;
        void *job;
    } message = { 1 };
    int queue = msgget(IPC_PRIVATE, 0600);
    for (int i = 0; i < 64000; i++) {
        message.job = malloc(32);
        CHECK(msgsnd(queue, &message, sizeof message.job, 0) == 0);
        if (i > 0 && msgrcv(queue, &message, sizeof message.job, 0, 0) > 0)
            free(message.job);
        lose(1000);
    }
    msgctl(queue, IPC_RMID, NULL);
}

static void failed_execs(void)
{
    void **volatile live = NULL;
    for (int i = 0; i < 1000000; i++) {
        void **node = malloc(24);
        *node = live;
        live = node;
    }
    for (int i = 0; i < 640; i++, nap(2)) {
        for (int k = 0; k < 100; k++)
            lose(1000);
        execl("/", "x", NULL);
    }
}

static void small_files(void)
{
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MB, MB }) == 0);
    hide_blocks(SIZE, COUNT);
    check_hidden(SIZE, COUNT);
}

static void fill_most_of_the_limit(void)
{
    small_files();
    static char *held[56];
    for (int i = 0; i < 56; i++, nap(5))
        USE(held[i] = block(MB, i));
    nap(1200);
    check_hidden(SIZE, COUNT);
}

static void reachable_growth(void)
{
    static char *held[60000];
    for (int i = 0; i < 60000; i++)
        held[i] = block(SIZE, i);
    CHECK(resident_mb() < 64);
    for (int i = 0; i < 60000; i += 7)
        CHECK(intact(held[i], SIZE, i));
}

/* What jemalloc purges there must not be taken for zeros. */
static void sparse_pages(void)
{
    static char *held[400000];
    for (int i = 0; i < 400000; i++)
        held[i] = block(240, i);
    for (int i = 0; i < 400000; i++)
        if (i % 20 || i % 4000 < 2000)
            free(held[i]), held[i] = NULL;
    for (int tries = 0; resident_mb() >= 48; tries++, nap(100))
        CHECK(tries < 200);
    for (int i = 0; i < 100; i++) {
        char *zeroed = calloc(1, 100000);
        CHECK(zeroed[0] == 0 && memcmp(zeroed, zeroed + 1, 99999) == 0);
    }
    for (int i = 0; i < 400000; i += 200)
        CHECK(!held[i] || intact(held[i], 240, i));
}

static void no_loss(void)
{
    for (int i = 0; i < COUNT; i++)
        hidden[i] = (uintptr_t)block(2 * SIZE, i);
    CHECK(spill_files(NULL) == 0);
}

/* Prints what it holds after each round: megabytes in memory, files, and all mappings. */
static void level(void)
{
    static const size_t sizes[] = { 100, 3000, 20000, MB, 5 * MB };
    long megabytes = atol(getenv("ROUND_MB"));
    for (int round = 0; round < 4; round++) {
        for (long lost = 0; lost < megabytes; lost += 5 * 10)
            for (int i = 0; i < 5; i++)
                waste(10, sizes[i]);
        int mappings = 0;
        FILE *maps = fopen("/proc/self/maps", "r");
        for (int c; (c = getc(maps)) != EOF;)
            mappings += c == '\n';
        fclose(maps);
        printf("%ld %d %d\n", resident_mb(), spill_files(NULL), mappings);
    }
}

static void until_dropped(int i)
{
    for (int tries = 0; msync(first_page_of(i), PAGE, MS_ASYNC) == 0; tries++) {
        CHECK(tries < 300);
        scrub();
        waste(4, SIZE);
    }
}

static void touch_dropped(void)
{
    hide_blocks(SIZE, COUNT);
    until_dropped(COUNT / 2);
    printf("read %d\n", HIDDEN(COUNT / 2)[SIZE - 1] + HIDDEN(COUNT / 2 + 2)[0]);
}

static void free_dropped(void)
{
    hide_blocks(SIZE, COUNT);
    until_dropped(COUNT / 2);
    free(HIDDEN(COUNT / 2 + 2));
}

static void used_is_never_dropped(void)
{
    hide_blocks(SIZE, COUNT);
    await_spill_of(COUNT / 2);
    CHECK(intact(HIDDEN(COUNT / 2), SIZE, COUNT / 2));
    waste(200, 1000);
    check_hidden(SIZE, COUNT);
}

/* For when calls fail: it waits for nothing. The locked page makes bilge look for pinned ones. */
static void come_and_go(void)
{
    static char locked_page[1];
    mlock(locked_page, 1);
    hide_blocks(SIZE, COUNT / 3);
    waste(16, SIZE);
    for (int i = 0; i < COUNT / 3; i += 50)
        CHECK(intact(HIDDEN(i), SIZE, i));
    waste(4, SIZE);
    check_hidden(SIZE, COUNT / 3);
}

/* glibc unmaps such a block, protection and all. */
static void free_protected(void)
{
    for (int i = 0; i < 8; i++) {
        hidden[0] = ~(uintptr_t)block(MB, i);
        CHECK(mprotect(first_page_of(0) + PAGE, PAGE, PROT_NONE) == 0);
        free(HIDDEN(0));
    }
}

static void crash(void)
{
    waste(32, SIZE);
    *(volatile int *)hidden[0] = 1;
}

static void lose_for_good(void)
{
    waste(48, SIZE);
}

#define SCENE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }

static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    SCENE(only_read),
    SCENE(fork_resize_free),
    SCENE(advice),
    SCENE(locked),
    SCENE(not_dumped),
    SCENE(undumpable),
    SCENE(jailed),
    SCENE(registered_buffer),
    SCENE(linked_requests),
    SCENE(trickle),
    SCENE(busy_queue),
    SCENE(failed_execs),
    SCENE(small_files),
    SCENE(reachable_growth),
    SCENE(sparse_pages),
    SCENE(no_loss),
    SCENE(level),
    SCENE(touch_dropped),
    SCENE(free_dropped),
    SCENE(used_is_never_dropped),
    SCENE(come_and_go),
    SCENE(free_protected),
    SCENE(advice_beside_a_reader),
    SCENE(advice_at_once),
    SCENE(other_ways_to_zeros),
    SCENE(lock_all),
    SCENE(out_of_addresses),
    SCENE(fill_most_of_the_limit),
    SCENE(crash),
    SCENE(lose_for_good),
};

int main(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return done();
        }
    }
    return 2;
}
