/* Every stack that was captured, under a small number. Nothing is ever removed.
 * Context: anywhere. Reading takes no lock, so it works with the world stopped and in the snapshot.
 */
#ifndef BILGE_BACKTRACE_DEPOT_H
#define BILGE_BACKTRACE_DEPOT_H

#include "record/format.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t stack_id;

/* STACK_UNKNOWN has no frames; it stands in when the depot is full or memory has run out. */
enum { STACK_ID_BITS = 25, STACK_UNKNOWN = 0 };

struct stack_trace {
    enum record_allocator allocator;
    uint32_t count;
    struct record_frame frames[RECORD_MAX_FRAMES]; /* `module` is for modules_get, or RECORD_NONE */
};

/* Equal traces of one generation have equal ids. */
void depot_get(stack_id id, struct stack_trace *trace);

/* Ids below this were captured before the latest fork; later captures never return them. */
stack_id depot_first_own_id(void);

/* Whether a capture since that fork has failed. Its block then passes for an inherited one. */
bool depot_has_disowned_blocks(void);

/* Every id is below this. */
stack_id depot_id_limit(void);

/* The rest is for capturing. Context: that of writer_enter. */

typedef uint32_t frame_id;

enum { FRAME_NONE = 0 };

/* Returns FRAME_NONE on failure. */
frame_id depot_intern_frame(struct record_frame frame);
struct record_frame depot_get_frame(frame_id id);

/* `frames` runs outward, and is padded with FRAME_NONE. */
stack_id depot_intern_stack(enum record_allocator allocator,
                            const frame_id frames[RECORD_MAX_FRAMES]);

/* Context: the child of a fork. */
void depot_start_generation(void);

#endif
