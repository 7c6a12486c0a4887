#include "spill/hazards.h"

#include "base/map.h"
#include "base/scan.h"
#include "heap/block.h"
#include "os/clock.h"
#include "os/procfs.h"
#include "text/text.h"
#include "world/snapshot.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/utsname.h>

const char hazard_of_special_pages[] =
    "the program has locked, protected or advised its pages, so they are "
    "kept off the disk; --discard needs no disk";
static const char in_use[] = "a thread waits in a call that uses those pages";
static const char pinned[] = "the kernel has pinned those pages for a device";
static const char unknown[] = "it could not be found out which pages the kernel has pinned; that "
                              "needs /proc, and room for a fork";
static const char old_kernel[] =
    "this kernel does not show which pages are under direct I/O; use Linux 6.5 or newer";
static const char restless[] = "the kernel never stops working on the program's requests";
static const char chained[] = "the program links io_uring requests, so the kernel may use any page "
                              "at any moment; have it submit them one by one";

static _Atomic bool expects_pins, has_chained;

struct search {
    const struct range *parts;
    size_t count;
    const char **hazards;
    struct arena *arena;
    int pipe[2];
};

void hazards_expect_pins(void)
{
    expects_pins = true;
}

const char *hazard_in_mappings(const struct mappings *mappings, struct range part)
{
    for (uintptr_t at = part.start; at < part.end;) {
        const struct mapping *mapping = mappings_find(mappings, at);
        if (!mapping || !mapping->plain || mapping->protection != (PROT_READ | PROT_WRITE) ||
            mapping->shared || mapping->has_key ||
            (mapping->has_file && !chunk_is(chunk_of(at), CHUNK_ON_FILE)))
            return hazard_of_special_pages;
        at = mapping->range.end;
    }
    return NULL;
}

static void note_range(const struct search *search, struct range range, const char *hazard)
{
    for (size_t i = 0; i < search->count; i++) {
        struct range part = search->parts[i];
        if (range.start < part.end && range.end > part.start && !search->hazards[i])
            search->hazards[i] = hazard;
    }
}

static void note_everywhere(const struct search *search, const char *hazard)
{
    note_range(search, (struct range){ 0, UINTPTR_MAX }, hazard);
}

static void note_block_at(const struct search *search, uintptr_t address)
{
    struct block block;
    if (heap_holds(address))
        note_range(search,
                   block_find(address, &block)
                       ? (struct range){ block.start, block.start + block.size }
                       : (struct range){ address, address + 1 },
                   in_use);
}

/* Through a pipe, so that what is no memory is an error. Returns how much was copied. */
static size_t copy_if_readable(const struct search *search, void *to, uintptr_t from, size_t size)
{
    long copied = os_syscall(SYS_write, search->pipe[1], from, size);
    if (copied > 0 && os_syscall(SYS_read, search->pipe[0], to, copied) != copied)
        arena_abandon();
    if (copied < 0 && copied != -EFAULT)
        arena_abandon();
    return copied > 0 ? (size_t)copied : 0;
}

/* readv and its kin may pin their buffers at any moment. Which call it is is not known, so any two
 * arguments that could be such a list are taken for one. */
static void note_scattered(const struct search *search, uintptr_t list, unsigned count)
{
    enum { AT_ONCE = OS_PAGE_SIZE / sizeof(struct iovec) };
    struct iovec buffers[AT_ONCE] = { 0 };
    for (size_t done = 0; count <= IOV_MAX && done < count; done += AT_ONCE) {
        size_t wanted = count - done < AT_ONCE ? count - done : AT_ONCE;
        size_t got = copy_if_readable(search, buffers, list + done * sizeof *buffers,
                                      wanted * sizeof *buffers);
        for (size_t i = 0; i < got / sizeof *buffers; i++)
            if (buffers[i].iov_len <= heap_space.size)
                note_block_at(search, (uintptr_t)buffers[i].iov_base);
    }
}

/* A parked thread may still run libc's code, such as the atomic steps of a wait on a condition. */
static void note_thread(const struct search *search, const struct stopped_thread *stopped)
{
    const struct parking *parking = &stopped->parking;
    note_block_at(search, parking->stack_pointer);
    note_block_at(search, (uintptr_t)parking->frame);
    note_block_at(search, stopped->thread->pointer);
    /* A signal's frame is copied there before the thread is unparked. */
    note_range(search, signal_stack_range(&stopped->thread->signal_stack.programs), in_use);
    if (parking->frame)
        note_block_at(search, (uintptr_t)parking->frame->uc_mcontext.gregs[REG_RDI]);
    if (!parking->arguments)
        return;
    for (size_t i = 0; i < 6; i++)
        note_block_at(search, (uintptr_t)parking->arguments[i]);
    note_scattered(search, (uintptr_t)parking->arguments[1], (unsigned)parking->arguments[2]);
}

/* The entries of a submission queue stay until they are used again. */
static bool shows_chain(const struct search *search, struct range queue)
{
    enum { AT_ONCE = OS_PAGE_SIZE / sizeof(struct io_uring_sqe) };
    struct io_uring_sqe entries[AT_ONCE] = { 0 };
    bool linked = false;
    for (uintptr_t at = queue.start; at < queue.end; at += sizeof entries) {
        size_t count = copy_if_readable(search, entries, at, sizeof entries) / sizeof *entries;
        for (const struct io_uring_sqe *entry = entries; entry < entries + count; entry++) {
            if ((linked || entry->flags & IOSQE_IO_DRAIN) && entry->addr &&
                entry->opcode != IORING_OP_LINK_TIMEOUT)
                return true;
            linked = entry->flags & (IOSQE_IO_LINK | IOSQE_IO_HARDLINK);
        }
    }
    return false;
}

