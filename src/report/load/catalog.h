/* One copy of each module, frame and stack, however many processes have it. */
#ifndef BILGE_REPORT_LOAD_CATALOG_H
#define BILGE_REPORT_LOAD_CATALOG_H

#include "report/model/model.h"
#include "report/model/story.h"

struct catalog {
    struct table *modules, *frames, *stacks;
    struct symbolizer *symbolizer;
    size_t loads; /* of processes, so far */
};

/* `is_users` is what a saved record says, or NULL to ask the settings. */
struct module *catalog_module(struct report *report, const char *path, const uint8_t *build_id,
                              size_t build_id_size, const bool *is_users);
struct frame *catalog_frame(struct report *report, struct module *module, uint64_t offset);
struct stack *catalog_stack(struct report *report, enum record_allocator allocator,
                            struct frame *const *frames, size_t frame_count);

/* With a count of 0. `whole` must have its symbols, and keeps one place at least. */
struct reference catalog_reference(struct report *report, struct stack *whole, size_t helper_count);

#endif
