/* What a cycle looks like, and a shortest loop in it. Context: inside arena_try. */
#ifndef BILGE_LEAK_SHAPE_H
#define BILGE_LEAK_SHAPE_H

#include "leak/components.h"

/* Working memory for one graph; set up as `{ .arena = arena }`. */
struct shape_scratch {
    struct arena *arena;
    uint32_t *last_source, *in_degree, *came_from;
};

/* Each may be called once for a component, which must be a cycle. */

enum record_shape shape_of(const struct component *component, struct shape_scratch *scratch);

/* Replaces `loop` by the nodes of a shortest loop through `start`, which comes first. */
void shape_shortest_loop(const struct component *component, uint32_t start,
                         struct shape_scratch *scratch, struct indexes *loop);

#endif
