/* A stack is five runs of six frames, and each distinct run is stored once. Recursion makes very
 * many stacks out of few runs. A tree of outer frames would share little among them, since a deep
 * stack is cut off at a different frame at each depth. */
#include "backtrace/depot.h"

#include "backtrace/tuples.h"

enum { RUNS = RECORD_MAX_FRAMES / TUPLE_WORDS, KIND_WORD = RUNS, GENERATION_SHIFT = 8 };

_Static_assert(RECORD_MAX_FRAMES == RUNS * TUPLE_WORDS && (int)KIND_WORD < TUPLE_WORDS,
               "a stack's runs and kind fill one tuple");
_Static_assert((int)STACK_ID_BITS == TUPLE_ID_BITS, "a stack's id is its tuple's");

static struct tuples known_frames, known_runs, known_stacks;
static uint32_t generation;
static stack_id first_own_id;
static _Atomic bool has_failed;

frame_id depot_intern_frame(struct record_frame frame)
{
    struct tuple tuple = { { frame.module, (uint32_t)frame.offset, (uint32_t)(frame.offset >> 32),
                             frame.lacks_table } };
    return tuples_intern(&known_frames, &tuple);
}

struct record_frame depot_get_frame(frame_id id)
{
    const uint32_t *words = tuples_get(&known_frames, id)->words;
    return (struct record_frame){ (uint64_t)words[2] << 32 | words[1], words[0], words[3] };
}

static stack_id intern_stack(enum record_allocator allocator,
                             const frame_id frames[RECORD_MAX_FRAMES])
{
    if (frames[0] == FRAME_NONE)
        return STACK_UNKNOWN;
    struct tuple stack = { .words[KIND_WORD] = generation << GENERATION_SHIFT | allocator };
    size_t count = 1;
    while (count < RUNS && frames[count * TUPLE_WORDS] != FRAME_NONE)
        count++;
    tuples_intern_all(&known_runs, (const struct tuple *)frames, count, stack.words);
    for (size_t run = 0; run < count; run++)
        if (!stack.words[run])
            return STACK_UNKNOWN;
    return tuples_intern(&known_stacks, &stack);
}

stack_id depot_intern_stack(enum record_allocator allocator,
                            const frame_id frames[RECORD_MAX_FRAMES])
{
    stack_id id = intern_stack(allocator, frames);
    if (id == STACK_UNKNOWN)
        has_failed = true;
    return id;
}

bool depot_has_disowned_blocks(void)
{
    return has_failed && first_own_id > STACK_UNKNOWN;
}

void depot_get(stack_id id, struct stack_trace *trace)
{
    const struct tuple *stack = tuples_get(&known_stacks, id);
    trace->allocator = stack->words[KIND_WORD] % (1 << GENERATION_SHIFT);
    for (trace->count = 0; trace->count < RECORD_MAX_FRAMES; trace->count++) {
        const struct tuple *run = tuples_get(&known_runs, stack->words[trace->count / TUPLE_WORDS]);
        frame_id frame = run->words[trace->count % TUPLE_WORDS];
        if (frame == FRAME_NONE)
            break;
        trace->frames[trace->count] = depot_get_frame(frame);
    }
}

stack_id depot_first_own_id(void)
{
    return first_own_id;
}

stack_id depot_id_limit(void)
{
    return known_stacks.count + 1;
}

void depot_start_generation(void)
{
    has_failed = false;
    generation++;
    first_own_id = depot_id_limit();
}
