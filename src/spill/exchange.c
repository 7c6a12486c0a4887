#include "spill/exchange.h"

#include "world/world.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

enum { READ_AHEAD = 128 << 10 };

bool exchanger_open(struct exchanger *exchanger, struct arena *arena)
{
    /* Nothing may fault or fail between the exchange and the replay. */
    exchanger->old_bytes = memset(arena_allocate(arena, EXCHANGE_PIECE), 0, EXCHANGE_PIECE);
    if (os_syscall(SYS_pipe2, exchanger->pipe, O_NONBLOCK) != 0)
        return false;
    long size = os_syscall(SYS_fcntl, exchanger->pipe[1], F_SETPIPE_SZ, EXCHANGE_PIECE);
    if (size < 0)
        size = os_syscall(SYS_fcntl, exchanger->pipe[1], F_GETPIPE_SZ);
    exchanger->piece = size < EXCHANGE_PIECE ? (size_t)size : EXCHANGE_PIECE;
    return size > 0;
}

/* The pipe takes the pages themselves, and no copy. They must be this process's alone, or a write
 * would go to a new page that the pipe does not have. */
static long hold_pages(const struct exchanger *exchanger, uintptr_t start, size_t size)
{
    struct iovec pages = { (void *)start, size };
    long error = os_populate_for_writing(start, size);
    long held =
        error ? error : os_syscall(SYS_vmsplice, exchanger->pipe[1], &pages, 1, SPLICE_F_NONBLOCK);
    return held == (long)size ? 0 : held < 0 ? held : -EFAULT;
}

static bool read_held(const struct exchanger *exchanger, char *to, size_t size)
{
    return os_syscall(SYS_read, exchanger->pipe[0], to, size) == (long)size;
}

static size_t piece_at(const struct exchanger *exchanger, const struct exchange *exchange,
                       uintptr_t place)
{
    size_t rest = exchange->part.end - place;
    return rest < exchanger->piece ? rest : exchanger->piece;
}

long exchange_take_image(struct exchanger *exchanger, struct exchange *exchange)
{
    uintptr_t start = chunk_range(exchange->chunk).start;
    struct range part = exchange->part;
    /* The kernel reads ahead only so much for each call. */
    for (uintptr_t at = part.start; at < part.end && chunk_is(exchange->chunk, CHUNK_ON_FILE);
         at += READ_AHEAD)
        os_syscall(SYS_madvise, at, READ_AHEAD, MADV_WILLNEED);
    for (uintptr_t at = part.start; at < part.end; at += exchanger->piece) {
        size_t size = piece_at(exchanger, exchange, at);
        long error = hold_pages(exchanger, at, size);
        if (error || !read_held(exchanger, exchange->image + (at - start), size))
            return error ? error : -EIO;
    }
    return 0;
}

/* Brings the image and the prepared mapping up to date. False if a page has changed that is not
 * resident there: to write it would wait for the disk. With `at_any_cost`, that is done too. */
static bool catch_up(struct exchange *exchange, size_t offset, size_t size, bool at_any_cost)
{
    const char *live = (const char *)chunk_range(exchange->chunk).start;
    bool caught_up = true;
    for (size_t at = offset; at < offset + size; at += OS_PAGE_SIZE) {
        if (memcmp(live + at, exchange->image + at, OS_PAGE_SIZE) == 0)
            continue;
        if (at_any_cost || page_set_has(&exchange->resident, at / OS_PAGE_SIZE)) {
            memcpy(exchange->image + at, live + at, OS_PAGE_SIZE);
            memcpy((char *)exchange->prepared + at, exchange->image + at, OS_PAGE_SIZE);
        } else {
            page_set_add(&chunk_record(exchange->chunk)->hot, at / OS_PAGE_SIZE);
            caught_up = false;
        }
    }
    return caught_up;
}

void exchange_replay(char *place, const char *old, const char *image, size_t size)
{
    for (size_t page = 0; page < size; page += OS_PAGE_SIZE) {
        if (memcmp(old + page, image + page, OS_PAGE_SIZE) == 0)
            continue;
        for (size_t at = page; at < page + OS_PAGE_SIZE; at++) {
            char before = image[at];
            if (old[at] != before)
                atomic_compare_exchange_strong((_Atomic char *)place + at, &before, old[at]);
        }
    }
}

static enum exchange_result commit_piece(struct exchanger *exchanger, struct exchange *exchange,
                                         uintptr_t place)
{
    size_t offset = place - chunk_range(exchange->chunk).start;
    size_t size = piece_at(exchanger, exchange, place);
    if (hold_pages(exchanger, place, size) != 0)
        return EXCHANGE_FAILED;
    catch_up(exchange, offset, size, true);
    if (exchange->to_file)
        chunk_flags[exchange->chunk] |= CHUNK_ON_FILE;
    bool moved = os_syscall(SYS_mremap, exchange->prepared + offset, size, size,
                            MREMAP_MAYMOVE | MREMAP_FIXED, place) == (long)place;
    /* The kernel unmaps the old pages first, and may then run out of memory. */
    bool refilled = !moved && os_map_at(place, size) == 0;
    if (refilled)
        memcpy((char *)place, exchange->image + offset, size);
    /* Reading a pipe into pages that are present has no way to fail. */
    bool have_old = read_held(exchanger, exchanger->old_bytes, size);
    if (have_old && (moved || refilled))
        exchange_replay((char *)place, exchanger->old_bytes, exchange->image + offset, size);
    return moved && have_old ? EXCHANGE_DONE : EXCHANGE_FAILED;
}

static void note_restored(const struct exchange *exchange)
{
    struct range part = exchange->part;
    chunk_restorations++;
    if (range_size(part) == CHUNK_SIZE) {
        chunk_flags[exchange->chunk] &= ~CHUNK_ON_FILE;
        return;
    }
    for (uintptr_t page = part.start; page < part.end; page += OS_PAGE_SIZE)
        page_set_add(&chunk_record(exchange->chunk)->restored, page_in_chunk(page));
}

enum exchange_result exchange_commit(struct exchanger *exchanger, struct exchange *exchange)
{
    ASSERT(world_is_stopped() && os_task_owns_descriptors() && !exchanger->is_spoilt);
    ASSERT(!chunk_is(exchange->chunk, CHUNK_DROPPED) && CHUNK_SIZE % exchanger->piece == 0);
    ASSERT(!exchange->to_file || !chunk_is(exchange->chunk, CHUNK_MANAGED));
    struct range part = exchange->part;
    /* The program's own writes show here. Only the kernel's can come later. */
    if (!catch_up(exchange, part.start - chunk_range(exchange->chunk).start, range_size(part),
                  !exchange->to_file))
        return EXCHANGE_CHANGED;
    for (uintptr_t place = part.start; place < part.end; place += exchanger->piece)
        if (commit_piece(exchanger, exchange, place) != EXCHANGE_DONE)
            return EXCHANGE_FAILED;
    if (!exchange->to_file)
        note_restored(exchange);
    return EXCHANGE_DONE;
}
