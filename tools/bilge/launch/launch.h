/* Runs a program under libbilge.so. */
#ifndef BILGE_TOOLS_LAUNCH_LAUNCH_H
#define BILGE_TOOLS_LAUNCH_LAUNCH_H

#include "tools/bilge/session/session.h"

struct ending {
    bool started; /* if not, the reason has been printed, and the status is 125, 126 or 127 */
    int wait_status;
};

/* Waits for the program, and lists it and its descendants, judged, in the session's report. */
struct ending launch(struct session *session, char **words);

/* That leaves most signals blocked. This puts back what it found, for another run to inherit. */
void launch_restore_signals(void);

/* Becomes the program, or returns why not. */
struct ending launch_in_place(struct options *options, char **words);

/* Becomes the program, or returns why not. The session goes on in a detached process, which judges
 * the records until the program has ended, and concludes nothing. */
struct ending launch_beside(struct session *session, char **words);

/* Dies by the status's signal, or returns the status to exit with. */
int launch_end_as(int wait_status);

#endif
