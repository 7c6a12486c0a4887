/* The words for the live heap. All are printable, and live in the digest's pool. */
#ifndef BILGE_REPORT_LIVE_PHRASES_H
#define BILGE_REPORT_LIVE_PHRASES_H

#include "report/live/view.h"

/* "12.3 MB", and "+12.3 MB" */
const char *phrase_size(struct pool *pool, uint64_t bytes);
const char *phrase_gain(struct pool *pool, int64_t bytes);

/* "remember (service.c:40) < handle < main" */
const char *phrase_site(struct pool *pool, const struct call_list *calls);

/* "`clients`, a global in server.c", or "struct client.next of a block from add (server.c:9)". */
const char *phrase_link(const struct digest *digest, const struct link *link, bool is_target);

/* The answer to --why: "0x1234 is reachable", and "2 pointers to it, in". */
const char *phrase_why(struct pool *pool, const struct record_why *why);
const char *phrase_referrers(struct pool *pool, const struct record_why *why);

/* "112 bytes in 7 blocks in a cycle: a ring of 7 blocks" */
const char *phrase_live_cycle(struct pool *pool, const struct live_cycle *cycle);

/* Its steps, with a run of like ones as one, and ended by NULL. */
const char *const *phrase_live_loop(const struct digest *digest, const struct live_cycle *cycle);

extern const char without_paths_phrase[];

/* Names for programs to read, and for people. */
extern const char *const use_names[RECORD_USES];
extern const char *const use_phrases[RECORD_USES];
extern const char *const trend_names[TREND_RISING + 1];

#endif
