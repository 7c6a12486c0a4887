/* The page's data, part by part. types.d.ts describes it. */
#ifndef BILGE_REPORT_PAGE_PARTS_H
#define BILGE_REPORT_PAGE_PARTS_H

#include "report/findings/digest.h"

#include <jansson.h>

/* The answer to "did it pass?", for the heading and the tab's title. Its strings are printable. */
struct headline {
    const char *tone; /* a class of page.css */
    const char *text;
    const char *advice; /* or NULL */
};

struct headline page_headline(const struct digest *digest);

/* The findings, the notes, and the findings that a comparison shows to be fixed. */
json_t *page_entries(const struct digest *digest);

/* Members for the page's object: the live heaps and the collections' timelines. */
json_t *page_memory(const struct digest *digest);

/* NULL gives NULL. */
json_t *page_stack(const struct digest *digest, const char *caption, const struct stack *stack);

/* A phrase for each link. */
json_t *page_path(const struct digest *digest, const struct path *path, bool has_target);

#endif
