/* hidden_stress SEED SECONDS: threads keep blocks behind pointers that no scan can see, lose
 * others, and use the hidden ones at random in every way, while pages are spilled. Every byte is
 * checked. */
#include "case.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { THREADS = 3, HANDLES = 6000, PAGE = 4096, FILE_PAGES = 16, FILE_SEED = 77 };
enum { BY_XOR, BY_OFFSET, AS_DOUBLE, AS_TEXT, IN_HALVES, PLAINLY, WAYS };

struct handle {
    union {
        uintptr_t number;
        double real;
        char text[20];
        uint16_t halves[8];
    };
    int way, seed;
    size_t size; /* zero while there is no block */
};

static struct handle handles[THREADS][HANDLES];
static long deadline;
static unsigned first_seed;
static int direct_file;

static NOINLINE void hide(struct handle *handle, void *pointer)
{
    uintptr_t address = (uintptr_t)pointer;
    memset(handle->text, 0, sizeof handle->text);
    if (handle->way == AS_DOUBLE)
        handle->real = (double)address;
    else if (handle->way == AS_TEXT)
        sprintf(handle->text, "%lx", address);
    else if (handle->way == IN_HALVES)
        for (int i = 0; i < 4; i++)
            handle->halves[2 * i] = (uint16_t)(address >> 16 * i);
    else
        handle->number = handle->way == BY_XOR      ? ~address
                         : handle->way == BY_OFFSET ? address - (uintptr_t)handle
                                                    : address;
}

static NOINLINE char *reveal(const struct handle *handle)
{
    uintptr_t address = 0;
    if (handle->way == AS_DOUBLE)
        return (char *)(uintptr_t)handle->real;
    if (handle->way == AS_TEXT)
        return (char *)strtoul(handle->text, NULL, 16);
    for (int i = 0; i < 4; i++)
        address |= (uintptr_t)handle->halves[2 * i] << 16 * i;
    return (char *)(handle->way == IN_HALVES   ? address
                    : handle->way == BY_XOR    ? ~handle->number
                    : handle->way == BY_OFFSET ? handle->number + (uintptr_t)handle
                                               : handle->number);
}

static size_t pick_size(unsigned *seed)
{
    int kind = rand_r(seed) % 4000;
    return 1 + rand_r(seed) % (kind == 0     ? 6 << 20
                               : kind < 100  ? 100000
                               : kind < 2000 ? 4000
                                             : 200);
}

