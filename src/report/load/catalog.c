#include "report/load/catalog.h"

#include "report/support/printable.h"
#include "report/symbols/symbols.h"

#include <limits.h>
#include <string.h>

static struct module *new_module(struct report *report, const char *path, const uint8_t *build_id,
                                 size_t build_id_size)
{
    const struct report_settings *settings = &report->settings;
    struct module *module = POOL_NEW(report->pool, struct module, 1);
    module->build_id = hexadecimal(report->pool, build_id, build_id_size);
    module->path = pool_string(report->pool, path);
    module->name = basename(module->path);
    module->is_users = !module_is_bilge(module) &&
                       (settings->is_users ? settings->is_users(path, settings->context)
                                           : module_is_users_by_default(path));
    return module;
}

struct module *catalog_module(struct report *report, const char *path, const uint8_t *build_id,
                              size_t build_id_size, const bool *is_users)
{
    struct {
        size_t load;
        uint8_t owner;
        uint8_t build_id[RECORD_MAX_BUILD_ID];
        char path[PATH_MAX];
    } key;
    /* Without a build id, nothing shows that two processes ran the same file. */
    key.load = build_id_size ? 0 : report->catalog->loads;
    /* Records that were saved under different options each keep their own answer. */
    key.owner = is_users ? 1 + *is_users : 0;
    memset(key.build_id, 0, sizeof key.build_id);
    if (build_id_size)
        memcpy(key.build_id, build_id, build_id_size);
    const char *end = mempcpy(key.path, path, strnlen(path, sizeof key.path));
    void **slot = table_slot(report->catalog->modules, &key, (size_t)(end - (const char *)&key));
    if (!*slot) {
        struct module *module = *slot = new_module(report, path, build_id, build_id_size);
        if (is_users)
            module->is_users = *is_users;
    }
    return *slot;
}

struct frame *catalog_frame(struct report *report, struct module *module, uint64_t offset)
{
    struct frame frame = { .module = module, .offset = offset };
    void **slot = table_slot(report->catalog->frames, &frame, offsetof(struct frame, places));
    if (!*slot)
        *slot = pool_copy(report->pool, &frame, sizeof frame);
    return *slot;
}

struct stack *catalog_stack(struct report *report, enum record_allocator allocator,
                            struct frame *const *frames, size_t frame_count)
{
    uintptr_t key[1 + RECORD_MAX_FRAMES] = { allocator };
    for (size_t i = 0; i < frame_count; i++)
        key[1 + i] = (uintptr_t)frames[i];
    void **slot = table_slot(report->catalog->stacks, key, (1 + frame_count) * sizeof *key);
    if (!*slot) {
        struct stack stack = {
            .allocator = allocator,
            .frames = pool_copy(report->pool, frames, frame_count * sizeof(struct frame *)),
            .frame_count = frame_count,
        };
        *slot = pool_copy(report->pool, &stack, sizeof stack);
    }
    return *slot;
}

/* The helpers may be inlined, so the rest may start within a frame. A copy of that frame has fewer
 * places, and stays out of the catalog, where an address stands for all of them. */
struct reference catalog_reference(struct report *report, struct stack *whole, size_t helper_count)
{
    size_t depth = stack_depth(whole), first = 0, inlined = helper_count;
    while (first < depth && inlined >= whole->frames[first]->place_count)
        inlined -= whole->frames[first++]->place_count;
    if (helper_count == 0 || first == depth)
        return (struct reference){ .whole = whole, .stack = whole };
    struct stack *rest = POOL_NEW(report->pool, struct stack, 1);
    rest->allocator = whole->allocator;
    rest->frame_count = whole->frame_count - first;
    rest->frames =
        pool_copy(report->pool, whole->frames + first, rest->frame_count * sizeof(struct frame *));
    rest->frames[0] = pool_copy(report->pool, rest->frames[0], sizeof(struct frame));
    rest->frames[0]->places += inlined;
    rest->frames[0]->place_count -= inlined;
    symbolize_stack(report->catalog->symbolizer, rest);
    return (struct reference){ .whole = whole, .helper_count = helper_count, .stack = rest };
}
