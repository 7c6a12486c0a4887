#include "report/policy/baseline_similar.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct entry_list {
    struct baseline_entry **entries;
    size_t count;
};

static struct entry_list *list_under(struct baseline *baseline, enum gate_kind kind, bool by_size,
                                     uint64_t value)
{
    uint64_t key[] = { kind, by_size, value };
    void **slot = table_slot(baseline->index, key, sizeof key);
    return *slot = *slot ?: POOL_NEW(baseline->pool, struct entry_list, 1);
}

static struct entry_list *list_of(struct baseline *baseline, enum gate_kind kind,
                                  uint32_t plain_hash)
{
    return list_under(baseline, kind, false, plain_hash);
}

/* For chains without symbols. */
static struct entry_list *list_of_size(struct baseline *baseline, enum gate_kind kind,
                                       struct record_amount amount)
{
    return list_under(baseline, kind, true, block_size(amount));
}

static void file_under(struct pool *pool, struct entry_list *list, struct baseline_entry *entry)
{
    POOL_APPEND(pool, list->entries, list->count) = entry;
}

static void hash_names(const struct chain *chain)
{
    for (size_t i = 0; i < chain->count; i++)
        chain->links[i].plain_hash = name_plain_hash(chain->links[i].name);
}

static void build_index(struct baseline *baseline)
{
    baseline->index = table_new(baseline->pool);
    for (size_t i = 0; i < baseline->count; i++) {
        struct baseline_entry *entry = baseline->entries[i];
        hash_names(&entry->chain);
        file_under(baseline->pool, list_of_size(baseline, entry->kind, entry->most), entry);
        for (size_t j = 0; j < entry->chain.count; j++)
            file_under(baseline->pool,
                       list_of(baseline, entry->kind, entry->chain.links[j].plain_hash), entry);
    }
}

/* Some builds know only the plain name, so a part that either lacks agrees with any. */
static bool same_name(struct chain_link a, struct chain_link b)
{
    if (a.plain_hash != b.plain_hash)
        return false;
    struct name_parts x = name_parts(a.name), y = name_parts(b.name);
    size_t from_x = y.scope_length ? 0 : x.scope_length,
           from_y = x.scope_length ? 0 : y.scope_length;
    size_t length = x.scope_length + x.plain_length - from_x;
    return length == y.scope_length + y.plain_length - from_y &&
           memcmp(a.name + from_x, b.name + from_y, length) == 0 &&
           (!*x.suffix || !*y.suffix || strcmp(x.suffix, y.suffix) == 0);
}

/* Moves both indexes to the next name that the chains share, or to their ends. */
static void find_shared_name(const struct chain *ours, const struct chain *theirs, size_t *i,
                             size_t *j)
{
    for (; *i < ours->count; ++*i)
        for (size_t at = *j; at < theirs->count; at++)
            if (same_name(ours->links[*i], theirs->links[at])) {
                *j = at;
                return;
            }
    *j = theirs->count;
}

/* Either end may have lost frames: to a tail call, or by being cut off. */
static bool may_hide_at(const struct chain *chain, size_t index)
{
    return index == 0 || index == chain->count || chain->links[index].may_hide;
}

static bool was_renamed(const struct chain *ours, const char *old_name, const char *new_name,
                        const struct program_names *names)
{
    if (!ours->stack || name_is_module(old_name) || name_is_module(new_name) ||
        name_is_main(old_name))
        return false;
    /* An inlined function may be listed without its parameters, so they count only if they must. */
    struct name_parts old = name_parts(old_name);
    bool is_overload = name_plain_hash(old_name) == name_plain_hash(new_name);
    char name[CHAIN_MAX_NAME + 1];
    snprintf(name, sizeof name, "%.*s%s", (int)old.plain_length, old.plain,
             is_overload ? old.suffix : "");
    return names->is_gone(names->context, ours->stack, name);
}

/* Between two shared names, only one chain may have others, and only where its fellow may have lost
 * frames. If both have as many, those of the entry must have been renamed. */
static bool align(const struct chain *ours, const struct program_names *names,
                  struct lookalike *lookalike)
{
    const struct chain *theirs = &lookalike->entry->chain;
    size_t renamed[CHAIN_MAX_NAMES][2], renames = 0, shared = 0;
    for (size_t i = 0, j = 0; i < ours->count && j < theirs->count; i++, j++) {
        size_t from_i = i, from_j = j;
        find_shared_name(ours, theirs, &i, &j);
        shared += i < ours->count;
        if (i - from_i == j - from_j)
            for (; from_i < i; renames++) {
                renamed[renames][0] = from_j++;
                renamed[renames][1] = from_i++;
            }
        else if (i > from_i ? j > from_j || !may_hide_at(theirs, j) : !may_hide_at(ours, i))
            return false;
    }
    if (shared == 0 || renames > shared)
        return false;
    while (renames-- > 0) {
        lookalike->old_name = theirs->links[renamed[renames][0]].name;
        lookalike->new_name = ours->links[renamed[renames][1]].name;
        if (!was_renamed(ours, lookalike->old_name, lookalike->new_name, names))
            return false;
    }
    lookalike->needs_same_size = !ours->has_lines || !same_name(ours->links[0], theirs->links[0]);
    return true;
}

