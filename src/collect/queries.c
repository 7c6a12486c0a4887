#include "collect/queries.h"

#include "collect/examination.h"
#include "collect/history.h"
#include "collect/settings.h"
#include "world/activity.h"

struct query {
    struct examination examination;
    struct cycle_question *question; /* for references and cycles */
    bool asked_rules, again;
    size_t count;
};

static long run_query(void *argument)
{
    struct query *query = argument;
    do
        query->again = false;
    while (!activity_has_stood_down() && examine(&query->examination) && query->again);
    return 0;
}

static enum failure_cause choose_place(struct examination *examination)
{
    examination->in_place = examination_has_nobody_to_let_go(examination);
    return FAILURE_NONE;
}

static size_t ask(void *(*analyse)(struct examination *),
                  void (*conclude)(struct examination *, void *), struct cycle_question *question,
                  const struct parking *parking)
{
    struct arena arena = { 0 };
    struct examination_steps steps = { choose_place, analyse, NULL, conclude, NULL };
    struct query query = { { &steps, &arena, .insists = true }, question, .count = QUERY_FAILED };
    examination_drive(run_query, &query, parking, false);
    arena_release(&arena);
    return query.count;
}

struct losses {
    struct found_blocks lost;
    struct unasked unasked;
    bool in_doubt;
};

/* What a suppressed block owns is suppressed with it. */
static void apply_rules(struct census *census, struct unasked *unasked)
{
    vector_each(found, &census->lost)
        if (answer_for(&history.answers, tag_stack(found->tag), unasked) == RULE_SUPPRESSES)
            marker_add_block(&census->marker, found->start);
    marker_run(&census->marker, COLOUR_KEPT);
}

static void *find_losses(struct examination *examination)
{
    struct arena *arena = examination->result;
    struct losses *losses = arena_allocate(arena, sizeof *losses);
    struct census census;
    *losses = (struct losses){ .lost.arena = arena,
                               .unasked = unasked_on(arena),
                               examination->roots.doubt };
    census_take(&census, &examination->roots, NULL);
    if (collector_settings.has_rules)
        apply_rules(&census, &losses->unasked);
    vector_each(found, &census.lost)
        if (marker_colour(&census.marker, found->start) == COLOUR_NONE)
            vector_push(&losses->lost, *found);
    return losses;
}

static void count_losses(struct examination *examination, void *answer)
{
    struct query *query = (struct query *)examination;
    const struct losses *losses = answer;
    if (losses->unasked.stacks.count > 0 && !query->asked_rules) {
        history_ask_rules(&examination->scratch, &losses->unasked.stacks);
        query->asked_rules = query->again = true;
    }
    if (query->again || losses->in_doubt)
        return;
    size_t count = history.swept_uncounted;
    vector_each(found, &losses->lost)
        count += !history_find_counted(*found);
    history.swept_uncounted = 0;
    arena_release(&history.counted_arena);
    vector_copy(&history.counted, &losses->lost, &history.counted_arena);
    query->count = count;
}

size_t query_newly_lost(const struct parking *parking)
{
    return ask(find_losses, count_losses, NULL, parking);
}

struct references {
    size_t count;
    struct cycle_links links;
};

static void *find_references(struct examination *examination)
{
    struct references *found = arena_allocate(examination->result, sizeof *found);
    found->count =
        references_count(&examination->roots, ((struct query *)examination)->question->start);
    return found;
}

static void *find_cycles(struct examination *examination)
{
    const struct cycle_question *question = ((struct query *)examination)->question;
    struct references *found = arena_allocate(examination->result, sizeof *found);
    found->links.arena = examination->result;
    found->count = references_find_cycles(&examination->roots, question->start, question->which,
                                          &found->links);
    return found;
}

static void take_references(struct examination *examination, void *answer)
{
    struct query *query = (struct query *)examination;
    struct cycle_question *question = query->question;
    const struct references *found = answer;
    query->count = found->count;
    question->length = found->links.count;
    for (size_t i = 0; i < question->length && i < question->capacity; i++)
        question->links[i] = found->links.items[i];
}

size_t query_references(uintptr_t start)
{
    return ask(find_references, take_references, &(struct cycle_question){ .start = start }, NULL);
}

size_t query_cycles(struct cycle_question *question)
{
    return ask(find_cycles, take_references, question, NULL);
}
