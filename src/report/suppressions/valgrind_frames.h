/* A stack as Valgrind would have named its frames. */
#ifndef BILGE_REPORT_SUPPRESSIONS_VALGRIND_FRAMES_H
#define BILGE_REPORT_SUPPRESSIONS_VALGRIND_FRAMES_H

#include "report/model/model.h"

#define VALGRIND_UNKNOWN "???"
#define VALGRIND_BELOW_MAIN "(below main)"

enum { VALGRIND_MAX_FRAMES = 500 }; /* its own limit on --num-callers */

/* What is not known is VALGRIND_UNKNOWN. */
struct valgrind_frame {
    const char *function; /* mangled */
    const char *alias;    /* another name that Valgrind may give it, or NULL */
    const char *object;
    const char *source; /* without its folder */
    uint32_t line;
    const struct frame *frame; /* NULL for the allocator */
    const struct place *place;
};

/* The allocator, then each call, inlined ones too. */
struct valgrind_frames {
    size_t count;
    size_t optional; /* 1 if the first is one that only some versions of Valgrind show, else 0 */
    struct valgrind_frame items[VALGRIND_MAX_FRAMES];
};

void valgrind_frames_of(const struct stack *stack, struct valgrind_frames *frames);

/* The frames that Valgrind prints: from the allocator to main, and at most `depth`. */
const struct valgrind_frame *valgrind_frames_shown(const struct valgrind_frames *frames,
                                                   size_t depth, size_t *count);

#endif
