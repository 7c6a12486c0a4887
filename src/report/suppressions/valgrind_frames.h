/* A stack as Valgrind would have named its frames. It is exact after report_name_as_valgrind, and
 * else as near as bilge's own names allow. */
#ifndef BILGE_REPORT_SUPPRESSIONS_VALGRIND_FRAMES_H
#define BILGE_REPORT_SUPPRESSIONS_VALGRIND_FRAMES_H

#include "report/model/model.h"

#define VALGRIND_UNKNOWN "???"
#define VALGRIND_BELOW_MAIN "(below main)"

enum {
    VALGRIND_MAX_FRAMES = 500, /* its own limit on --num-callers */
    VALGRIND_MAX_NAMES = 8,
    VALGRIND_MAX_PATHS = 3,
};

/* Valgrind's options on stacks. Zero is each one's default, but for the first. */
struct valgrind_view {
    size_t callers; /* calls that are kept, the allocator's included; 0 for all */
    bool hides_inlined, shows_below_main, keeps_debug_info;
};

/* What is not known is VALGRIND_UNKNOWN. Versions and builds of Valgrind differ, so a frame may
 * have several names and paths. The first is the one to show, and NULL ends each list. */
struct valgrind_frame {
    const char *names[VALGRIND_MAX_NAMES + 1]; /* mangled */
    const char *paths[VALGRIND_MAX_PATHS + 1];
    const char *file, *source; /* its path or NULL, and its name */
    uint32_t line;
    bool is_inlined;
    bool is_optional;          /* Valgrind may not have it */
    const struct frame *frame; /* NULL for the allocator */
    const struct place *place;
};

/* The allocator, then each call, inlined ones too. */
struct valgrind_frames {
    size_t count;
    size_t first_shown, end_shown; /* those that Valgrind prints, as a rule up to main */
    struct valgrind_frame items[VALGRIND_MAX_FRAMES];
};

void valgrind_frames_of(const struct stack *stack, const struct valgrind_view *view,
                        struct valgrind_frames *frames);

/* Whether Valgrind's versions differ in what they call this allocator. */
bool valgrind_renames(enum record_allocator allocator);

#endif
