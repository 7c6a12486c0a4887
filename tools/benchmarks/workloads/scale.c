/* scale WHAT COUNT: a program that has very many of one thing, and then loses 64 MB. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

void *plugin_allocate(void);

#ifdef PLUGIN
void *plugin_allocate(void)
{
    return calloc(1, 32);
}
#else

enum { MB = 1 << 20 };

static void *volatile kept, *volatile last;

static void *must(void *pointer)
{
    if (!pointer || pointer == MAP_FAILED)
        abort();
    return pointer;
}

static void keep(void **block)
{
    *(void **)must(block) = kept;
    kept = block;
}

static void *wait_forever(void *unused)
{
    void *volatile own = must(malloc(100));
    while (own)
        pause();
    return unused;
}

static void threads(long count)
{
    for (pthread_t thread; count > 0; count--)
        if (pthread_create(&thread, NULL, wait_forever, NULL) != 0)
            abort();
}

/* A hole after each keeps the kernel from joining them. */
static void mappings(long count)
{
    while (count-- > 0) {
        void **page =
            must(mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        *page = malloc(32);
        mprotect((char *)page + 4096, 4096, PROT_NONE);
    }
}

static void sockets(long count)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    for (int ends[2]; count > 0; count -= 2)
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
            abort();
}

static void libraries(long count)
{
    for (char name[40]; count-- > 0;) {
        snprintf(name, sizeof name, "./plugin-%ld.so", count);
        __typeof__(&plugin_allocate) allocate =
            must(dlsym(must(dlopen(name, RTLD_NOW)), "plugin_allocate"));
        keep(allocate());
    }
}

static void megabytes(long count)
{
    for (count *= MB / 256; count > 0; count--)
        keep(memset(must(malloc(248)), 1, 248));
}

static void list(long count)
{
    while (count-- > 0)
        keep(malloc(16));
}

/* Each bit of the number picks one of two calls. */
static __attribute__((noipa)) void descend(long number)
{
    if (number <= 1) {
        last = malloc(32);
    } else if (number % 2) {
        descend(number / 2);
        last = NULL;
    } else {
        descend(number / 2);
        kept = NULL;
    }
}

static void stacks(long count)
{
    for (long number = count; number < 2 * count; number++)
        descend(number);
}

static void growth(long count)
{
    char *buffer = NULL;
    for (size_t size = 4096; size <= (size_t)count * MB; size += 4096)
        memset((buffer = must(realloc(buffer, size))) + size - 4096, 1, 4096);
    kept = buffer;
}

/* A buffer of a megabyte, of which little is used. */
static void buffers(long count)
{
    while (count-- > 0) {
        last = memset(must(malloc(MB)), 1, 100);
        free(last);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*make)(long count);
    } things[] = { { "threads", threads },     { "mappings", mappings },   { "sockets", sockets },
                   { "libraries", libraries }, { "megabytes", megabytes }, { "list", list },
                   { "stacks", stacks },       { "growth", growth },       { "buffers", buffers } };
    for (size_t i = 0; argc == 3 && i < sizeof things / sizeof *things; i++) {
        if (strcmp(argv[1], things[i].name) != 0)
            continue;
        things[i].make(strtol(argv[2], NULL, 10));
        for (int lost = 0; lost < 64 * MB; lost += 1000)
            last = memset(must(malloc(1000)), 1, 1000);
        return 0;
    }
    return 2;
}
#endif
