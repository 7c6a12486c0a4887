#include "spill/batch.h"

#include "spill/hazards.h"
#include "spill/pages.h"
#include "spill/store.h"

#include <sys/mman.h>

enum { GOOD_GAIN = CHUNK_PAGES / 8, FAIR_GAIN = CHUNK_PAGES / 32, LEAST_GAIN = 4 };

static const char no_calls[] = "spilling needs Linux 5.14, and a sandbox that allows vmsplice and "
                               "mremap; --discard needs neither";

static char *allocate_chunk(struct arena *arena)
{
    return (char *)align_up((uintptr_t)arena_allocate(arena, CHUNK_SIZE + OS_PAGE_SIZE),
                            OS_PAGE_SIZE);
}

bool batch_open(struct batch *batch, size_t capacity, struct arena *arena)
{
    *batch = (struct batch){ .arena = arena,
                             .transits = ARENA_ARRAY(arena, struct transit, capacity),
                             .capacity = capacity };
    if (!exchanger_open(&batch->exchanger, arena) || !chunks_make_records())
        batch->failure = "there was no memory or descriptor to spill with; raise the limit";
    return !batch->failure;
}

static void find_in_memory(size_t index, struct pagemap *pagemap, struct page_set *pages)
{
    *pages = (struct page_set){ 0 };
    pagemap->batch = (struct range){ 0 };
    for (struct range rest = chunk_range(index); rest.start < rest.end;) {
        struct range written = pagemap_first_written(pagemap, rest);
        for (uintptr_t page = written.start; page < written.end; page += OS_PAGE_SIZE)
            page_set_add(pages, page_in_chunk(page));
        rest.start = written.end;
    }
    page_set_subtract(pages, &chunk_record(index)->away);
}

/* The whole chunk is written again each time, so a small gain must be nearly all that is left. */
static bool is_worth_it(size_t gain, size_t in_memory)
{
    return (gain >= GOOD_GAIN && gain * 5 >= in_memory * 2) ||
           (gain >= FAIR_GAIN && gain * 4 >= in_memory * 3) ||
           (gain >= LEAST_GAIN && gain * 16 >= in_memory * 15);
}

bool batch_add(struct batch *batch, size_t index, struct pagemap *pagemap)
{
    struct transit *transit = &batch->transits[batch->count];
    struct page_set *resident = &transit->exchange.resident;
    struct chunk *chunk = chunk_record(index);
    ASSERT(batch->count < batch->capacity && !chunk_is(index, CHUNK_DROPPED));
    transit->exchange =
        (struct exchange){ index, transit->exchange.image,
                           .to_file = batch->purpose != BATCH_RESTORE, .part = chunk_range(index) };
    transit->done = false;
    if (!transit->exchange.image)
        transit->exchange.image = allocate_chunk(batch->arena);
    pages_find_lost(index, &transit->hold, &transit->lost);
    pages_find_laid_out(index, &transit->laid_out);
    find_in_memory(index, pagemap, resident);
    size_t in_memory = page_set_count(resident);
    page_set_subtract(&transit->lost, &chunk->hot);
    page_set_subtract(resident, batch->purpose == BATCH_COLD ? &transit->laid_out : &transit->lost);
    page_set_unite(resident, &chunk->hot);
    page_set_subtract(resident, &transit->lost);
    size_t staying = page_set_count(resident);
    transit->gain = in_memory > staying ? in_memory - staying : 0;
    bool worth_it = batch->purpose == BATCH_COLD ? transit->gain >= GOOD_GAIN
                                                 : is_worth_it(transit->gain, in_memory);
    if (!worth_it && batch->purpose != BATCH_RESTORE) {
        lanes_release_held(&transit->hold, NULL);
        chunk->hot = (struct page_set){ 0 };
        return false;
    }
    lanes_release_held(&transit->hold, &transit->lost);
    /* Taking the image touches them all. */
    chunk->away = (struct page_set){ 0 };
    batch->count++;
    return true;
}

void batch_add_to_restore(struct batch *batch, struct range part, struct pagemap *pagemap)
{
    ASSERT(batch->purpose == BATCH_RESTORE);
    batch_add(batch, chunk_of(part.start), pagemap);
    batch->transits[batch->count - 1].exchange.part = part;
}

static void prepare_in_memory(const struct exchange *exchange)
{
    os_unmap((void *)exchange->prepared, CHUNK_SIZE);
    if (os_map_at(exchange->prepared, CHUNK_SIZE) != 0)
        arena_abandon();
    uintptr_t start = chunk_range(exchange->chunk).start;
    for (size_t at = exchange->part.start - start; at < exchange->part.end - start;
         at += OS_PAGE_SIZE)
        if (!page_is_zero(exchange->image + at))
            memcpy((char *)exchange->prepared + at, exchange->image + at, OS_PAGE_SIZE);
}

/* A page may have come into use since the chunk was chosen. */
static void keep_all_that_is_in_use(struct transit *transit)
{
    for (size_t page = 0; page < CHUNK_PAGES; page++)
        if (!page_set_has(&transit->lost, page) &&
            !page_is_zero(transit->exchange.image + page * OS_PAGE_SIZE))
            page_set_add(&transit->exchange.resident, page);
}

