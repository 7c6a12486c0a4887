/* Reporting when no launcher listens. Context: as reporter_send, unless said otherwise. */
#ifndef BILGE_DELIVERY_REPORTER_ALONE_H
#define BILGE_DELIVERY_REPORTER_ALONE_H

#include "delivery/reporter.h"

/* A `bilge` that serves one message. The program can neither wait for it nor get its SIGCHLD. */
struct helper {
    int connection;
    long keeper; /* its parent, which ends when it does */
    void *stacks;
};

bool helper_start(struct helper *helper);

/* Closes the connection, and kills a helper that does not end soon after. */
void helper_finish(struct helper *helper);

/* Ends the process with a message if the options name a file that cannot be used.
 * Context: the library's constructor. */
void reporter_check_files(void);

/* The last resort: lost blocks and bad frees on standard error, by module and offset.
 * Returns whether anything was lost. */
bool reporter_print_plainly(const struct delivery *message);

#endif
