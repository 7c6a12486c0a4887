/* Memory that faults or hangs when it is read, in the heap and among the roots. The readable rest
 * of it holds the only pointer to a block. */
#include "scenario.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>

enum { PAGE = 4096, SMALL = 2 * PAGE, LARGE = 16 * PAGE, HUGE = 256 * PAGE, GUARD_INSTALL = 102 };

static char *volatile regions[4];

static NOINLINE void hold_at(char *place)
{
    *(void **)place = keepsake();
}

/* Each loses its first page, and holds a block in its second. */
static void try_everywhere(void (*spoil)(char *page))
{
    regions[0] = aligned_alloc(PAGE, SMALL);
    regions[1] = aligned_alloc(PAGE, LARGE);
    regions[2] = aligned_alloc(PAGE, HUGE);
    regions[3] = map_anonymous(LARGE, MAP_PRIVATE);
    for (int i = 0; i < 4; i++) {
        memset(regions[i], 0, SMALL);
        hold_at(regions[i] + PAGE);
        spoil(regions[i]);
    }
    meanwhile();
    for (int i = 0; i < 4; i++)
        check_keepsake(*(void **)(regions[i] + PAGE));
}

static void install_guard(char *page)
{
    NEED(madvise(page, PAGE, GUARD_INSTALL) == 0);
}

SCENARIO(guard_regions)
{
    try_everywhere(install_guard);
}

/* Neither the pagemap nor mincore can be asked then. */
static void lose_the_pagemap(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    NEED(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow }) == 0);
    NEED(setuid(65534) == 0);
}

SCENARIO(guard_regions_without_the_pagemap)
{
    lose_the_pagemap();
    try_everywhere(install_guard);
}

static void map_empty_file(char *page, int sharing)
{
    int file = memfd_create("empty", 0);
    CHECK(mmap(page, PAGE, PROT_READ | PROT_WRITE, sharing | MAP_FIXED, file, 0) == page);
    close(file);
}

static void map_privately(char *page)
{
    map_empty_file(page, MAP_PRIVATE);
}

static void map_shared(char *page)
{
    map_empty_file(page, MAP_SHARED);
}

SCENARIO(past_the_end_of_a_private_file)
{
    try_everywhere(map_privately);
}

SCENARIO(past_the_end_of_a_shared_file)
{
    try_everywhere(map_shared);
}

static void unmap(char *page)
{
    CHECK(munmap(page, PAGE) == 0);
}

SCENARIO(holes)
{
    try_everywhere(unmap);
}

static void keep_from_children(char *page)
{
    CHECK(madvise(page, PAGE, MADV_DONTFORK) == 0);
}

SCENARIO(not_inherited)
{
    try_everywhere(keep_from_children);
}

/* RDMA libraries round outward, which takes the neighbours and their tags along. */
SCENARIO(child_lacks_a_page_of_small_blocks)
{
    static void *volatile blocks[200];
    for (int i = 0; i < 200; i++)
        blocks[i] = malloc(300);
    keep_from_children((char *)((uintptr_t)blocks[100] & -(uintptr_t)PAGE));
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    expect_exit(child, 0);
    waste();
}

static int faults;

static void *supply(void *unused)
{
    static _Alignas(PAGE) char page[PAGE];
    struct uffd_msg message;
    while (poll(&(struct pollfd){ faults, POLLIN }, 1, -1) > 0)
        if (read(faults, &message, sizeof message) > 0 && message.event == UFFD_EVENT_PAGEFAULT)
            ioctl(faults, UFFDIO_COPY,
                  &(struct uffdio_copy){ message.arg.pagefault.address & -(uint64_t)PAGE,
                                         (uintptr_t)page, PAGE });
    return unused;
}

static void supply_on_demand(char *page)
{
    CHECK(madvise(page, PAGE, MADV_DONTNEED) == 0);
    CHECK(ioctl(faults, UFFDIO_REGISTER,
                &(struct uffdio_register){ { (uintptr_t)page, SMALL },
                                           UFFDIO_REGISTER_MODE_MISSING }) == 0);
}

static void use_userfaultfd(int flags, uint64_t features)
{
    NEED((faults = (int)syscall(SYS_userfaultfd, flags | O_NONBLOCK)) >= 0);
    NEED(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API, features }) == 0);
    start(supply);
    try_everywhere(supply_on_demand);
    CHECK(regions[0][0] == 0);
}

SCENARIO(userfaultfd)
{
    use_userfaultfd(UFFD_USER_MODE_ONLY, 0);
}

SCENARIO(userfaultfd_that_hears_of_forks)
{
    use_userfaultfd(0, UFFD_FEATURE_EVENT_FORK);
}

static volatile int faults_seen;

static void count_fault(int number)
{
    faults_seen += number == SIGSEGV;
}

SCENARIO(own_fault_handler_is_kept)
{
    signal(SIGSEGV, count_fault);
    install_guard(regions[0] = aligned_alloc(PAGE, LARGE));
    waste();
    CHECK(faults_seen == 0 && raise(SIGSEGV) == 0 && faults_seen == 1);
}

static NOINLINE void lose_guarded_block(void)
{
    install_guard(aligned_alloc(PAGE, LARGE));
}

SCENARIO(lost_guarded_block)
{
    lose_guarded_block();
    waste();
}

/* As V8 does, so that no snapshot finds what the last one lacked. */
static void keep_new_pages_from_children(void)
{
    enum { MOST_PAGES = 1 << 16 };
    regions[1] = map_anonymous(MOST_PAGES * PAGE, MAP_PRIVATE);
    for (size_t used = 0; churning;) {
        char *pages = regions[1] + used++ % MOST_PAGES * PAGE;
        *pages = 1;
        keep_from_children(pages);
        usleep(200);
    }
}

SCENARIO(ever_new_pages_not_inherited)
{
    regions[0] = block(4 << 20, 1);
    pthread_t waster = waste_in_background();
    keep_new_pages_from_children();
    join(waster);
}