static bool one_is_stripped(const struct chain *ours, const struct chain *theirs)
{
    if (name_is_module(ours->links[0].name))
        return ours->count == 1 && !name_is_module(theirs->links[0].name) && ours->stack &&
               stack_is_users(ours->stack);
    return theirs->count == 1 && ours->module && strcmp(theirs->links[0].name, ours->module) == 0;
}

/* How many names agree at the inner end, and how many of the rest at the outer end. */
static void measure_ends(const struct chain *a, const struct chain *b, size_t *inner, size_t *outer)
{
    size_t most = a->count < b->count ? a->count : b->count;
    for (*inner = 0; *inner < most && same_name(a->links[*inner], b->links[*inner]);)
        ++*inner;
    for (*outer = 0; *inner + *outer < most &&
                     same_name(a->links[a->count - 1 - *outer], b->links[b->count - 1 - *outer]);)
        ++*outer;
}

/* 0 for one that is not worth a mention: all chains end in main. */
static size_t closeness(const struct chain *a, const struct chain *b)
{
    size_t inner, outer;
    measure_ends(a, b, &inner, &outer);
    return inner > 0 || (outer > 1 && 2 * outer >= a->count) ? inner + outer : 0;
}

static int compare_lengths(const void *left, const void *right)
{
    const struct entry_list *a = left, *b = right;
    return COMPARE(a->count, b->count)
               ?: a->count ? COMPARE(a->entries[0]->line, b->entries[0]->line)
                           : 0;
}

/* The rarest names say the most, so their entries come first. */
static size_t gather(struct baseline *baseline, const struct sighting *sighting,
                     struct baseline_entry *found[MAX_NEIGHBOURS])
{
    const struct chain *chain = &sighting->chain;
    struct entry_list lists[CHAIN_MAX_NAMES + 1];
    size_t list_count = 0, count = 0;
    for (size_t i = 0; i < chain->count; i++)
        lists[list_count++] = *list_of(baseline, sighting->kind, chain->links[i].plain_hash);
    if (name_is_module(chain->links[0].name))
        lists[list_count++] = *list_of_size(baseline, sighting->kind, sighting->amount);
    else if (chain->module)
        lists[list_count++] = *list_of(baseline, sighting->kind, name_plain_hash(chain->module));
    qsort(lists, list_count, sizeof *lists, compare_lengths);

    size_t visit = ++baseline->visits;
    for (const struct entry_list *list = lists; list < lists + list_count; list++)
        for (size_t i = 0; i < list->count && count < MAX_NEIGHBOURS; i++)
            if (list->entries[i]->last_visit != visit) {
                list->entries[i]->last_visit = visit;
                found[count++] = list->entries[i];
            }
    return count;
}

struct neighbours baseline_neighbours(struct baseline *baseline, struct pool *scratch,
                                      const struct sighting *sighting,
                                      const struct program_names *names)
{
    if (!baseline->index)
        build_index(baseline);
    const struct chain *chain = &sighting->chain;
    hash_names(chain);
    struct baseline_entry *found[MAX_NEIGHBOURS];
    struct neighbours neighbours = { 0 };
    for (size_t i = 0, count = gather(baseline, sighting, found), best = 0; i < count; i++) {
        struct lookalike lookalike = { found[i], .needs_same_size = true };
        if (!found[i]->accounted_for &&
            (one_is_stripped(chain, &found[i]->chain) || align(chain, names, &lookalike)))
            POOL_APPEND(scratch, neighbours.lookalikes, neighbours.count) = lookalike;
        size_t score = closeness(chain, &found[i]->chain);
        if (score > best) {
            best = score;
            neighbours.nearest = found[i];
        }
    }
    return neighbours;
}

static const char *names_between(struct pool *pool, const struct chain *chain, size_t inner,
                                 size_t outer)
{
    enum { SHOWN = 3 };
    const char *text = "";
    for (size_t i = inner; i < chain->count - outer && i <= inner + SHOWN; i++)
        text = pool_format(pool, "%s%s%s", text, *text ? " < " : "",
                           i < inner + SHOWN ? chain->links[i].name : "...");
    return text;
}

const char *baseline_difference(struct pool *pool, const struct baseline_entry *entry,
                                const struct chain *chain)
{
    size_t inner, outer;
    measure_ends(chain, &entry->chain, &inner, &outer);
    const char *theirs = names_between(pool, &entry->chain, inner, outer);
    const char *ours = names_between(pool, chain, inner, outer);
    if (*theirs && *ours)
        return pool_format(pool, "line %zu has %s where this has %s", entry->line, theirs, ours);
    if (*theirs || *ours)
        return pool_format(pool, "line %zu is the same %s %s", entry->line,
                           *theirs ? "but with" : "but without", *theirs ? theirs : ours);
    return pool_format(pool, "line %zu has these names, but other blocks", entry->line);
}