static int is_zero(const char *bytes, size_t size)
{
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* One site makes both the hidden blocks and the lost ones, so that they share pages. */
static NOINLINE char *make(size_t size, int seed)
{
    char *made = calloc(1, size);
    CHECK(made && is_zero(made, size));
    fill(made, size, seed);
    return made;
}

/* The whole pages of a block. */
static size_t pages_of(const struct handle *handle, char **first)
{
    uintptr_t start = (uintptr_t)reveal(handle), end = (start + handle->size) & -PAGE;
    start = (start + PAGE - 1) & -PAGE;
    *first = (char *)start;
    return end > start ? end - start : 0;
}

static void through_the_kernel(struct handle *handle, const int channel[2], unsigned *seed)
{
    char *bytes = reveal(handle), copy[PAGE];
    size_t size = handle->size < PAGE ? handle->size : PAGE;
    CHECK(write(channel[1], bytes, size) == (ssize_t)size);
    CHECK(read(channel[0], copy, size) == (ssize_t)size && intact(copy, size, handle->seed));
    if (size < handle->size)
        return;
    fill(copy, size, handle->seed = rand_r(seed));
    CHECK(write(channel[1], copy, size) == (ssize_t)size);
    CHECK(recvmsg(channel[0],
                  &(struct msghdr){ .msg_iov = &(struct iovec){ bytes, size }, .msg_iovlen = 1 },
                  MSG_WAITALL) == (ssize_t)size);
}

static void read_directly(struct handle *handle)
{
    char *first;
    size_t size = pages_of(handle, &first);
    size = size < FILE_PAGES * PAGE ? size : FILE_PAGES * PAGE;
    CHECK(preadv(direct_file, &(struct iovec){ first, size }, 1, 0) == (ssize_t)size);
    CHECK(intact(first, size, FILE_SEED));
    fill(reveal(handle), handle->size, handle->seed);
}

static void manage_pages(struct handle *handle, int how)
{
    char *first;
    size_t size = pages_of(handle, &first);
    if (how == 0) {
        CHECK(madvise(first, size, MADV_DONTNEED) == 0 && is_zero(first, size));
        fill(reveal(handle), handle->size, handle->seed);
    } else if (how == 1) {
        CHECK(mprotect(first, size, PROT_NONE) == 0);
        nap(2);
        CHECK(mprotect(first, size, PROT_READ | PROT_WRITE) == 0);
    } else if (mlock(first, size) == 0) {
        CHECK(munlock(first, size) == 0);
    }
    CHECK(intact(reveal(handle), handle->size, handle->seed));
}

/* The child also writes, which the parent must never see. */
static void check_in_child(struct handle *own, unsigned *seed)
{
    int first = rand_r(seed) % HANDLES;
    pid_t child = fork();
    if (child == 0) {
        nap(10);
        for (struct handle *handle = own + first; handle < own + HANDLES; handle += 50) {
            CHECK(!handle->size || intact(reveal(handle), handle->size, handle->seed));
            if (handle->size)
                reveal(handle)[0]++;
        }
        /* Without the check at the end, which would take most of the test's time. */
        kill(getpid(), SIGKILL);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
          WTERMSIG(status) == SIGKILL);
}

static void use(struct handle *handle, const int channel[2], unsigned *seed)
{
    int deed = rand_r(seed) % 1000;
    char *bytes = reveal(handle);
    /* Half of the uses start with a read, and the others with a write or a system call. */
    if (rand_r(seed) % 2)
        CHECK(intact(bytes, handle->size, handle->seed));
    if (deed < 300) {
        fill(bytes, handle->size, handle->seed = rand_r(seed));
    } else if (deed < 500) {
        through_the_kernel(handle, channel, seed);
    } else if (deed < 600) {
        size_t size = pick_size(seed);
        CHECK(bytes = realloc(bytes, size));
        CHECK(intact(bytes, size < handle->size ? size : handle->size, handle->seed));
        fill(bytes, handle->size = size, handle->seed);
        hide(handle, bytes);
    } else if (deed < 800) {
        free(bytes);
        handle->size = 0;
    } else if (deed < 900) {
        read_directly(handle);
    } else if (deed < 915) {
        manage_pages(handle, deed % 3);
    }
}

static void *work(void *argument)
{
    struct handle *own = handles[(intptr_t)argument];
    unsigned seed = first_seed * THREADS + (unsigned)(intptr_t)argument;
    int channel[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, channel) == 0);
    while (now_ms() < deadline) {
        struct handle *handle = &own[rand_r(&seed) % HANDLES];
        int deed = rand_r(&seed) % 4000;
        size_t size = pick_size(&seed);
        if (deed == 0) {
            check_in_child(own, &seed);
        } else if (deed < 3000 || !handle->size) {
            char *made = make(size, deed);
            if (deed >= 3000) {
                *handle = (struct handle){ .way = deed % WAYS, .seed = deed, .size = size };
                hide(handle, made);
            }
        } else if (deed < 3300) {
            use(handle, channel, &seed);
        }
    }
    for (struct handle *handle = own; handle < own + HANDLES; handle++)
        CHECK(!handle->size || intact(reveal(handle), handle->size, handle->seed));
    return NULL;
}

int main(int argc, char **argv)
{
    static char contents[FILE_PAGES * PAGE];
    pthread_t threads[THREADS];
    CHECK(argc == 3);
    first_seed = strtoul(argv[1], NULL, 10);
    deadline = now_ms() + 1000 * strtol(argv[2], NULL, 10);
    fill(contents, sizeof contents, FILE_SEED);
    direct_file = open("/var/tmp", O_TMPFILE | O_RDWR, 0600);
    CHECK(write(direct_file, contents, sizeof contents) == sizeof contents);
    fcntl(direct_file, F_SETFL, O_DIRECT);
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        join(threads[i]);
    return done();
}
