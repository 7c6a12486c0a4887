// What Valgrind and bilge-valgrind must agree on. Each argument names a step.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <netdb.h>
#include <new>
#include <pthread.h>
#include <string>
#include <sys/socket.h>
#include <unistd.h>
#include <vector>

#define STEP __attribute__((noinline)) void

extern "C" void *gzopen(const char *, const char *);

static inline void use(const void *pointer)
{
    __asm__ volatile("" : : "r"(pointer) : "memory");
}

struct alignas(64) Line {
    char bytes[64];
};

struct Counted {
    long number;
    ~Counted()
    {
        use(this);
    }
};

struct Left {
    virtual ~Left() = default;
};

struct Right {
    virtual ~Right() = default;
};

struct Both : Left, Right {
};

void *volatile kept[8];

STEP operators()
{
    use(new Line);
    use(new Line[2]);
    use(new (std::nothrow) Line);
    use(new (std::nothrow) Line[3]);
    use(new (std::nothrow) int);
    use(new (std::nothrow) char[109]);
}

STEP allocators()
{
    void *volatile nothing = nullptr;
    void *block;
    use(posix_memalign(&block, 64, 10) ? nullptr : block);
    use(aligned_alloc(64, 256));
    use(valloc(11));
    use(realloc(calloc(1, 1), 500));
    use(realloc(nothing, 77));
    use(reallocarray(calloc(1, 1), 7, 19));
}

STEP libraries()
{
    addrinfo *list, hints = {};
    hints.ai_flags = AI_NUMERICHOST;
    getaddrinfo("127.0.0.1", "80", &hints, &list);
    use(realpath("/etc", nullptr));
    use(strdup("longer text"));
    use(gzopen("/dev/null", "r"));
    use(opendir("/"));
    use(fopen("/dev/null", "r"));
}

STEP inlined()
{
    use(new std::vector<std::string>(3, std::string(40, 'x')));
}

static __attribute__((noinline)) void *cloned(void *, size_t size)
{
    return memset(malloc(size), 1, size);
}

static void *in_thread(void *argument)
{
    use(cloned(argument, 333));
    return nullptr;
}

STEP thread()
{
    pthread_t thread;
    pthread_create(&thread, nullptr, in_thread, nullptr);
    pthread_join(thread, nullptr);
}

STEP unloaded()
{
    void *library = dlopen("libbz2.so.1", RTLD_NOW);
    auto open = (void *(*)(int *, FILE *, int, int, int))dlsym(library, "BZ2_bzWriteOpen");
    int error;
    use(open(&error, stdout, 1, 0, 0));
    dlclose(library);
}

STEP reachable()
{
    kept[0] = malloc(10);
}

STEP interior()
{
    void **holder = (void **)calloc(1, 100);
    *holder = malloc(12);
    kept[1] = holder + 5;
    kept[2] = new Counted[3];
    kept[3] = static_cast<Right *>(new Both);
}

STEP runtime()
{
    setlocale(LC_ALL, "C.UTF-8");
    setenv("NAME", "value", true);
}

STEP descriptors()
{
    int pair[2];
    open("/dev/null", O_RDONLY);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    close(pair[0]);
    use(pipe(pair) ? nullptr : pair);
}

STEP scrub()
{
    char bytes[16384] = {};
    use(bytes);
}

#define OFFER(step)                                                                                \
    if (strcmp(argv[i], #step) == 0)                                                               \
    step()

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        OFFER(operators);
        OFFER(allocators);
        OFFER(libraries);
        OFFER(inlined);
        OFFER(thread);
        OFFER(unloaded);
        OFFER(reachable);
        OFFER(interior);
        OFFER(runtime);
        OFFER(descriptors);
    }
    puts("ok");
    scrub();
    if (strcmp(argv[argc - 1], "_exit") == 0)
        _exit(fflush(stdout));
}
