/* Stacks as a reader sees them: one printable label for each function, inlined ones too. */
#ifndef BILGE_REPORT_FINDINGS_CALL_LIST_H
#define BILGE_REPORT_FINDINGS_CALL_LIST_H

#include "report/model/model.h"

/* Places that read the same share one label, so labels compare by address. */
struct label {
    size_t id;            /* its index in `labeller.labels` */
    const char *function; /* or NULL */
    const char *where;    /* "tree.c:14", "libc.so.6" or "ld+0x1a2b" */
    const char *text;     /* both */
    const struct frame *frame;
    const struct place *place;
    const char *source;  /* its line, if it is a site that has one */
    size_t source_width; /* in characters, of that line as it is in its file */
    /* Shared by the labels of one function, and by the nameless ones of one module. */
    struct family *family;
    const void *mark; /* for whoever is walking a call list */
};

struct family {
    const char *name;
    const void *mark;
};

/* Without the C library's start-up code. There is always one label at least. */
struct call_list {
    const struct stack *stack;
    struct label **labels;
    size_t label_count;
    struct label *site;
    size_t site_index;
};

struct labeller {
    struct pool *pool;
    const char *folder; /* paths are shown relative to this one, if they are near it */
    struct table *by_stack, *by_frame, *by_text, *families;
    struct label **labels;
    size_t label_count;
};

struct labeller *labeller_new(struct pool *pool);

/* The stack must have its symbols. NULL gives NULL. */
const struct call_list *call_list_of(struct labeller *labeller, const struct stack *stack);

/* What follows the folder in a path that lies under it, or NULL. */
const char *path_under(const char *path, const char *folder);

#endif
