/* allocator SCENE: the corners of the malloc family. */
#include "case.h"

#include <malloc.h>
#include <sys/resource.h>

static void (*volatile release)(void *) = free;

static NOINLINE void *make_victim(size_t size)
{
    return block(size, 1);
}

static NOINLINE void offend(void *pointer)
{
    release(pointer);
    USE(pointer);
}

static void free_twice(size_t size)
{
    void *victim = make_victim(size);
    release(victim);
    offend(victim);
}

static void double_free(void)
{
    free_twice(100);
}

static void double_free_large(void)
{
    free_twice(100000);
}

static void interior_free(void)
{
    offend((char *)make_victim(100) + 16);
}

static void foreign_free(void)
{
    static char data[64];
    offend(data + 16);
}

/* Overruns by a byte, and by the whole tag. The first is lost with its parcel; the second is kept.
 */
static void overrun(void)
{
    for (size_t beyond = 1; beyond <= 8; beyond += 7) {
        for (int freed = 0; freed < 2; freed++) {
            void **volatile victim = malloc(40);
            victim[0] = freed ? NULL : parcel_new(1);
            char *end = (char *)victim + malloc_usable_size(victim);
            for (size_t i = 0; i < beyond; i++)
                end[i] = beyond == 1 ? (char)~end[i] : 0;
            if (freed)
                free(victim);
        }
    }
    lose(DECOY);
}

/* Seeded sizes and alignments, against the contents that each block must keep. */
static void random_sizes(void)
{
    enum { SLOTS = 256 };
    static unsigned char *blocks[SLOTS];
    static size_t sizes[SLOTS];
    unsigned seed = 1;
    for (int step = 0; step < 20000; step++) {
        int i = rand_r(&seed) % SLOTS, way = rand_r(&seed) % 4;
        size_t size = 1 + rand_r(&seed) % ((size_t)4 << rand_r(&seed) % 16);
        size_t alignment = (size_t)16 << (way == 0 ? rand_r(&seed) % 11 : 0);
        CHECK(intact(blocks[i], sizes[i], i));
        if (way < 2)
            free(blocks[i]);
        blocks[i] = way == 0   ? memalign(alignment, size)
                    : way == 1 ? calloc(size, 1)
                               : realloc(blocks[i], size);
        CHECK(blocks[i] && (uintptr_t)blocks[i] % alignment == 0);
        CHECK(way < 2 || intact(blocks[i], size < sizes[i] ? size : sizes[i], i));
        for (size_t at = 0; way == 1 && at < size; at++)
            CHECK(blocks[i][at] == 0);
        CHECK((sizes[i] = malloc_usable_size(blocks[i])) >= size);
        fill(blocks[i], sizes[i], i);
    }
    lose(DECOY);
}

static long resident_kb(void)
{
    long size = 0, resident = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%ld %ld", &size, &resident) == 2 && fclose(file) == 0);
    return resident * 4;
}

static void figures(void)
{
    enum { COUNT = 32768, SIZE = 1000 };
    static void *blocks[COUNT];
    size_t before = mallinfo2().uordblks;
    for (int i = 0; i < COUNT; i++)
        blocks[i] = block(SIZE, i);
    struct mallinfo2 full = mallinfo2();
    CHECK(full.uordblks - before >= COUNT * SIZE && full.uordblks - before < COUNT * SIZE * 5 / 4);
    CHECK(full.arena == full.uordblks + full.fordblks);
    long resident = resident_kb();
    for (int i = 0; i < COUNT; i++)
        free(blocks[i]);
    CHECK(mallinfo2().uordblks < before + 65536);
    CHECK(malloc_trim(0) == 1 && resident_kb() < resident - 24 * 1024);
    FILE *file = fopen("info.xml", "w");
    CHECK(file && malloc_info(0, file) == 0 && fclose(file) == 0);
    lose(DECOY);
}

/* Through libc's own handle, as foreign function interfaces do. */
static void libc_handle(void)
{
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    void *(*allocate)(size_t) = dlsym(libc, "malloc"),
         *(*inner)(size_t) = dlsym(libc, "__libc_malloc");
    void (*libc_free)(void *) = dlsym(libc, "free");
    libc_free(strdup("text"));
    release(allocate(10));
    release(inner(10));
    lose(DECOY);
}

static void limit_address_space(void)
{
    struct rlimit limit = { 256 << 20, 256 << 20 };
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

static void exhaust(void)
{
    static void *volatile kept;
    size_t total = 0;
    limit_address_space();
    for (void **latest; (latest = malloc(30000)); total += 30000) {
        *latest = kept;
        kept = latest;
    }
    CHECK(errno == ENOMEM && total > 128 << 20);
}

static volatile int exhausted;

static void *allocate_once_exhausted(void *block)
{
    while (!exhausted)
        nap(1);
    free(block);
    for (int i = 0; i < 1000; i++)
        release(malloc(100));
    return NULL;
}

static void first_use_without_memory(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, allocate_once_exhausted, malloc(100)) == 0);
    exhaust();
    void *rest[256];
    int count = 0;
    while ((rest[count] = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) !=
           MAP_FAILED)
        count++;
    exhausted = 1;
    join(thread);
    while (count-- > 0)
        CHECK(munmap(rest[count], 1 << 20) == 0);
}

static NOINLINE void lose_untouched(size_t size)
{
    void *volatile block = malloc(size);
    CHECK(block);
}

/* Once the site is known to keep losing, it loses blocks of which no two fit. */
static void leak_past_limit(void)
{
    limit_address_space();
    for (volatile int i = 0; i < 40; i++) {
        lose_untouched(i < 32 ? 1 << 20 : 128 << 20);
        scrub();
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = { { "double-free", double_free },
                   { "double-free-large", double_free_large },
                   { "interior-free", interior_free },
                   { "foreign-free", foreign_free },
                   { "overrun", overrun },
                   { "random-sizes", random_sizes },
                   { "figures", figures },
                   { "libc-handle", libc_handle },
                   { "exhaust", exhaust },
                   { "first-use-without-memory", first_use_without_memory },
                   { "leak-past-limit", leak_past_limit } };
    CHECK(argc == 2 && setvbuf(stdout, NULL, _IONBF, 0) == 0);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return done();
        }
    }
    return 1;
}
