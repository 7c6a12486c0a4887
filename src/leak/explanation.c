#include "leak/explanation.h"

#include "heap/ordinals.h"

/* Deeper owners are told as siblings, so that no reader needs deep recursion. */
enum { DEEPEST_GROUP = 32, SAMPLE_BYTES = 64 };

void explanation_init(struct explanation *explanation, struct arena *arena,
                      const struct explanation *earlier)
{
    *explanation = (struct explanation){ .group_of_key.arena = arena,
                                         .key_of_stack.arena = arena,
                                         .with_contents = earlier->with_contents };
    vector_copy(&explanation->groups, &earlier->groups, arena);
    vector_copy(&explanation->identities, &earlier->identities, arena);
    vector_copy(&explanation->cycles, &earlier->cycles, arena);
    vector_copy(&explanation->edges, &earlier->edges, arena);
    vector_copy(&explanation->heirs, &earlier->heirs, arena);
    vector_copy(&explanation->contents, &earlier->contents, arena);
    for (size_t group = 0; group < explanation->groups.count; group++)
        map_set(&explanation->group_of_key, explanation->identities.items[group].key, group + 1);
}

uint64_t stack_hash(stack_id stack, uint32_t frames)
{
    struct stack_trace trace;
    depot_get(stack, &trace);
    uint64_t hash = hash_add(0, trace.allocator);
    for (uint32_t i = 0; i < trace.count && i < frames; i++)
        hash = hash_add(hash_add(hash, trace.frames[i].module), trace.frames[i].offset);
    return hash | 1;
}

uint64_t explanation_stack_key(struct explanation *explanation, stack_id stack)
{
    uint64_t key = map_get(&explanation->key_of_stack, stack);
    if (!key)
        map_set(&explanation->key_of_stack, stack, key = stack_hash(stack, RECORD_MAX_FRAMES));
    return key;
}

uint32_t explanation_group(struct explanation *explanation, uint64_t key, uint32_t owner,
                           stack_id stack, enum record_kind kind)
{
    uint64_t known = map_get(&explanation->group_of_key, key);
    if (known)
        return (uint32_t)known - 1;
    struct group_identity identity = { key, key, 0 };
    if (owner != RECORD_NONE) {
        while (kind != RECORD_CYCLE && explanation->identities.items[owner].depth >= DEEPEST_GROUP)
            owner = explanation->groups.items[owner].owner;
        identity.finding = explanation->identities.items[owner].finding;
        identity.depth = explanation->identities.items[owner].depth + 1;
    }
    vector_push(&explanation->identities, identity);
    vector_push(&explanation->groups,
                (struct record_group){ owner, stack, kind, .cycle = RECORD_NONE });
    map_set(&explanation->group_of_key, key, explanation->groups.count);
    return (uint32_t)explanation->groups.count - 1;
}

static void add_to(struct record_amount *amount, size_t bytes)
{
    amount->blocks++;
    amount->bytes += bytes;
}

void explanation_count(struct explanation *explanation, uint32_t index, struct found_block found,
                       bool reclaimed)
{
    struct record_group *group = &explanation->groups.items[index];
    size_t size = block_requested(found_block_place(found), found.tag);
    if (group->amount.blocks == 0 && explanation->with_contents &&
        is_wholly_readable((struct range){ found.start, found.start + SAMPLE_BYTES })) {
        group->contents_start = (uint32_t)explanation->contents.count;
        group->contents_size = size < SAMPLE_BYTES ? (uint32_t)size : SAMPLE_BYTES;
        vector_append(&explanation->contents, (const char *)found.start, group->contents_size);
    }
    block_label label = ordinals_label(found.start, tag_stack(found.tag));
    if (label && (!group->sample || label < group->sample))
        group->sample = label;
    add_to(&group->amount, size);
    if (reclaimed)
        add_to(&group->reclaimed, size);
    group->generations[block_generation(found.tag)]++;
}

void explanation_add_plain(struct explanation *explanation, struct found_block found,
                           enum record_kind kind)
{
    stack_id stack = tag_stack(found.tag);
    uint64_t key = hash_add(explanation_stack_key(explanation, stack), kind);
    explanation_count(explanation, explanation_group(explanation, key, RECORD_NONE, stack, kind),
                      found, false);
}
