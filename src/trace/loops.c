/* The loop is all that was first seen at or after its head. Each instruction there has a known
 * successor, so the only ways out are the edges that lead to any other instruction. */
#include "trace/loops.h"

enum { VISITS_BEFORE_SKIP = 3 };

static size_t find(const struct loop *loop, uint64_t pc)
{
    size_t index = 0;
    while (index < loop->count && loop->seen[index].pc != pc)
        index++;
    return index;
}

void loop_visit(struct loop *loop, uint64_t pc, const struct instruction *instruction)
{
    size_t previous = loop->cursor, next = previous + 1;
    /* A signal came before the instruction could run, so it is not its own successor. */
    if (loop->count > 0 && loop->seen[previous].pc == pc) {
        loop->went_back = false;
        return;
    }
    loop->cursor = next < loop->count && loop->seen[next].pc == pc ? next : find(loop, pc);
    loop->went_back = loop->cursor <= previous;
    if (loop->count > 0)
        loop->seen[previous].successor = pc;
    if (loop->cursor == LOOP_MOST_INSTRUCTIONS)
        loop->cursor = loop->count = 0;
    if (loop->cursor == loop->count)
        loop->seen[loop->count++] = (struct loop_instruction){ pc, .instruction = *instruction };
    loop->seen[loop->cursor].visits++;
}

struct exits {
    const struct loop *loop;
    struct loop_exit *items;
    size_t count, room;
};

static void add_exit(struct exits *exits, uint64_t from, uint64_t to)
{
    size_t index = find(exits->loop, to);
    if (to != from && index >= exits->loop->cursor && index < exits->loop->count)
        return;
    for (size_t i = 0; i < exits->count && i < exits->room; i++)
        if (exits->items[i].to == to) {
            exits->items[i].from = 0;
            return;
        }
    if (exits->count < exits->room)
        exits->items[exits->count] = (struct loop_exit){ from, to };
    exits->count++;
}

size_t loop_find_exits(const struct loop *loop, struct loop_exit *items, size_t room)
{
    if (!loop->went_back || loop->seen[loop->cursor].visits < VISITS_BEFORE_SKIP)
        return 0;
    struct exits exits = { loop, items, 0, room };
    for (size_t i = loop->cursor; i < loop->count && exits.count <= room; i++) {
        const struct loop_instruction *seen = &loop->seen[i];
        if (seen->instruction.kind == INSTRUCTION_BRANCH) {
            add_exit(&exits, seen->pc, seen->instruction.target);
            add_exit(&exits, seen->pc, seen->instruction.next);
        } else {
            bool is_computed = seen->instruction.kind == INSTRUCTION_COMPUTED_JUMP;
            add_exit(&exits, seen->pc, is_computed ? seen->pc : seen->successor);
        }
    }
    return exits.count <= room ? exits.count : 0;
}
