#include "reclaim/exemptions.h"

#include "base/map.h"
#include "reclaim/attachments.h"

#include <errno.h>
#include <sys/mman.h>

enum { BUCKETS = 4096, DECLARATIONS_PER_MAPPING = 1024 };

/* A stop can land anywhere, so one store links a declaration in and one takes it out. */
struct declaration {
    struct range range;
    struct declaration *_Atomic next;
};

/* Changed under the attachments' lock. */
static struct declaration *_Atomic buckets[BUCKETS], *spares;
static _Atomic size_t declared;

static _Atomic uint32_t pauses;

int exempt_block(uintptr_t address)
{
    struct block block;
    if (!block_find_in_use(address, &block))
        return EINVAL;
    /* A block whose tag is damaged is kept as it is. */
    block_tag tag = block_read_tag(block);
    while (tag_is_intact(tag) && !tag_is_freed(tag) &&
           !atomic_compare_exchange_weak(block.tag, &tag, tag_with_state(tag, BLOCK_IGNORED)))
        continue;
    return 0;
}

void exempt_new_blocks(void)
{
    struct thread *self = thread_self();
    if (self && self->ignore_depth++ == 0)
        self->state_bits = tag_state_bits(BLOCK_IGNORED);
}

int stop_exempting_new_blocks(void)
{
    struct thread *self = thread_self();
    if (self && self->ignore_depth == 0)
        return EINVAL;
    if (self && --self->ignore_depth == 0)
        self->state_bits = tag_state_bits(thread_usual_state);
    return 0;
}

static struct declaration *_Atomic *bucket_of(struct range range)
{
    return &buckets[hash_add(range.start, range.end) % BUCKETS];
}

static struct declaration *take_spare(void)
{
    if (!spares) {
        spares = os_map_private(DECLARATIONS_PER_MAPPING * sizeof *spares);
        for (size_t i = 1; spares && i < DECLARATIONS_PER_MAPPING; i++)
            spares[i - 1].next = &spares[i];
    }
    struct declaration *spare = spares;
    spares = spare ? spare->next : NULL;
    return spare;
}

int exempt_add_roots(struct range range)
{
    if (range.end < range.start)
        return EINVAL;
    attachments_lock();
    struct declaration *declaration = take_spare();
    if (declaration) {
        declaration->range = range;
        declaration->next = *bucket_of(range);
        declared++;
        *bucket_of(range) = declaration;
    }
    attachments_unlock();
    return declaration ? 0 : ENOMEM;
}

int exempt_remove_roots(struct range range)
{
    attachments_lock();
    struct declaration *_Atomic *link = bucket_of(range), *found;
    while ((found = *link) && (found->range.start != range.start || found->range.end != range.end))
        link = &found->next;
    if (found) {
        *link = found->next;
        declared--;
        found->next = spares;
        spares = found;
    }
    attachments_unlock();
    return found ? 0 : EINVAL;
}

/* What the program has written to a file's or a shared mapping is a root already, and reading the
 * rest could fault. That leaves the heap and the stacks. */
void exempt_declare_roots(struct roots *roots)
{
    if (declared == 0)
        return;
    struct ranges wanted = { .arena = roots->arena }, left_out = wanted, readable = wanted;
    for (size_t i = 0; i < BUCKETS; i++)
        for (const struct declaration *one = buckets[i]; one; one = one->next)
            if (range_size(one->range) > 0)
                vector_push(&wanted, one->range);
    uintptr_t end = 0;
    vector_each(mapping, &roots->at_stop) {
        if (mapping->protection & PROT_READ && !mapping->has_file && !mapping->shared &&
            !mapping->device && mapping->written) {
            vector_push(&left_out, (struct range){ end, mapping->range.start });
            end = mapping->range.end;
        }
    }
    vector_push(&left_out, (struct range){ end, UINTPTR_MAX });
    vector_push(&left_out, (struct range){ OS_WINDOW_START, OS_HEAP_START });
    ranges_normalize(&wanted);
    ranges_normalize(&left_out);
    vector_each(range, &wanted)
        ranges_add_difference(&readable, *range, &left_out);
    vector_each(range, &readable)
        roots_add(roots, ROOT_DECLARED, 0, *range);
}

void exempt_pause(void)
{
    pauses++;
}

int exempt_resume(void)
{
    uint32_t count = pauses;
    while (count > 0 && !atomic_compare_exchange_weak(&pauses, &count, count - 1))
        continue;
    return count > 0 ? 0 : EINVAL;
}

bool exempt_is_paused(void)
{
    return pauses > 0;
}
