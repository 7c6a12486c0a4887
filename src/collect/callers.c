#include "collect/callers.h"

#include "backtrace/modules.h"
#include "base/map.h"

/* A path is a stack's innermost frames, known by their hash. */
enum {
    PATH_WANTED = 1, /* a stack of the record starts with it */
    PATH_LOSES = 2,  /* one of those has lost blocks */
    PATH_SHARED = 4,
    PATH_SPARED = 8,
    PATH_FLAG_BITS = 4, /* above these is the hash of the first longer path seen */
};

bool callers_get(stack_id id, struct stack_trace *trace)
{
    depot_get(id, trace);
    uint32_t kept = 0;
    for (const struct record_frame *at = trace->frames; at < trace->frames + trace->count; at++)
        if (at->module == RECORD_NONE || !modules_get(at->module)->is_bilge)
            trace->frames[kept++] = *at;
    bool was_full = trace->count == RECORD_MAX_FRAMES;
    trace->count = kept;
    return was_full;
}

static uint64_t extend(uint64_t path, struct record_frame frame)
{
    return hash_add(hash_add(path, frame.module), frame.offset);
}

static void note_callers(struct map *paths, const struct stack_trace *trace)
{
    uint64_t path = extend(0, trace->frames[0]), state = map_get(paths, path);
    for (size_t i = 1; state && i < trace->count && i <= RECORD_COMPARED_FRAMES; i++) {
        uint64_t longer = extend(path, trace->frames[i]), longer_state = map_get(paths, longer);
        uint64_t first = state >> PATH_FLAG_BITS, caller = longer >> PATH_FLAG_BITS;
        state |= !first ? caller << PATH_FLAG_BITS : first != caller ? PATH_SHARED : 0;
        map_set(paths, path, state | (longer_state & PATH_LOSES ? 0 : PATH_SPARED));
        path = longer;
        state = longer_state;
    }
}

void callers_compare(struct arena *arena, struct record_stack *stacks, size_t count,
                     size_t lost_count, const struct record_frame *frames)
{
    struct map paths = { .arena = arena };
    for (size_t s = 0; s < count; s++) {
        uint64_t path = 0;
        for (size_t i = 0; i < stacks[s].frame_count && i <= RECORD_COMPARED_FRAMES; i++) {
            path = extend(path, frames[stacks[s].first_frame + i]);
            map_set(&paths, path,
                    map_get(&paths, path) | PATH_WANTED | (s < lost_count ? PATH_LOSES : 0));
        }
    }
    for (stack_id id = STACK_UNKNOWN + 1, end = depot_id_limit(); count > 0 && id < end; id++) {
        struct stack_trace trace;
        callers_get(id, &trace);
        if (trace.count > 0 && trace.allocator != RECORD_FREE)
            note_callers(&paths, &trace);
    }
    for (struct record_stack *stack = stacks; stack < stacks + count; stack++) {
        uint64_t path = 0;
        for (size_t i = 0; i < stack->frame_count && i < RECORD_COMPARED_FRAMES; i++) {
            path = extend(path, frames[stack->first_frame + i]);
            uint64_t state = map_get(&paths, path);
            stack->shared_frames |= (uint32_t)((state & PATH_SHARED) != 0) << i;
            stack->spared_frames |= (uint32_t)((state & PATH_SPARED) != 0) << i;
        }
    }
}
