#include "heap/huge_pages.h"

#include "heap/block.h"
#include "os/syscall.h"
#include "os/task.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static enum { UNASKED, ALLOWED, FORBIDDEN } permission;
static size_t next_offset;

/* The advice overrides the machine's setting, so that is asked first. */
void heap_read_huge_page_setting(void)
{
    if (permission != UNASKED || !os_task_owns_descriptors())
        return;
    char text[64] = { 0 };
    long file =
        os_syscall(SYS_openat, AT_FDCWD, "/sys/kernel/mm/transparent_hugepage/enabled", O_CLOEXEC);
    bool allowed =
        os_syscall(SYS_read, file, text, sizeof text - 1) > 0 && !strstr(text, "[never]");
    os_syscall(SYS_close, file);
    permission = allowed ? ALLOWED : FORBIDDEN;
}

/* Anywhere else, a huge page would make untouched memory resident. */
static bool is_full_of_small_blocks(uintptr_t start)
{
    enum { MOST_OTHER_PAGES = 32 };
    unsigned others = 0;
    /* The lanes have their own rule, and are on their way out of memory. */
    if (chunk_is(chunk_of(start), CHUNK_IN_LANES | CHUNK_ON_FILE | CHUNK_DROPPED))
        return false;
    for (size_t at = 0; at < OS_HUGE_PAGE_SIZE && others <= MOST_OTHER_PAGES; at += OS_PAGE_SIZE)
        others += !page_is_small(heap_page_get(start + at));
    return others <= MOST_OTHER_PAGES;
}

void heap_restore_huge_pages(bool (*interrupted)(void))
{
    for (size_t left = heap_space.size; left > 0 && permission == ALLOWED && !interrupted();
         left -= OS_HUGE_PAGE_SIZE) {
        uintptr_t start = heap_space.start + next_offset;
        next_offset = (next_offset + OS_HUGE_PAGE_SIZE) % heap_space.size;
        if (is_full_of_small_blocks(start) &&
            os_syscall(SYS_madvise, start, OS_HUGE_PAGE_SIZE, OS_COLLAPSE_ADVICE) == -ENOMEM)
            return;
    }
}
