/* What the suppression rules say of stacks, and which they have yet to be asked about.
 * Context: inside arena_try. */
#ifndef BILGE_RECLAIM_ANSWERS_H
#define BILGE_RECLAIM_ANSWERS_H

#include "backtrace/depot.h"
#include "base/map.h"
#include "base/vector.h"

enum rule_answer { RULE_UNASKED, RULE_ALLOWS, RULE_SUPPRESSES };

struct unasked {
    struct indexes stacks;
    struct map listed;
};

static inline struct unasked unasked_on(struct arena *arena)
{
    return (struct unasked){ .stacks.arena = arena, .listed.arena = arena };
}

/* `answers` is by stack, or NULL if there are no rules. A stack that has none yet is added to
 * `unasked`, unless that is NULL. */
static inline enum rule_answer answer_for(const struct map *answers, stack_id stack,
                                          struct unasked *unasked)
{
    enum rule_answer answer = answers ? (enum rule_answer)map_get(answers, stack) : RULE_ALLOWS;
    if (answer == RULE_UNASKED && unasked && !map_get(&unasked->listed, stack)) {
        map_set(&unasked->listed, stack, true);
        vector_push(&unasked->stacks, stack);
    }
    return answer;
}

#endif
