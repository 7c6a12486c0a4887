#include "report/findings/story_words.h"

#include "report/findings/words.h"
#include "report/support/printable.h"

const char *const event_names[EVENT_KINDS] = {
    [EVENT_STORED] = "stored",       [EVENT_OVERWRITTEN] = "overwritten",
    [EVENT_FREED] = "freed",         [EVENT_RETURNED] = "returned",
    [EVENT_LEFT_SCOPE] = "returned", [EVENT_UNWOUND] = "returned",
    [EVENT_DROPPED] = "returned",    [EVENT_EXITED] = "exited",
};

static const char *describe(struct pool *pool, const struct event *event)
{
    const char *holder = event->holder ? printable(pool, event->holder) : NULL;
    const char *held_in = holder ? pool_format(pool, ", which held it in %s", holder) : "";
    switch (event->kind) {
    case EVENT_STORED:
        return pool_format(pool, "it was stored in %s", holder ? holder : "memory");
    case EVENT_OVERWRITTEN:
        return pool_format(pool, "%s was overwritten", holder ? holder : "a local");
    case EVENT_FREED:
        return pool_format(pool, "its owner was freed%s", held_in);
    case EVENT_RETURNED:
        return pool_format(pool, "a function returned%s", holder ? held_in : ", which held it");
    case EVENT_LEFT_SCOPE:
        return pool_format(pool, "%s went out of scope", holder ? holder : "a local");
    case EVENT_UNWOUND:
        return pool_format(pool, "an exception or a longjmp left a function%s", held_in);
    case EVENT_DROPPED:
        return "a result was dropped, which no variable held";
    default:
        return pool_format(pool, "a thread or the process exited%s", held_in);
    }
}

const char *words_loss(const struct digest *digest, const struct finding *finding)
{
    struct pool *pool = digest->pool;
    const struct story *story = finding->story;
    const char *doubt = story->doubt ? printable(pool, story->doubt) : NULL;
    if (story->loss.kind == EVENT_NONE)
        return pool_format(pool, "where it was lost is not known: %s", doubt ? doubt : "");
    return pool_format(
        pool, "%s%slost when %s%s",
        (finding->root.cycles.count ? finding->root.cycles.count : finding->root.own.blocks) > 1
            ? "one was "
            : "",
        doubt ? "probably " : "", describe(pool, &story->loss),
        doubt ? pool_format(pool, " (unsure: %s)", doubt) : "");
}

const char *words_optimised(const struct story *story)
{
    if (!story->loss.is_optimised)
        return NULL;
    return story->loss.kind == EVENT_RETURNED
               ? "the code is optimised, so the line is unsure: it may be another return, or in an "
                 "inlined callee"
               : "the code is optimised, so the line may be a nearby one";
}

const char *words_event(const struct digest *digest, const struct event *event)
{
    return pool_format(digest->pool, "%s, in %s", describe(digest->pool, event),
                       call_list_of(digest->labeller, event->stack)->site->text);
}

const char *words_helper(const struct digest *digest, const struct reference *reference)
{
    const struct call_list *calls = call_list_of(digest->labeller, reference->whole);
    return reference->helper_count ? calls->labels[reference->helper_count - 1]->function : NULL;
}

const char *words_reference(const struct digest *digest, const struct story *story,
                            const struct reference *reference)
{
    const char *through = words_helper(digest, reference);
    return pool_format(digest->pool, "%s %s %snever given back, taken %sin",
                       words_count(digest->pool, reference->count, "reference"),
                       reference->count == 1 ? "was" : "were",
                       story->counter_doubt ? "probably " : "",
                       through ? pool_format(digest->pool, "through %s ", through) : "");
}

const char *words_counter_doubt(const struct digest *digest, const struct story *story)
{
    struct pool *pool = digest->pool;
    return story->counter && story->counter_doubt
               ? pool_format(pool, "the word at %s behaves as a reference count, but %s",
                             printable(pool, story->counter), printable(pool, story->counter_doubt))
               : NULL;
}