static bool leads_to_device(const struct mapping *mapping)
{
    return text_after(mapping->name, "anon_inode:") || text_after(mapping->name, "socket:") ||
           text_after(mapping->name, "/[aio]") ||
           (text_after(mapping->name, "/dev/") && !mapping_is_memory_file(mapping));
}

static bool kernel_may_hold_pages(const struct search *search, const struct mappings *mappings)
{
    const char *status = scan_file(search->arena, procfs_open("thread-self/status", O_RDONLY));
    bool may = expects_pins || scan_field(status, "VmPin:", 10, 1) > 0 ||
               scan_field(status, "VmLck:", 10, 1) > 0;
    vector_each(mapping, mappings) {
        may |= leads_to_device(mapping);
        if (strstr(mapping->name, "[io_uring]") && mapping->offset == IORING_OFF_SQES &&
            shows_chain(search, mapping->range))
            has_chained = true;
    }
    return may;
}

static bool kernel_pins_for_direct_io(void)
{
    struct utsname system = { 0 };
    const char *at = system.release;
    os_syscall(SYS_uname, &system);
    uint64_t major = scan_number(&at, 10);
    at++;
    return major > 6 || (major == 6 && scan_number(&at, 10) >= 5);
}

/* The thread that polls a ring never sleeps while the program is busy, but it soon empties the
 * queue. `first_seen` is its processor time, by its id. */
static bool is_at_rest(struct arena *arena, uint32_t tid, struct map *first_seen)
{
    const char *status =
        scan_file(arena, procfs_open(numbered_path("self/task/", tid, "/status").text, O_RDONLY));
    if (!status || strstr(status, "\nState:\tS") || strstr(status, "\nState:\tZ"))
        return true;
    if (!text_after(status, "Name:\tiou-sqp") || !strstr(status, "\nState:\tR"))
        return false;
    uint64_t run_time = os_thread_run_time(tid) + 1;
    if (!map_get(first_seen, tid))
        map_set(first_seen, tid, run_time);
    return run_time - map_get(first_seen, tid) > OS_MILLISECOND;
}

/* Once every thread sleeps, each request has pinned what it is going to. */
static bool await_rest(struct arena *arena)
{
    enum { TRIES = 30 };
    struct map first_seen = { .arena = arena };
    for (int try = 0; try < TRIES; try++, os_sleep(OS_MILLISECOND / 10)) {
        struct indexes threads = { .arena = arena };
        bool at_rest = scan_numbered_entries(procfs_open("self/task", O_DIRECTORY), &threads);
        vector_each(tid, &threads)
            at_rest = at_rest && (os_task_is_ours(*tid) || is_at_rest(arena, *tid, &first_seen));
        if (at_rest)
            return true;
    }
    return false;
}

struct pin_search {
    const struct search *search;
    bool *has_pins;
};

/* A fork shares every page with the child, except those that are pinned: it gets copies. Unlike
 * protections give each chunk a mapping of its own, for which the kernel counts them. */
static void count_copies(void *argument)
{
    const struct pin_search *pins = argument;
    const struct search *search = pins->search;
    struct mappings mappings = { .arena = search->arena };
    for (size_t i = 0; i < search->count; i++)
        if (!search->hazards[i] &&
            os_syscall(SYS_mprotect, search->parts[i].start, range_size(search->parts[i]),
                       chunk_of(search->parts[i].start) % 2 ? PROT_READ : PROT_NONE) != 0)
            arena_abandon();
    if (!mappings_read(&mappings, true))
        arena_abandon();
    for (size_t i = 0; i < search->count; i++) {
        struct range part = search->parts[i];
        vector_each(mapping, &mappings)
            pins->has_pins[i] |= mapping->range.start < part.end &&
                                 mapping->range.end > part.start && mapping->private_dirty > 0;
    }
}

static bool never(void *unused)
{
    (void)unused;
    return false;
}

struct pin_job {
    const struct search *search;
    struct arena result;
};

static void note_pins(void *argument)
{
    struct pin_job *job = argument;
    const struct search *search = job->search;
    struct pin_search pins = { search, ARENA_ARRAY(&job->result, bool, search->count) };
    struct snapshot snapshot;
    if (!snapshot_start(&snapshot, &(struct ranges){ 0 }, count_copies, &pins, &job->result) ||
        !snapshot_finish(&snapshot, &job->result, never, NULL))
        arena_abandon();
    for (size_t i = 0; i < search->count; i++)
        if (pins.has_pins[i])
            note_range(search, search->parts[i], pinned);
}

static void note_kernels_work(const struct search *search)
{
    struct pin_job job = { search, { 0 } };
    if (has_chained)
        note_everywhere(search, chained);
    else if (!kernel_pins_for_direct_io())
        note_everywhere(search, old_kernel);
    else if (!await_rest(search->arena))
        note_everywhere(search, restless);
    else if (!arena_try(note_pins, &job))
        note_everywhere(search, unknown);
    arena_release(&job.result);
}

void hazards_find(const struct world *world, const struct range *parts, size_t count,
                  const char **hazards, struct arena *arena)
{
    struct search search = { parts, count, hazards, arena, { -1, -1 } };
    struct mappings mappings = { .arena = arena };
    ASSERT(world_is_stopped());
    if (!mappings_read(&mappings, true) || os_syscall(SYS_pipe2, search.pipe, O_NONBLOCK) != 0)
        arena_abandon();
    for (size_t i = 0; i < count; i++)
        hazards[i] = hazard_in_mappings(&mappings, parts[i]);
    vector_each(stopped, &world->threads)
        note_thread(&search, stopped);
    if (kernel_may_hold_pages(&search, &mappings))
        note_kernels_work(&search);
    os_syscall(SYS_close, search.pipe[0]);
    os_syscall(SYS_close, search.pipe[1]);
}
