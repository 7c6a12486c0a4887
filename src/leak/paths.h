/* Shortest paths from the roots, with chains of like blocks folded.
 * Context: the world stopped or the snapshot, inside arena_try. */
#ifndef BILGE_LEAK_PATHS_H
#define BILGE_LEAK_PATHS_H

#include "leak/live_graph.h"
#include "leak/profile.h"

struct paths {
    const struct live_graph *live;
    struct trail *trails;
};

/* One pass over the graph, after which a path costs the same however deep its block lies. */
struct paths paths_prepare(const struct live_graph *live, const uint32_t *site_of_stack,
                           struct arena *arena);

struct record_path paths_add(const struct paths *paths, uint32_t node, struct record_links *links);

#endif
