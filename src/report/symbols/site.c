#include "report/symbols/site.h"

#include "text/glob.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

enum merit { NO_MERIT, IN_GLIBC, IN_LIBRARY, IN_SYSTEM, IN_USERS_WRAPPER, IN_USERS_CODE };

struct position {
    size_t frame, place;
};

/* A function without a name goes by the module and offset that reports show. */
static bool is_named_wrapper(const struct report_settings *settings, const struct frame *frame,
                             const struct place *place)
{
    char address[NAME_MAX + sizeof "+0x0123456789abcdef"] = "";
    if (settings->wrapper_count > 0 && !place->function)
        snprintf(address, sizeof address, "%s+0x%" PRIx64, frame->module->name, frame->offset);
    for (size_t i = 0; i < settings->wrapper_count; i++) {
        char with_parameters[LINE_MAX];
        snprintf(with_parameters, sizeof with_parameters, "%s(*", settings->wrappers[i]);
        if (glob_matches(settings->wrappers[i], place->function ?: address) ||
            glob_matches(with_parameters, place->function ?: ""))
            return true;
    }
    return false;
}

static enum merit merit_of(const struct report_settings *settings, const struct frame *frame,
                           const struct place *place)
{
    if (!frame->module || module_is_bilge(frame->module) ||
        is_named_wrapper(settings, frame, place))
        return NO_MERIT;
    if (module_is_glibc(frame->module))
        return place->is_wrapper ? NO_MERIT : IN_GLIBC;
    if (frame->module->is_users)
        return place->is_wrapper || place->is_library ? IN_USERS_WRAPPER : IN_USERS_CODE;
    return place->is_wrapper ? NO_MERIT : place->is_library ? IN_LIBRARY : IN_SYSTEM;
}

enum role {
    KEEPS_BLOCK,
    PASSES_BLOCK, /* to its only known caller, which says nothing about who should free it */
    CONSTRUCTS,   /* for several callers, so that they are the ones to look at */
};

/* That the machine code leaves the block in the result register proves little without a type: a
 * function that returns nothing may do so too. */
static enum role role_of(const struct stack *stack, struct position at)
{
    const struct frame *frame = stack->frames[at.frame];
    const struct place *place = &frame->places[at.place];
    bool has_type = place->signature == SIGNATURE_RETURNS_POINTER;
    bool is_seen = place->result == RESULT_RETURNED;
    if (place->result == RESULT_KEPT || at.frame >= RECORD_COMPARED_FRAMES)
        return KEEPS_BLOCK;
    if (place != frame_function(frame))
        return !has_type ? KEEPS_BLOCK : place->is_inlined_widely ? CONSTRUCTS : PASSES_BLOCK;
    bool is_shared = stack->shared_frames >> at.frame & 1;
    bool is_spared = stack->spared_frames >> at.frame & 1;
    if (is_shared && (is_spared || (has_type && is_seen)))
        return CONSTRUCTS;
    return has_type || is_seen ? PASSES_BLOCK : KEEPS_BLOCK;
}

static bool advance(const struct stack *stack, size_t depth, struct position *at)
{
    if (++at->place == stack->frames[at->frame]->place_count)
        *at = (struct position){ at->frame + 1, 0 };
    return at->frame < depth;
}

static enum merit merit_at(const struct report_settings *settings, const struct stack *stack,
                           struct position at)
{
    const struct frame *frame = stack->frames[at.frame];
    return merit_of(settings, frame, &frame->places[at.place]);
}

/* The caller of the outermost constructor that the block was handed up through. */
static struct position pass_constructors(const struct report_settings *settings,
                                         const struct stack *stack, struct position site)
{
    enum merit merit = merit_at(settings, stack, site);
    size_t depth = stack_depth(stack);
    bool was_constructed = false;
    struct position at = site;
    do {
        if (merit_at(settings, stack, at) < merit)
            continue;
        site = was_constructed ? at : site;
        enum role role = role_of(stack, at);
        if (role == KEEPS_BLOCK)
            break;
        was_constructed = role == CONSTRUCTS;
    } while (advance(stack, depth, &at));
    return site;
}

struct place *choose_site(struct stack *stack, const struct report_settings *settings)
{
    size_t depth = stack_depth(stack);
    if (depth == 0)
        return NULL;
    struct position at = { 0 }, best = { 0 };
    enum merit most = merit_at(settings, stack, at);
    while (most < IN_USERS_CODE && advance(stack, depth, &at))
        if (merit_at(settings, stack, at) > most) {
            most = merit_at(settings, stack, at);
            best = at;
        }
    if ((most == IN_USERS_CODE || most == IN_SYSTEM) && stack->allocator != RECORD_FREE)
        best = pass_constructors(settings, stack, best);
    struct place *site = &stack->frames[best.frame]->places[best.place];
    stack->site_frame = stack->frames[best.frame];
    stack->site = site;
    return site;
}
