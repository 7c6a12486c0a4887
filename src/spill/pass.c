#include "spill/pass.h"

#include "os/task.h"

#include <sys/mman.h>

/* A chunk that has been left out this often is worth a word in the report. */
enum { STUBBORN = 3 };

static struct os_task stopper; /* belongs to the holder of the collector lock */

struct notice_terms pass_notice_terms(const struct pass *pass, bool by_program)
{
    const struct pagemap *pagemap = &pass->pagemap;
    return (struct notice_terms){ pagemap->source == PAGEMAP_EXACT ? pagemap->file : -1, by_program,
                                  pass->is_dry_run };
}

bool pass_run(struct pass *pass, void (*job)(void *), void *argument)
{
    if (!os_task_owns_descriptors())
        return false;
    os_task_close_descriptors(-1);
    pagemap_open(&pass->pagemap);
    arena_try(job, argument);
    arena_release(&pass->scratch);
    arena_release(&pass->arena);
    return true;
}

static bool is_candidate(const struct pass *pass, size_t index)
{
    if (chunk_is(index, CHUNK_DROPPED | CHUNK_MANAGED) ||
        (pass->batch.purpose == BATCH_LOST && !chunk_is(index, CHUNK_HAS_LOSSES)))
        return false;
    struct chunk *chunk = chunk_record(index);
    size_t pages = chunk_is(index, CHUNK_ON_FILE) ? chunk->resident_pages : CHUNK_PAGES;
    /* One that keeps failing is tried ever more rarely. */
    if (chunk->failures > 1 &&
        pass->round % (1U << (chunk->failures < 8 ? chunk->failures : 8)) != 0)
        return false;
    if (pass->batch.purpose == BATCH_COLD)
        return true;
    if (chunk->new_losses <= pages * OS_PAGE_SIZE / 16 ||
        (chunk_is(index, CHUNK_IN_LANES) && !lanes_chunk_is_whole(index)))
        return false;
    chunk->new_losses = 0;
    return true;
}

void pass_choose(void *argument)
{
    struct pass *pass = argument;
    struct batch *batch = &pass->batch;
    for (; pass->left > 0 && batch->count < batch->capacity; pass->left--, pass->next++) {
        if (pass->next >= chunk_count())
            pass->next = 0;
        if (!chunks_make_records() || !is_candidate(pass, pass->next))
            continue;
        pages_notice_use(pass->next, pass_notice_terms(pass, true));
        batch_add(batch, pass->next, &pass->pagemap);
    }
}

void pass_write(void *argument)
{
    struct pass *pass = argument;
    batch_write(&pass->batch, pass->footprint.files * CHUNK_SIZE, &pass->scratch);
}

static void commit_stopped(void *argument)
{
    struct pass *pass = argument;
    batch_commit(&pass->batch, &pass->world, &pass->scratch);
}

void pass_commit(struct pass *pass)
{
    bool any = false;
    for (size_t i = 0; i < pass->batch.count; i++)
        any |= pass->batch.transits[i].exchange.prepared != 0;
    if (!any)
        return;
    footprint_has_files = true;
    enum failure_cause failure = world_stop(&pass->world, &pass->scratch, &stopper);
    if (!failure && !arena_try(commit_stopped, pass))
        failure = FAILURE_NO_MEMORY;
    world_resume(&pass->world);
    pass->note_pause(pass->world.pause_ns);
    if (failure)
        pass->batch.failure = failure_cause_text(failure);
}

struct pass_result pass_finish(struct pass *pass)
{
    const char *hazard = NULL;
    struct batch *batch = &pass->batch;
    for (size_t i = 0; i < batch->count && batch->hazard; i++)
        if (!batch->transits[i].done &&
            chunk_record(batch->transits[i].exchange.chunk)->failures + 1 >= STUBBORN)
            hazard = batch->hazard;
    batch->hazard = NULL;
    struct batch_result result = batch_finish(batch, !pass->is_dry_run);
    size_t in_heap = pass->footprint.in_heap;
    pass->footprint.in_heap = in_heap > result.freed_bytes ? in_heap - result.freed_bytes : 0;
    footprint_count_files(&pass->footprint);
    arena_release(&pass->scratch);
    return (struct pass_result){ result.spilled, hazard };
}

/* Pages that were only read are still on disk, so the kernel can take them back by itself. */
void pass_release_clean_pages(void *argument)
{
    struct pass *pass = argument;
    for (size_t index = 0; index < chunk_count(); index++) {
        if (chunk_is(index, CHUNK_ON_FILE) && chunk_record(index)->cold_pages > 0) {
            pages_notice_use(index, pass_notice_terms(pass, true));
            os_syscall(SYS_madvise, chunk_range(index).start, CHUNK_SIZE, MADV_PAGEOUT);
        }
    }
}
