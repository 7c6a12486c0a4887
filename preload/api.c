/* The library's side of bilge.h. */
#include "bilge.h"
#include "collect/journal.h"
#include "collect/queries.h"
#include "collect/settings.h"
#include "collect/triggers.h"
#include "interpose.h"
#include "malloc/allocator.h"
#include "malloc/heap_figures.h"
#include "process/process.h"
#include "reclaim/exemptions.h"
#include "reclaim/finalizers.h"
#include "reclaim/weak.h"

/* These two are api_entry.S's way to the next two. */
size_t api_collect(void);
size_t api_check(void);
long api_collect_below(void *unused, uintptr_t stack_pointer);
long api_check_below(void *unused, uintptr_t stack_pointer);

static int active(void)
{
    return !activity_has_stood_down() && process_owns_malloc();
}

/* Not before the library's constructor, nor in a child that was forked behind its back. */
static bool can_look(void)
{
    return active() && activity_allows_caller();
}

long api_collect_below(void *unused, uintptr_t stack_pointer)
{
    (void)unused;
    if (!can_look())
        return 0;
    finalizers_revive();
    return (long)trigger_request(&(struct parking){ .stack_pointer = stack_pointer });
}

long api_check_below(void *unused, uintptr_t stack_pointer)
{
    (void)unused;
    return (long)(can_look() ? query_newly_lost(&(struct parking){ .stack_pointer = stack_pointer })
                             : BILGE_FAILED);
}

static struct bilge_amount amount_of(struct record_amount amount)
{
    return (struct bilge_amount){ amount.blocks, amount.bytes };
}

static int stats(struct bilge_statistics *out, size_t size)
{
    if (!active())
        return BILGE_INACTIVE;
    const struct record_collector *totals = &journal.totals;
    struct mallinfo2 heap = heap_figures();
    struct finalizer_counts finalizers = finalizers_count();
    uint64_t dead = journal.dead_blocks, made = threads_count_allocations();
    struct record_amount freed = { 0 };
    if (collector_settings.mode == RECORD_RECLAIMING) {
        freed = totals->reclaimed;
        record_amount_subtract(&freed, totals->spilled);
        record_amount_subtract(&freed, totals->let_go);
    }
    struct bilge_statistics all = {
        .live = amount_of(journal.live),
        .lost = amount_of(journal.lost),
        .reclaimed = amount_of(totals->reclaimed),
        .collections = { totals->collections[RECORD_BY_GROWTH],
                         totals->collections[RECORD_BY_PRESSURE],
                         totals->collections[RECORD_BY_IDLENESS],
                         totals->collections[RECORD_BY_REQUEST] },
        .max_pause_ns = totals->max_pause_ns,
        .total_pause_ns = totals->total_pause_ns,
        .blocks = { made, made > dead ? made - dead : 0, finalizers.waiting, finalizers.run, dead },
        .held_bytes = heap.arena,
        .used_bytes = heap.uordblks,
        .spilled = amount_of(totals->spilled),
        .dropped = amount_of(totals->let_go),
        .freed = amount_of(freed),
        .cold_bytes = totals->cold_bytes,
    };
    memcpy(out, &all, size < sizeof all ? size : sizeof all);
    return BILGE_OK;
}

static int first_stats(struct bilge_statistics *out)
{
    return stats(out, offsetof(struct bilge_statistics, spilled));
}

static int generation(const void *address)
{
    struct block block;
    if (!block_find_in_use((uintptr_t)address, &block))
        return -1;
    return (int)block_generation(block_read_tag(block));
}

static int find(const void *address, bool must_be_start, struct block *block)
{
    if (!active())
        return BILGE_INACTIVE;
    return block_find_in_use((uintptr_t)address, block) && tag_is_intact(block_read_tag(*block)) &&
                   (!must_be_start || block->start == (uintptr_t)address)
               ? BILGE_OK
               : BILGE_NOT_FOUND;
}

