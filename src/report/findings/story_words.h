/* The phrases for what `bilge trace` saw. All are printable, and live in the digest's pool. */
#ifndef BILGE_REPORT_FINDINGS_STORY_WORDS_H
#define BILGE_REPORT_FINDINGS_STORY_WORDS_H

#include "report/findings/digest.h"

/* "lost when its owner was freed, which held it in struct config.path". If the loss is not known,
 * it says that and why. */
const char *words_loss(const struct digest *digest, const struct finding *finding);

/* How far the line of the loss can be trusted, or NULL if it is exact. */
const char *words_optimised(const struct story *story);

/* "stored in struct config.path by set (config.c:12)" */
const char *words_event(const struct digest *digest, const struct event *event);

/* The function that was called to take it, or NULL. */
const char *words_helper(const struct digest *digest, const struct reference *reference);

/* "1 reference was never given back, taken through retain in" */
const char *words_reference(const struct digest *digest, const struct story *story,
                            const struct reference *reference);

/* Why the references that are listed may be wrong, or are missing; or NULL. */
const char *words_counter_doubt(const struct digest *digest, const struct story *story);

/* For programs to read. Several kinds of event share the name "returned". */
extern const char *const event_names[EVENT_KINDS];

#endif
