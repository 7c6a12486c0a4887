/* An anchor is filed under four literal bytes of its text, which a matching subject must hold too.
 * Of all such runs in a rule, the one that the fewest rules have is chosen. */
#include "report/suppressions/rule_index.h"

#include "text/glob.h"

#include <string.h>

enum { RUN = 4 };

struct bucket {
    struct rule_list *rules;
    size_t popularity;
    size_t visit; /* the last search that came here */
};

struct rule_index {
    struct pool *pool;
    struct bucket *buckets;
    unsigned bucket_bits;
    struct bucket without_runs;
    struct table *answers[PATTERN_ANY_FRAMES]; /* NULL for a type that no anchor has */
    size_t visit;
};

static struct bucket *bucket_of(const struct rule_index *index, const char *run)
{
    uint32_t bytes;
    memcpy(&bytes, run, RUN);
    return &index->buckets[bytes * 2654435761U >> (32 - index->bucket_bits)];
}

/* The first run of literal bytes from `text` on, or NULL. */
static const char *next_run(const struct pattern *pattern, const char *text)
{
    const char *special = pattern->type == PATTERN_LSAN ? "*^$" : "*?";
    for (size_t length = 0; *text && !(pattern->type == PATTERN_LSAN && *text == '$'); text++) {
        length = strchr(special, *text) ? 0 : length + 1;
        if (length == RUN)
            return text + 1 - RUN;
    }
    return NULL;
}

static void count_runs(const struct rule_index *index, const struct suppression *rule)
{
    for (const struct pattern *p = rule->patterns; p < rule->patterns + rule->pattern_count; p++)
        for (const char *run = next_run(p, p->text); run; run = next_run(p, run + 1))
            bucket_of(index, run)->popularity++;
}

static void file_rule(struct rule_index *index, struct suppression *rule)
{
    struct bucket *rarest = NULL;
    const struct pattern *anchor = NULL;
    for (const struct pattern *p = rule->patterns; p < rule->patterns + rule->pattern_count; p++) {
        if (!rarest && p->type != PATTERN_ANY_FRAMES)
            anchor = p;
        for (const char *run = next_run(p, p->text); run; run = next_run(p, run + 1)) {
            struct bucket *bucket = bucket_of(index, run);
            if (!rarest || bucket->popularity < rarest->popularity) {
                rarest = bucket;
                anchor = p;
            }
        }
    }
    if (!anchor)
        return;
    struct bucket *bucket = rarest ?: &index->without_runs;
    struct rule_list item = { rule, anchor, bucket->rules };
    bucket->rules = pool_copy(index->pool, &item, sizeof item);
    if (!index->answers[anchor->type])
        index->answers[anchor->type] = table_new(index->pool);
}

struct rule_index *rule_index_new(const struct suppressions *set)
{
    struct rule_index *index = POOL_NEW(set->pool, struct rule_index, 1);
    index->pool = set->pool;
    index->bucket_bits = 6;
    while (index->bucket_bits < 18 && (size_t)1 << index->bucket_bits < 16 * set->count)
        index->bucket_bits++;
    index->buckets = POOL_NEW(set->pool, struct bucket, (size_t)1 << index->bucket_bits);

    for (size_t i = 0; i < set->count; i++)
        count_runs(index, &set->rules[i]);
    for (size_t i = 0; i < set->count; i++)
        file_rule(index, &set->rules[i]);
    return index;
}

static void search(struct rule_index *index, struct bucket *bucket, enum pattern_type type,
                   const char *subject, struct rule_list **found)
{
    if (bucket->visit == index->visit)
        return;
    bucket->visit = index->visit;
    bool (*matches)(const char *, const char *) =
        type == PATTERN_LSAN ? lsan_pattern_matches : glob_matches;
    for (const struct rule_list *item = bucket->rules; item; item = item->next) {
        if (item->anchor->type != type || !matches(item->anchor->text, subject))
            continue;
        struct rule_list copy = { item->rule, item->anchor, *found };
        *found = pool_copy(index->pool, &copy, sizeof copy);
    }
}

const struct rule_list *rule_index_find(struct rule_index *index, enum pattern_type type,
                                        const char *subject)
{
    if (!index->answers[type])
        return NULL;
    size_t length = strlen(subject);
    void **slot = table_slot(index->answers[type], subject, length);
    if (!*slot) {
        struct rule_list **found = *slot = POOL_NEW(index->pool, struct rule_list *, 1);
        index->visit++;
        search(index, &index->without_runs, type, subject, found);
        for (size_t i = 0; i + RUN <= length; i++)
            search(index, bucket_of(index, subject + i), type, subject, found);
    }
    return *(struct rule_list **)*slot;
}