/* Secrets are not even copied. What is locked after this, was not locked in the image. */
static void write_transit(struct batch *batch, struct transit *transit, uint64_t held_bytes,
                          const struct mappings *mappings)
{
    struct exchange *exchange = &transit->exchange;
    const char *hazard = hazard_in_mappings(mappings, exchange->part);
    uintptr_t place = (uintptr_t)allocate_chunk(mappings->arena);
    if (hazard) {
        batch->hazard = hazard;
        return;
    }
    store_note_waiting(chunk_is(exchange->chunk, CHUNK_ON_FILE));
    long error = exchange_take_image(&batch->exchanger, exchange);
    store_note_waiting(false);
    if (error) {
        batch->exchanger.is_spoilt = true;
        batch->failure = chunk_is(exchange->chunk, CHUNK_MANAGED) && exchange->to_file
                             ? hazard_of_special_pages
                             : no_calls;
    } else if (!exchange->to_file) {
        exchange->prepared = place;
        prepare_in_memory(exchange);
    } else if (!chunk_is(exchange->chunk, CHUNK_MANAGED) &&
               !(batch->failure = store_find_refusal())) {
        if (batch->purpose == BATCH_LOST && chunk_record(exchange->chunk)->cold_pages == 0)
            keep_all_that_is_in_use(transit);
        batch->failure = store_write(exchange->image, &exchange->resident, place, held_bytes);
        exchange->prepared = batch->failure ? 0 : place;
    }
}

void batch_write(struct batch *batch, uint64_t held_bytes, struct arena *scratch)
{
    struct mappings mappings = { .arena = scratch };
    if (!mappings_read(&mappings, true))
        batch->failure = failure_cause_text(FAILURE_NO_MAPS);
    for (size_t i = 0; i < batch->count && !batch->failure; i++)
        write_transit(batch, &batch->transits[i], held_bytes + i * CHUNK_SIZE, &mappings);
}

void batch_commit(struct batch *batch, const struct world *world, struct arena *scratch)
{
    struct range parts[BATCH_MOST] = { 0 };
    const char *hazards[BATCH_MOST] = { 0 };
    for (size_t i = 0; i < batch->count; i++)
        parts[i] = batch->transits[i].exchange.part;
    hazards_find(world, parts, batch->count, hazards, scratch);
    for (size_t i = 0; i < batch->count && !batch->exchanger.is_spoilt; i++) {
        struct transit *transit = &batch->transits[i];
        struct exchange *exchange = &transit->exchange;
        if (!exchange->prepared || (exchange->to_file && chunk_is(exchange->chunk, CHUNK_MANAGED)))
            continue;
        if (hazards[i]) {
            batch->hazard = hazards[i];
            continue;
        }
        enum exchange_result result = exchange_commit(&batch->exchanger, exchange);
        if ((batch->exchanger.is_spoilt = result == EXCHANGE_FAILED))
            batch->failure = no_calls;
        transit->done = result == EXCHANGE_DONE;
        /* Before the program runs, which may take a lost block back. */
        if (transit->done && exchange->to_file) {
            page_set_subtract(&transit->lost, &chunk_record(exchange->chunk)->used);
            page_set_unite(&chunk_record(exchange->chunk)->away, &transit->lost);
        }
    }
}

static void note_on_file(const struct transit *transit, bool credits_ledger,
                         struct batch_result *result)
{
    const struct exchange *exchange = &transit->exchange;
    struct chunk *chunk = chunk_record(exchange->chunk);
    struct record_amount more =
        pages_credit(exchange->chunk, &transit->lost, exchange->image, credits_ledger);
    if (chunk->spilled_by != depot_first_own_id())
        chunk->spilled = (struct record_amount){ 0 };
    chunk->spilled_by = depot_first_own_id();
    record_amount_add(&chunk->spilled, more);
    record_amount_add(&result->spilled, more);
    chunk->hot = (struct page_set){ 0 };
    chunk->resident_pages = (uint32_t)page_set_count(&exchange->resident);
    chunk->cold_pages = 0;
    for (size_t page = 0; page < CHUNK_PAGES; page++)
        chunk->cold_pages += !page_set_has(&transit->lost, page) &&
                             !page_set_has(&chunk->used, page) &&
                             !page_set_has(&exchange->resident, page) &&
                             !page_is_zero(exchange->image + page * OS_PAGE_SIZE);
    /* With no page to watch, the kernel may read ahead. */
    if (page_set_count(&transit->lost) == 0)
        os_syscall(SYS_madvise, chunk_range(exchange->chunk).start, CHUNK_SIZE, MADV_NORMAL);
    result->freed_bytes += transit->gain * OS_PAGE_SIZE;
}

struct batch_result batch_finish(struct batch *batch, bool credits_ledger)
{
    struct batch_result result = { 0 };
    for (struct transit *transit = batch->transits; transit < batch->transits + batch->count;
         transit++) {
        struct chunk *chunk = chunk_record(transit->exchange.chunk);
        result.chunks += transit->done;
        if (transit->done && transit->exchange.to_file) {
            note_on_file(transit, credits_ledger, &result);
        } else {
            lanes_release_held(&transit->hold, NULL);
            chunk->cold_pages = 0;
        }
        chunk->failures = transit->done ? 0 : chunk->failures + 1;
        if (!transit->done)
            chunk->new_losses = CHUNK_SIZE;
    }
    batch->count = 0;
    return result;
}
