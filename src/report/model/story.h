/* What `bilge trace` saw of one block of a finding: who held it, and where it was lost. */
#ifndef BILGE_REPORT_MODEL_STORY_H
#define BILGE_REPORT_MODEL_STORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct stack;

/* Saved records hold these numbers. */
enum event_kind {
    EVENT_NONE,
    EVENT_STORED,
    /* The rest end a holder. */
    EVENT_OVERWRITTEN,
    EVENT_FREED,      /* the block that the holder lay in */
    EVENT_RETURNED,   /* the function whose local it was */
    EVENT_LEFT_SCOPE, /* the same for an inner block */
    EVENT_UNWOUND,    /* the function was left by an exception or a longjmp */
    EVENT_DROPPED,    /* a value that no variable held, such as a call's result */
    EVENT_EXITED,     /* the thread or the process */
    EVENT_KINDS,
};

struct event {
    enum event_kind kind;
    const char *holder; /* "struct config.path", "banner"; or NULL */
    struct stack
        *stack;        /* its first frame lies just past the instruction, as if that were a call */
    bool is_optimised; /* so the line may be a neighbour of the right one */
};

struct reference {
    uint64_t count;
    struct stack *whole;
    size_t helper_count; /* its first places, which only took the reference for their caller */
    struct stack *stack; /* the rest */
};

struct story {
    struct event loss;     /* EVENT_NONE if it is not known */
    const char *doubt;     /* why the loss is not known, or may lie elsewhere; NULL if it is sure */
    struct event *earlier; /* the last few, oldest first */
    size_t earlier_count;
    const char *type; /* of a GObject, or a C++ object's class; or NULL */

    const char *counter; /* the word that behaves as a reference count, or NULL */
    struct reference *unreleased;
    size_t unreleased_count;
    const char *counter_doubt;
};

#endif
