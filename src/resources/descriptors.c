#include "resources/descriptors.h"

#include "base/map.h"
#include "base/scan.h"
#include "os/memory.h"
#include "os/procfs.h"
#include "os/syscall.h"
#include "text/text.h"
#include "world/thread.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum state { CLOSED, OPENED, INHERITED };

/* A file's identity costs a system call, which would slow a loop of open and close by a fifth. So a
 * number goes without once it has been seen closed this many times in a row. */
enum { TRUSTED_AFTER = 15 };

struct entry {
    uint32_t stack : STACK_ID_BITS, state : 2, closings : 5;
    uint32_t identity; /* or zero */
};

/* Numbers from 2^25 on get no entry. */
enum { FIRST_ENTRIES = 1024, CHUNK_ENTRIES = 1 << 16, CHUNKS = 512 };

static _Atomic struct entry first_entries[FIRST_ENTRIES], *_Atomic chunks[CHUNKS];
static _Atomic unsigned highest;

static _Atomic struct entry *slot_of(unsigned number, bool makes)
{
    if (number < FIRST_ENTRIES)
        return &first_entries[number];
    if (number / CHUNK_ENTRIES >= CHUNKS)
        return NULL;
    _Atomic struct entry *chunk = chunks[number / CHUNK_ENTRIES], *none = NULL;
    if (!chunk && makes && (chunk = os_map_private(CHUNK_ENTRIES * sizeof *chunk)) &&
        !atomic_compare_exchange_strong(&chunks[number / CHUNK_ENTRIES], &none, chunk)) {
        os_unmap((void *)chunk, CHUNK_ENTRIES * sizeof *chunk);
        chunk = none;
    }
    return chunk ? &chunk[number % CHUNK_ENTRIES] : NULL;
}

static struct entry entry_of(unsigned number)
{
    _Atomic struct entry *slot = slot_of(number, false);
    return slot ? atomic_load_explicit(slot, memory_order_relaxed) : (struct entry){ 0 };
}

static uint32_t identity_in(const struct stat *status)
{
    return (uint32_t)hash_add(hash_add(0, status->st_dev), status->st_ino) | 1;
}

static __attribute__((noinline)) uint32_t identity_of(unsigned number)
{
    struct stat status = { 0 };
    return os_syscall(SYS_fstat, number, &status) == 0 ? identity_in(&status) : 0;
}

static void enter(unsigned number, enum state state, stack_id stack)
{
    _Atomic struct entry *slot = slot_of(number, true);
    if (!slot)
        return;
    for (unsigned seen = highest; seen < number;)
        if (atomic_compare_exchange_weak(&highest, &seen, number))
            break;
    struct entry old = atomic_load_explicit(slot, memory_order_relaxed);
    struct entry entry = { stack % (1U << STACK_ID_BITS), state,
                           old.state == CLOSED ? old.closings : 0, 0 };
    if (entry.closings < TRUSTED_AFTER)
        entry.identity = identity_of(number);
    atomic_store_explicit(slot, entry, memory_order_relaxed);
}

/* A vfork child has descriptors of its own. */
static bool is_tracking(void)
{
    return !thread_storage_shared && origins_are_wanted();
}

int descriptor_note_open(int result, struct origin origin)
{
    if (result >= 0 && is_tracking())
        enter((unsigned)result, OPENED, origin_stack(origin));
    return result;
}

int descriptor_note_replaced(int result, struct origin origin)
{
    descriptor_note_close(result);
    return descriptor_note_open(result, origin);
}

FILE *stream_note_open(FILE *result, struct origin origin)
{
    descriptor_note_open(descriptor_of_stream(result), origin);
    return result;
}

int descriptors_note_pair(int result, const int pair[2], struct origin origin)
{
    if (result == 0) {
        descriptor_note_open(pair[0], origin);
        descriptor_note_open(pair[1], origin);
    }
    return result;
}

long descriptors_note_received(long result, const struct msghdr *message, struct origin origin)
{
    for (struct cmsghdr *part = result >= 0 && message->msg_control ? CMSG_FIRSTHDR(message) : NULL;
         part; part = CMSG_NXTHDR((struct msghdr *)message, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = CMSG_LEN(0); at + sizeof(int) <= part->cmsg_len; at += sizeof(int)) {
            int number;
            memcpy(&number, (const char *)part + at, sizeof number);
            descriptor_note_open(number, origin);
        }
    }
    return result;
}

