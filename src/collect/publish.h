/* Turns what a check found into the parts of a record, and delivers it.
 * Context: a worker, inside arena_try. */
#ifndef BILGE_COLLECT_PUBLISH_H
#define BILGE_COLLECT_PUBLISH_H

#include "collect/settings.h"
#include "leak/explanation.h"
#include "reclaim/probation.h"
#include "reclaim/zombies.h"
#include "resources/descriptors.h"

struct findings {
    const char *blind_spot;         /* what the check could not see, or NULL */
    const char *failure;            /* why the process was not checked, or NULL */
    struct explanation explanation; /* what is lost now, and all that has been swept */
    struct record_amount reachable;
    struct probation probation;
    struct zombies zombies;
    struct open_descriptors descriptors;
    const struct live_profile *profile; /* may be NULL */
    uint64_t pause_ns;
    stack_id exit_stack;
    bool is_silent_if_clean;
};

/* `delivery` gives the purpose and the ending. */
void publish_findings(struct arena *arena, const struct recipient *recipient,
                      struct delivery delivery, const struct findings *findings);

/* Asks the rules about these stacks, and stores each rule_answer. */
void publish_rules_question(struct arena *arena, const struct indexes *stacks, struct map *answers);

/* Says that there was no memory or no worker even for a record. It takes neither.
 * Context: the driver of a process that is ending. */
void publish_bare_failure(const struct recipient *recipient, struct delivery delivery);

#endif
