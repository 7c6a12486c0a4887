#include "backtrace/sites.h"

#include "backtrace/modules.h"
#include "backtrace/writer.h"
#include "os/memory.h"

#include <string.h>

enum { FIRST_CAPACITY = 256 };

/* An entry that matches no address and may be used again, but does not end a search. */
#define FORGOTTEN UINTPTR_MAX

struct site_table *_Atomic sites_table;

static struct site *put(struct site_table *table, uintptr_t address, frame_id frame,
                        struct unwind_rule rule)
{
    for (size_t at = sites_hash(address);; at++) {
        struct site *site = &table->entries[at & table->mask];
        if (site->address && site->address != FORGOTTEN)
            continue;
        table->count += !site->address;
        site->frame = frame;
        site->rule = rule;
        atomic_store_explicit(&site->address, address, memory_order_release);
        return site;
    }
}

static bool make_room(void)
{
    const struct site_table *old = sites_table;
    if (old && old->count < old->mask / 2)
        return true;
    size_t capacity = old ? (old->mask + 1) * 2 : FIRST_CAPACITY;
    size_t size = sizeof *old + capacity * sizeof old->entries[0];
    struct site_table *table = os_map_private(size);
    if (!table)
        return false;
    /* A page that is read before it is written faults twice. */
    memset(table, 0, size);
    table->mask = capacity - 1;
    for (size_t at = 0; old && at <= old->mask; at++) {
        const struct site *site = &old->entries[at];
        if (site->address && site->address != FORGOTTEN)
            put(table, site->address, site->frame, site->rule);
    }
    sites_table = table;
    return true;
}

const struct site *sites_learn(uintptr_t address)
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
    frame_id frame = depot_intern_frame(index, address - module->load_bias);
    if (frame == FRAME_NONE || !writer_enter())
        return NULL;
    const struct site *site = sites_find(address);
    if (!site && make_room())
        site = put(sites_table, address, frame, rule);
    writer_leave();
    return site;
}

void sites_forget(uintptr_t start, uintptr_t end)
{
    struct site_table *table = sites_table;
    for (size_t at = 0; table && at <= table->mask; at++)
        if (table->entries[at].address > start && table->entries[at].address <= end)
            table->entries[at].address = FORGOTTEN;
}