void descriptor_note_close(int number)
{
    struct entry old = number < 0 ? (struct entry){ 0 } : entry_of((unsigned)number);
    if (old.state == CLOSED || thread_storage_shared)
        return;
    struct entry closed = { .closings = old.closings };
    if (closed.closings < TRUSTED_AFTER)
        closed.closings++;
    atomic_store_explicit(slot_of((unsigned)number, false), closed, memory_order_relaxed);
}

void descriptors_note_close_range(unsigned first, unsigned last)
{
    for (unsigned number = first; number <= last && number <= highest; number++)
        descriptor_note_close((int)number);
}

int descriptor_of_stream(const FILE *stream)
{
    enum { IS_FILE = 0x2000 }; /* glibc's _IO_IS_FILEBUF */
    return stream && stream->_flags & IS_FILE ? stream->_fileno : -1;
}

int descriptor_of_directory(const void *directory)
{
    return directory ? *(const int *)directory : -1;
}

/* Some may be closed, the one that the list was read through among them. */
static struct indexes list_numbers(struct arena *arena)
{
    struct indexes numbers = { .arena = arena };
    long folder = procfs_open("thread-self/fd", O_DIRECTORY);
    struct rlimit limit = { 0 };
    if (folder == -EMFILE)
        os_syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    for (uint32_t number = 0; number < limit.rlim_cur || (folder == -EMFILE && number <= highest);
         number++)
        vector_push(&numbers, number);
    scan_numbered_entries(folder, &numbers);
    return numbers;
}

static void note_inherited(void *arena)
{
    struct indexes numbers = list_numbers(arena);
    vector_each(number, &numbers) {
        struct entry known = entry_of(*number);
        if (known.state != CLOSED)
            continue;
        enter(*number, INHERITED, STACK_UNKNOWN);
        if (!entry_of(*number).identity)
            descriptor_note_close((int)*number);
    }
}

void descriptors_start(void)
{
    struct arena arena = { 0 };
    arena_try(note_inherited, &arena);
    arena_release(&arena);
}

static struct record_descriptor describe(uint32_t number, const struct stat *status)
{
    struct entry entry = entry_of(number);
    if (entry.identity && entry.identity != identity_in(status))
        entry = (struct entry){ 0 };
    /* What a forked child cannot account for may be its parent's. */
    bool inherited = entry.state == INHERITED || entry.stack < depot_first_own_id();
    return (struct record_descriptor){ number, entry.stack, RECORD_NONE,
                                       .is_inherited = inherited };
}

/* Only files in memory can be sealed. One that still has a name is counted if it is shm_open's. */
static bool may_be_memory(uint32_t number, const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_blocks > 0 &&
           os_syscall(SYS_fcntl, number, F_GET_SEALS) >= 0;
}

void descriptors_list(struct open_descriptors *open, bool names_all, bool precedes_exec,
                      struct arena *arena)
{
    enum { NAMED_FOR_EACH_STACK = 8, BLOCK_BYTES = 512 };
    *open = (struct open_descriptors){ .list.arena = arena, .targets.arena = arena };
    struct map named = { .arena = arena }, counted_files = { .arena = arena };
    struct indexes numbers = list_numbers(arena);
    char target[PATH_MAX];
    vector_each(number, &numbers) {
        struct stat status = { 0 };
        if (procfs_holds((int)*number) || os_syscall(SYS_fstat, *number, &status) != 0)
            continue;
        if (precedes_exec && os_syscall(SYS_fcntl, *number, F_GETFD) & FD_CLOEXEC)
            continue;
        struct record_descriptor descriptor = describe(*number, &status);
        uint64_t earlier = map_get(&named, descriptor.stack);
        bool is_named = names_all || earlier < NAMED_FOR_EACH_STACK;
        bool in_memory = may_be_memory(*number, &status);
        *target = '\0';
        if (is_named || (in_memory && status.st_nlink > 0))
            procfs_read_link(numbered_path("thread-self/fd/", *number, "").text, target,
                             sizeof target);
        if (is_named) {
            map_set(&named, descriptor.stack, earlier + 1);
            descriptor.target = (uint32_t)open->targets.count;
            vector_append(&open->targets, target, strlen(target) + 1);
        }
        uint64_t file = hash_add(hash_add(0, status.st_dev), status.st_ino);
        if (in_memory && (status.st_nlink == 0 || text_after(target, "/dev/shm/")) &&
            !map_get(&counted_files, file)) {
            map_set(&counted_files, file, true);
            descriptor.memory_bytes = (uint64_t)status.st_blocks * BLOCK_BYTES;
        }
        vector_push(&open->list, descriptor);
    }
}
