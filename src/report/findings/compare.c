#include "report/findings/compare.h"

#include <libiberty/hashtab.h>

struct candidate {
    struct finding *finding;
    struct candidate *next;
};

/* One function may hold several leaks, so its findings pair up by the best evidence there is. */
enum evidence { SAME_LINES, SAME_SOURCE, SAME_FUNCTIONS, EVIDENCES };

static hashval_t hash_lines(const struct call_list *calls)
{
    hashval_t hash = 0;
    for (size_t i = 0; i < calls->label_count; i++) {
        const struct label *label = calls->labels[i];
        uint64_t position = label->place->line ? label->place->line : label->frame->offset;
        hash = iterative_hash_object(position, hash);
    }
    return hash;
}

static struct candidate **candidates_for(struct table *table, const struct finding *finding,
                                         enum evidence evidence)
{
    const struct call_list *calls = finding_calls(finding);
    const char *source = calls->site->source ? calls->site->source : "";
    uint32_t key[] = { evidence, finding->fingerprint,
                       evidence == SAME_LINES ? hash_lines(calls) : 0,
                       evidence == SAME_FUNCTIONS ? 0 : htab_hash_string(source) };
    return (struct candidate **)table_slot(table, key, sizeof key);
}

static void pair(struct finding *now, struct finding *earlier)
{
    int order = amount_compare(now->root.retained, earlier->root.retained);
    now->earlier = earlier->root.retained;
    earlier->change = now->change = order < 0 ? CHANGE_MORE : order > 0 ? CHANGE_LESS : CHANGE_NONE;
}

static void pair_by(struct digest *now, struct digest *earlier, enum evidence evidence)
{
    struct table *table = table_new(now->pool);
    for (size_t i = earlier->finding_count; i-- > 0;) {
        if (earlier->findings[i]->change != CHANGE_FIXED)
            continue;
        struct candidate **list = candidates_for(table, earlier->findings[i], evidence);
        struct candidate candidate = { earlier->findings[i], *list };
        *list = pool_copy(now->pool, &candidate, sizeof candidate);
    }
    for (size_t i = 0; i < now->finding_count; i++) {
        struct candidate **list = candidates_for(table, now->findings[i], evidence);
        if (now->findings[i]->change == CHANGE_NEW && *list) {
            pair(now->findings[i], (*list)->finding);
            *list = (*list)->next;
        }
    }
}

void compare_digests(struct digest *now, struct digest *earlier)
{
    now->earlier = earlier;
    for (size_t i = 0; i < now->finding_count; i++)
        now->findings[i]->change = CHANGE_NEW;
    for (size_t i = 0; i < earlier->finding_count; i++)
        earlier->findings[i]->change = CHANGE_FIXED;
    for (enum evidence evidence = 0; evidence < EVIDENCES; evidence++)
        pair_by(now, earlier, evidence);
}
