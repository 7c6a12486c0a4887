/* The way from a process to whoever turns its records into reports: the launcher if there is one
 * and it still listens, else a `bilge` started for the purpose. Calls neither malloc nor stdio. */
#ifndef BILGE_DELIVERY_REPORTER_H
#define BILGE_DELIVERY_REPORTER_H

#include "collect/settings.h"

#include <stdbool.h>
#include <stddef.h>

/* Reads the options and announces the process. Context: the library's constructor. */
void reporter_start(int argc, char **argv, char **environment);

/* Announces a forked child. Context: the child's atfork handler. */
void reporter_announce_fork(void);

extern const struct recipient reporter;

/* Whether there are suppressions, which must be asked about before a site is reclaimed from. */
bool reporter_has_rules(void);

/* What this process was asked to do, once the rule on system programs has been applied. */
enum record_mode reporter_mode(void);

/* Delivers one record, and fills `reply` if it has a size. Every wait is bounded.
 * Context: a collection's worker, with all signals blocked. The worker has a
 * copy of the descriptor table in which only standard error is open, and no libc thread state. */
bool reporter_send(const struct delivery *message);

/* Whether the last record held leaks that no rule suppresses. */
bool reporter_found_leaks(void);

/* The whole record of a delivery. Context: anywhere that the sink allows. */
bool reporter_write_record(struct record_sink sink, const struct delivery *message);

/* After the final record was sent: the status that the process must end with in place of its own
 * (LeakSanitizer's `exitcode`), or -1. */
int reporter_exit_status(void);

#endif
