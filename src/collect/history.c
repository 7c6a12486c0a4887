#include "collect/history.h"

#include "base/after_fork.h"
#include "collect/publish.h"

#include <stdlib.h>

struct history history;

AFTER_FORK(forget_history)
{
    history = (struct history){ 0 };
}

void history_start_explanation(struct explanation *explanation, struct arena *arena)
{
    history.last.reclaimed.with_contents = collector_settings.show_contents;
    explanation_init(explanation, arena, &history.last.reclaimed);
    explanation->notes_heirs = collector_settings.mode != RECORD_CHECKING;
}

static int compare_starts(const void *one, const void *other)
{
    uintptr_t first = ((const struct found_block *)one)->start;
    uintptr_t second = ((const struct found_block *)other)->start;
    return (first > second) - (first < second);
}

/* Each item starts with a found_block. */
static struct found_block *search(struct found_block found, void *items, size_t count, size_t size)
{
    struct found_block *match = count ? bsearch(&found, items, count, size, compare_starts) : NULL;
    return match && match->tag == found.tag ? match : NULL;
}

struct found_block *history_find_counted(struct found_block found)
{
    return search(found, history.counted.items, history.counted.count, sizeof found);
}

void history_retag(struct found_block found, block_tag tag)
{
    _Static_assert(offsetof(struct suspect, found) == 0, "a suspect is searched as a found block");
    const struct suspects *suspects = &history.last.probation.suspects;
    struct found_block *counted = history_find_counted(found);
    struct found_block *suspect =
        search(found, suspects->items, suspects->count, sizeof *suspects->items);
    if (counted)
        counted->tag = tag;
    if (suspect)
        suspect->tag = tag;
}

void history_ask_rules(struct arena *scratch, const struct indexes *stacks)
{
    history.answers.arena = &history.answers_arena;
    publish_rules_question(scratch, stacks, &history.answers);
}
