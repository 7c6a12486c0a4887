#include "backtrace/returns.h"

#include "backtrace/modules.h"
#include "backtrace/writer.h"
#include "os/memory.h"

#include <string.h>

enum { FIRST_CAPACITY = 256 };

/* An entry that matches no address and may be used again, but does not end a search. */
#define FORGOTTEN UINTPTR_MAX

struct return_table *_Atomic returns_table;

static struct return_point *put(struct return_table *table, uintptr_t address, frame_id frame,
                                struct unwind_rule rule)
{
    for (size_t at = returns_hash(address);; at++) {
        struct return_point *point = &table->entries[at & table->mask];
        if (point->address && point->address != FORGOTTEN)
            continue;
        table->count += !point->address;
        point->frame = frame;
        point->rule = rule;
        atomic_store_explicit(&point->address, address, memory_order_release);
        return point;
    }
}

static bool make_room(void)
{
    const struct return_table *old = returns_table;
    if (old && old->count < old->mask / 2)
        return true;
    size_t in_use = 0, capacity = FIRST_CAPACITY;
    for (size_t at = 0; old && at <= old->mask; at++)
        in_use += old->entries[at].address && old->entries[at].address != FORGOTTEN;
    while (capacity < 3 * in_use)
        capacity *= 2;
    size_t size = sizeof *old + capacity * sizeof old->entries[0];
    struct return_table *table = os_map_private(size);
    if (!table)
        return false;
    /* A page that is read before it is written faults twice. */
    memset(table, 0, size);
    table->mask = capacity - 1;
    for (size_t at = 0; old && at <= old->mask; at++) {
        const struct return_point *point = &old->entries[at];
        if (point->address && point->address != FORGOTTEN)
            put(table, point->address, point->frame, point->rule);
    }
    returns_table = table;
    return true;
}

static bool find_rule_in_file(uint32_t module, uintptr_t call, struct unwind_rule *rule)
{
    struct fde fde;
    if (!writer_enter())
        return false;
    bool found = modules_find_in_file(module, call, &fde);
    if (found)
        *rule = rule_from_fde(&fde, call);
    writer_leave();
    return found;
}

const struct return_point *returns_learn(uintptr_t address)
{
    /* A call may be the last instruction of its function. */
    uintptr_t call = address - 1;
    if (!modules_contain(call) || !writer_enter())
        return NULL;
    const uint8_t *eh_frame_header;
    uint32_t index = modules_note(call, &eh_frame_header);
    writer_leave();
    if (index == RECORD_NONE)
        return NULL;

    const struct module *module = modules_get(index);
    struct unwind_rule rule = rule_find(call, eh_frame_header, module->start, module->end);
    /* The loader's entry point has no table, and no caller either. */
    bool lacks_table = rule.kind == RULE_GUESSED && !modules_is_loader(call) &&
                       !find_rule_in_file(index, call, &rule);
    frame_id frame = depot_intern_frame(
        (struct record_frame){ address - module->load_bias, index, lacks_table });
    if (frame == FRAME_NONE || !writer_enter())
        return NULL;
    const struct return_point *point = returns_find(address);
    if (!point && make_room())
        point = put(returns_table, address, frame, rule);
    writer_leave();
    return point;
}

void returns_forget(uintptr_t start, uintptr_t end)
{
    struct return_table *table = returns_table;
    for (size_t at = 0; table && at <= table->mask; at++)
        if (table->entries[at].address > start && table->entries[at].address <= end)
            table->entries[at].address = FORGOTTEN;
}
