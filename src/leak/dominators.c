/* Lengauer and Tarjan's algorithm, with path compression. The shorter semi-NCA is quadratic on a
 * long list whose items are also in a table, which is what a cache looks like.
 *
 * Nodes are numbered from 1 in depth-first order, under a root 0 that points to each entry. A heap
 * is nearly a tree, so only the edges that lead to a lower number are stored. */
#include "leak/dominators.h"

struct vertex {
    uint32_t ancestor;  /* its parent, until compression moves it up */
    uint32_t semi;      /* its semidominator */
    uint32_t best;      /* of the vertices up to the ancestor, the one with the least `semi` */
    uint32_t dominator; /* before that is known, the next in its list of back edges or bucket */
};

struct back_edge {
    uint32_t source, next;
};

struct visit {
    uint32_t number, next_edge, end;
};

struct search {
    const struct graph *graph;
    uint32_t *number;
    struct vertex *vertices;
    uint32_t count;
    struct back_edges VECTOR_OF(struct back_edge) back_edges;
    struct visits VECTOR_OF(struct visit) path;
    struct indexes climbed;
};

static inline void follow_edge(struct search *search, uint32_t source, uint32_t node)
{
    const uint32_t *first_edge = search->graph->first_edge;
    uint32_t target = search->number[node];
    struct vertex *vertex = &search->vertices[target];
    if (target == 0) {
        target = search->number[node] = ++search->count;
        search->vertices[target] = (struct vertex){ source, source, target, 0 };
        if (first_edge[node] < first_edge[node + 1])
            vector_push(&search->path,
                        (struct visit){ target, first_edge[node], first_edge[node + 1] });
    } else if (source < vertex->semi) {
        vertex->semi = source;
    } else if (source > target && vertex->semi > 0) {
        vector_push(&search->back_edges, (struct back_edge){ source, vertex->dominator });
        vertex->dominator = (uint32_t)search->back_edges.count;
    }
}

static void number_from(struct search *search, uint32_t entry)
{
    follow_edge(search, 0, entry);
    while (search->path.count > 0) {
        struct visit *visit = &vector_last(&search->path);
        uint32_t source = visit->number, node = search->graph->targets[visit->next_edge++];
        search->path.count -= visit->next_edge == visit->end;
        follow_edge(search, source, node);
    }
}

/* Among a vertex and its ancestors above `current`, the one with the least semidominator. */
static uint32_t evaluate(struct search *search, uint32_t start, uint32_t current)
{
    struct vertex *vertices = search->vertices;
    for (uint32_t at = start; vertices[at].ancestor > current; at = vertices[at].ancestor)
        vector_push(&search->climbed, at);
    while (search->climbed.count > 0) {
        struct vertex *below = &vertices[search->climbed.items[--search->climbed.count]];
        const struct vertex *above = &vertices[below->ancestor];
        if (vertices[above->best].semi < vertices[below->best].semi)
            below->best = above->best;
        below->ancestor = above->ancestor;
    }
    return vertices[start].best;
}

static void find_semidominator(struct search *search, uint32_t current, uint32_t *buckets)
{
    struct vertex *vertices = search->vertices, *vertex = &vertices[current];
    for (uint32_t edge = vertex->dominator; edge; edge = search->back_edges.items[edge - 1].next) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there is an edge, so a list */
        uint32_t best = evaluate(search, search->back_edges.items[edge - 1].source, current);
        if (vertices[best].semi < vertex->semi)
            vertex->semi = vertices[best].semi;
    }
    if (vertex->semi == vertex->ancestor || vertex->semi == 0) {
        vertex->dominator = vertex->semi;
    } else {
        vertex->dominator = buckets[vertex->semi];
        buckets[vertex->semi] = current;
    }
}

void dominators_find(const struct graph *graph, const struct indexes *entries, uint32_t *dominator,
                     struct arena *scratch)
{
    size_t room = (size_t)graph->node_count + 1;
    struct vertex *vertices = ARENA_DENSE_ARRAY(scratch, struct vertex, room);
    uint32_t *buckets = ARENA_ARRAY(scratch, uint32_t, room);
    struct search search = { .graph = graph,
                             .number = dominator,
                             .vertices = vertices,
                             .back_edges.arena = scratch,
                             .path.arena = scratch,
                             .climbed.arena = scratch };
    vector_reserve(&search.back_edges, 1);
    memset(dominator, 0, graph->node_count * sizeof *dominator);
    vector_each(entry, entries)
        number_from(&search, *entry);

    for (uint32_t current = search.count; current > 0; current--) {
        for (uint32_t waiting = buckets[current], next; waiting; waiting = next) {
            uint32_t best = evaluate(&search, waiting, current);
            next = vertices[waiting].dominator;
            vertices[waiting].dominator = vertices[best].semi < current ? best : current;
        }
        find_semidominator(&search, current, buckets);
    }
    for (struct vertex *vertex = vertices + 1; vertex <= vertices + search.count; vertex++)
        if (vertex->dominator != vertex->semi)
            vertex->dominator = vertices[vertex->dominator].dominator;

    /* Back from numbers to nodes. */
    vertices[0].best = GRAPH_NO_NODE;
    for (uint32_t node = 0; node < graph->node_count; node++)
        vertices[search.number[node]].best = node;
    for (uint32_t node = 0; node < graph->node_count; node++)
        dominator[node] = vertices[vertices[search.number[node]].dominator].best;
}