static int set_finalizer(void *start, bilge_finalizer *finalizer, void *data)
{
    struct block block;
    int status = find(start, true, &block);
    if (status != BILGE_OK)
        return status;
    /* Only a collection runs finalizers, so from now on growth starts them in any mode. */
    if (finalizer && !collector_settings.paced)
        collector_settings.paced = true;
    return finalizer_set(block, finalizer, data);
}

static int wait_for_finalizers(void)
{
    int status = active() ? finalizers_wait() : BILGE_INACTIVE;
    journal_note_hung_finalizer();
    return status;
}

static int dispose(void *start)
{
    struct block block;
    int status = find(start, true, &block);
    return status != BILGE_OK ? status : finalizer_dispose(block);
}

static int is_disposed(const void *address)
{
    struct block block;
    if (!block_find_in_use((uintptr_t)address, &block))
        return false;
    const struct attachment *attachment = attachment_find(block.start);
    return attachment && attachment->disposed;
}

static bilge_weak *weak_new(void *address)
{
    struct block block;
    int status = find(address, false, &block);
    if (status != BILGE_OK) {
        errno = status;
        return NULL;
    }
    bilge_weak *weak = allocate(sizeof *weak, false, CALLER(RECORD_MALLOC));
    if (weak && !weak_init(weak, block, (uintptr_t)address)) {
        release(weak, CALL_FRAME());
        errno = BILGE_NO_MEMORY;
        return NULL;
    }
    return weak;
}

static void *get_weak(bilge_weak *weak)
{
    return weak ? weak_get(weak) : NULL;
}

static void weak_free(bilge_weak *weak)
{
    release(weak, CALL_FRAME());
}

static size_t count_references(const void *address)
{
    struct block block;
    if (!can_look())
        return BILGE_FAILED;
    return block_find_in_use((uintptr_t)address, &block) ? query_references(block.start) : 0;
}

static size_t look_for_cycles(const void *address, struct cycle_question *question)
{
    struct block block;
    if (!can_look())
        return BILGE_FAILED;
    if (!block_find_in_use((uintptr_t)address, &block))
        return 0;
    question->start = block.start;
    return query_cycles(question);
}

static size_t count_cycles(const void *address)
{
    return look_for_cycles(address, &(struct cycle_question){ .which = SIZE_MAX });
}

static size_t find_cycle(const struct bilge_question *asked)
{
    _Static_assert(sizeof(struct bilge_link) == sizeof(struct cycle_link), "one layout");
    struct cycle_question question = { .which = asked->which,
                                       .links = (struct cycle_link *)asked->links,
                                       .capacity = asked->capacity };
    return look_for_cycles(asked->block, &question) == BILGE_FAILED ? BILGE_FAILED
                                                                    : question.length;
}

static int ignore(const void *address)
{
    return exempt_block((uintptr_t)address);
}

static int add_roots(const void *start, size_t size)
{
    return exempt_add_roots((struct range){ (uintptr_t)start, (uintptr_t)start + size });
}

static int remove_roots(const void *start, size_t size)
{
    return exempt_remove_roots((struct range){ (uintptr_t)start, (uintptr_t)start + size });
}

static int pause_collections(void)
{
    exempt_pause();
    return BILGE_OK;
}

EXPORT const struct bilge_interface bilge_interface_2 = {
    .active = active,
    .collect = api_collect,
    .check = api_check,
    .first_stats = first_stats,
    .generation = generation,
    .set_finalizer = set_finalizer,
    .wait_for_finalizers = wait_for_finalizers,
    .dispose = dispose,
    .is_disposed = is_disposed,
    .weak_new = weak_new,
    .weak_get = get_weak,
    .weak_free = weak_free,
    .count_references = count_references,
    .count_cycles = count_cycles,
    .find_cycle = find_cycle,
    .ignore = ignore,
    .add_roots = add_roots,
    .remove_roots = remove_roots,
    .pause = pause_collections,
    .resume = exempt_resume,
    .stats = stats,
};

/* What programs built with the header of 0.1.0 look for. */
EXPORT extern const struct bilge_interface bilge_interface_1
    __attribute__((alias("bilge_interface_2")));
