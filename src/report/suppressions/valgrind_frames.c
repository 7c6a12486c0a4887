#include "report/suppressions/valgrind_frames.h"

#include "text/text.h"

#include <string.h>

/* Valgrind's replacements call one another, so that rules name the one underneath. */
static const char *const UNDERLYING[RECORD_ALLOCATORS] = {
    [RECORD_REALLOC] = "malloc",          [RECORD_REALLOCARRAY] = "malloc",
    [RECORD_POSIX_MEMALIGN] = "memalign", [RECORD_ALIGNED_ALLOC] = "memalign",
    [RECORD_VALLOC] = "memalign",
};

static struct valgrind_frame allocator_frame(const char *function, const char *alias)
{
    return (struct valgrind_frame){
        .function = function,
        .alias = alias,
        .object = "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so",
        .source = "vg_replace_malloc.c",
    };
}

/* Of the names that glibc has for one function, Valgrind prefers the public one. */
static const char *alias_of(const struct frame *frame, const char *symbol)
{
    if (!symbol || !frame->module || frame->module->is_users)
        return NULL;
    if (text_after(symbol, "__libc_start_"))
        return VALGRIND_BELOW_MAIN;
    const char *name = text_after(symbol, "__GI_") ?: symbol;
    name = text_after(name, "_IO_") ?: name;
    name = text_after(name, "__") ? name + strspn(name, "_") : name;
    return name == symbol ? NULL : name;
}

void valgrind_frames_of(const struct stack *stack, struct valgrind_frames *frames)
{
    const char *underlying = UNDERLYING[stack->allocator];
    frames->count = 0;
    frames->optional = underlying != NULL;
    if (underlying)
        frames->items[frames->count++] = allocator_frame(underlying, NULL);
    frames->items[frames->count++] =
        allocator_frame(allocator_symbol(stack->allocator), underlying);

    for (size_t i = 0; i < stack->frame_count; i++) {
        const struct frame *frame = stack->frames[i];
        for (size_t j = 0; j < frame->place_count && frames->count < VALGRIND_MAX_FRAMES; j++) {
            const struct place *place = &frame->places[j];
            frames->items[frames->count++] = (struct valgrind_frame){
                .function = place->symbol ?: VALGRIND_UNKNOWN,
                .alias = alias_of(frame, place->symbol),
                .object = frame->module ? frame->module->path : VALGRIND_UNKNOWN,
                .source = place->file ? basename(place->file) : VALGRIND_UNKNOWN,
                .line = place->line,
                .frame = frame,
                .place = place,
            };
        }
    }
}

const struct valgrind_frame *valgrind_frames_shown(const struct valgrind_frames *frames,
                                                   size_t depth, size_t *count)
{
    const struct valgrind_frame *first = frames->items + frames->optional;
    *count = 0;
    while (*count < depth && *count < frames->count - frames->optional)
        if (strcmp(first[(*count)++].function, "main") == 0)
            break;
    return first;
}
