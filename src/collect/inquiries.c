#include "collect/inquiries.h"

#include "collect/settings.h"
#include "collect/verdict.h"

struct losses {
    struct found_blocks lost;
    struct unasked unasked;
    bool in_doubt;
};

struct loss_inquiry {
    struct inquiry inquiry;
    size_t count;
    bool asked_rules;
};

/* What a suppressed block owns is suppressed with it. */
static void apply_rules(struct census *census, struct unasked *unasked)
{
    vector_each(found, &census->lost)
        if (answer_for(&history.answers, tag_stack(found->tag), unasked) == RULE_SUPPRESSES)
            marker_add_block(&census->marker, found->start);
    marker_run(&census->marker, COLOUR_KEPT);
}

static void *find_losses(struct inquiry *inquiry, struct roots *roots, struct arena *result)
{
    struct losses *losses = arena_allocate(result, sizeof *losses);
    struct census census;
    (void)inquiry;
    *losses = (struct losses){ .lost.arena = result, .unasked = unasked_on(result), roots->doubt };
    census_take(&census, roots, NULL);
    if (collector_settings.has_rules)
        apply_rules(&census, &losses->unasked);
    vector_each(found, &census.lost)
        if (marker_colour(&census.marker, found->start) == COLOUR_NONE)
            vector_push(&losses->lost, *found);
    return losses;
}

static void count_losses(struct inquiry *inquiry, void *answer, struct arena *scratch)
{
    struct loss_inquiry *question = (struct loss_inquiry *)inquiry;
    const struct losses *losses = answer;
    if (losses->unasked.stacks.count > 0 && !question->asked_rules) {
        history_ask_rules(scratch, &losses->unasked.stacks);
        question->asked_rules = inquiry->again = true;
    }
    if (inquiry->again || losses->in_doubt)
        return;
    size_t count = history.swept_uncounted;
    vector_each(found, &losses->lost)
        count += !history_find_counted(*found);
    history.swept_uncounted = 0;
    arena_release(&history.counted_arena);
    vector_copy(&history.counted, &losses->lost, &history.counted_arena);
    question->count = count;
}

size_t inquire_newly_lost(const struct parking *parking)
{
    struct loss_inquiry question = { .inquiry = { parking, find_losses, count_losses, false },
                                     .count = INQUIRY_FAILED };
    cycle_inquire(&question.inquiry);
    return question.count;
}

struct references {
    size_t count;
    struct cycle_links links;
};

struct reference_inquiry {
    struct inquiry inquiry;
    struct cycle_question *question;
    bool wants_cycles;
    size_t count;
};

static void *find_references(struct inquiry *inquiry, struct roots *roots, struct arena *result)
{
    const struct reference_inquiry *asked = (struct reference_inquiry *)inquiry;
    const struct cycle_question *question = asked->question;
    struct references *found = arena_allocate(result, sizeof *found);
    found->links.arena = result;
    found->count = asked->wants_cycles ? references_find_cycles(roots, question->start,
                                                                question->which, &found->links)
                                       : references_count(roots, question->start);
    return found;
}

static void take_references(struct inquiry *inquiry, void *answer, struct arena *scratch)
{
    struct reference_inquiry *asked = (struct reference_inquiry *)inquiry;
    struct cycle_question *question = asked->question;
    const struct references *found = answer;
    (void)scratch;
    asked->count = found->count;
    question->length = found->links.count;
    for (size_t i = 0; i < question->length && i < question->capacity; i++)
        question->links[i] = found->links.items[i];
}

static size_t inquire(struct cycle_question *question, bool wants_cycles)
{
    struct reference_inquiry asked = {
        { NULL, find_references, take_references, false }, question, wants_cycles, INQUIRY_FAILED
    };
    cycle_inquire(&asked.inquiry);
    return asked.count;
}

size_t inquire_references(uintptr_t start)
{
    return inquire(&(struct cycle_question){ .start = start }, false);
}

size_t inquire_cycles(struct cycle_question *question)
{
    return inquire(question, true);
}
