#include "report/page/call_paths.h"

#include "report/formats/values.h"

#include <stdlib.h>
#include <string.h>

/* A recursive structure has a stack for each node. Without their recursion they are few, and past
 * this many for one finding, the smallest are charged to their program alone. */
enum { MAX_PATHS = 100, MAX_PATH_DEPTH = 64 };

struct call_path {
    uint64_t bytes;
    size_t process; /* the first of its program to have it */
    size_t serial;
    const struct label **labels; /* outermost first */
    size_t depth;
};

struct stacks_of_finding {
    struct call_path **paths;
    size_t path_count;
    const struct label **other_labels;
    size_t other_count;
};

struct call_paths {
    const struct digest *digest;
    bool has_paths;                       /* a fixed finding has no lost bytes */
    struct stacks_of_finding *by_finding; /* by number */
    struct table *paths, *labels, *programs;
};

static bool is_new_label(struct call_paths *all, const struct finding *finding,
                         const struct label *label)
{
    const void *key[] = { finding, label };
    void **slot = table_slot(all->labels, key, sizeof key);
    bool is_new = !*slot;
    *slot = slot;
    return is_new;
}

/* When a function is called again, the path goes back to its first call. */
static size_t fold_recursion(const struct call_list *calls,
                             const struct label *labels[MAX_PATH_DEPTH])
{
    size_t depth = 0;
    for (size_t i = calls->label_count; i-- > 0;) {
        size_t at = 0;
        while (at < depth && labels[at]->family != calls->labels[i]->family)
            at++;
        if (at < MAX_PATH_DEPTH) {
            labels[at] = calls->labels[i];
            depth = at + 1;
        }
    }
    return depth;
}

static void add_path(struct call_paths *all, struct stacks_of_finding *stacks, size_t process,
                     const struct call_list *calls, uint64_t bytes)
{
    struct pool *pool = all->digest->pool;
    const char *program = process_program_name(all->digest->report->processes[process]);
    const struct label *labels[MAX_PATH_DEPTH];
    size_t depth = fold_recursion(calls, labels);
    const void *key[2 + MAX_PATH_DEPTH] = { stacks,
                                            table_slot(all->programs, program, strlen(program)) };
    for (size_t i = 0; i < depth; i++)
        key[2 + i] = labels[i]->family;
    void **slot = table_slot(all->paths, key, (2 + depth) * sizeof *key);
    if (!*slot) {
        struct call_path path = { 0, process, stacks->path_count,
                                  pool_copy(pool, labels, depth * sizeof(struct label *)), depth };
        *slot = pool_copy(pool, &path, sizeof path);
        POOL_APPEND(pool, stacks->paths, stacks->path_count) = *slot;
    }
    ((struct call_path *)*slot)->bytes += bytes;
}

static void add_group(struct call_paths *all, const struct finding *finding, size_t process,
                      const struct group *group)
{
    struct stacks_of_finding *stacks = &all->by_finding[finding->number];
    const struct call_list *calls = call_list_of(all->digest->labeller, group->stack);
    if (all->has_paths && kind_is_lost(group->kind) && group->amount.bytes > 0)
        add_path(all, stacks, process, calls, group->amount.bytes);
    if (group->stack == finding->root.calls->stack)
        return;
    for (size_t i = 0; i < calls->label_count; i++)
        if (is_new_label(all, finding, calls->labels[i]))
            POOL_APPEND(all->digest->pool, stacks->other_labels, stacks->other_count) =
                calls->labels[i];
}

struct call_paths *call_paths_new(const struct digest *digest, const struct digest *source)
{
    struct pool *pool = digest->pool;
    struct call_paths *all = POOL_NEW(pool, struct call_paths, 1);
    *all = (struct call_paths){ digest,
                                source == digest,
                                POOL_NEW(pool, struct stacks_of_finding, source->finding_count + 1),
                                table_new(pool),
                                table_new(pool),
                                table_new(pool) };
    for (size_t p = 0; p < source->report->process_count; p++) {
        const struct process *process = source->report->processes[p];
        for (size_t f = 0; f < process->finding_count; f++) {
            const struct group *root = process->findings[f];
            const struct finding *finding = digest_finding_of(source, root);
            for (size_t i = 0; i <= root->descendant_count; i++)
                if (!root[i].suppressed_by && (all->has_paths || finding->change == CHANGE_FIXED))
                    add_group(all, finding, p, &root[i]);
        }
    }
    return all;
}

static int compare_paths(const void *left, const void *right)
{
    const struct call_path *a = *(struct call_path *const *)left;
    const struct call_path *b = *(struct call_path *const *)right;
    return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->serial, b->serial);
}

static json_t *append_labels(json_t *array, const struct label *const *labels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, number_value(labels[i]->id));
    return array;
}

static json_t *path_value(const struct call_path *path)
{
    return append_labels(json_pack("[oo]", number_value(path->bytes), number_value(path->process)),
                         path->labels, path->depth);
}

static json_t *paths_value(const struct stacks_of_finding *stacks)
{
    if (stacks->path_count == 0)
        return NULL;
    qsort(stacks->paths, stacks->path_count, sizeof(struct call_path *), compare_paths);
    json_t *array = json_array();
    struct call_path rest = { 0 };
    for (size_t i = 0; i < stacks->path_count; i++) {
        const struct call_path *path = stacks->paths[i];
        if (i < MAX_PATHS) {
            json_array_append_new(array, path_value(path));
            continue;
        }
        if (rest.bytes > 0 && rest.process != path->process) {
            json_array_append_new(array, path_value(&rest));
            rest.bytes = 0;
        }
        rest.process = path->process;
        rest.bytes += path->bytes;
    }
    if (rest.bytes > 0)
        json_array_append_new(array, path_value(&rest));
    return array;
}

json_t *call_paths_value(const struct call_paths *paths, const struct finding *finding)
{
    const struct stacks_of_finding *stacks = &paths->by_finding[finding->number];
    return json_pack("{so* so*}", "call_paths", paths_value(stacks), "also",
                     stacks->other_count
                         ? append_labels(json_array(), stacks->other_labels, stacks->other_count)
                         : NULL);
}
