/* The launcher's part in --every: it keeps the latest record of each process, and writes the
 * outputs from those. They stay raw until the end, so that months of checks leave nothing behind.
 */
#ifndef BILGE_TOOLS_LAUNCH_REFRESH_H
#define BILGE_TOOLS_LAUNCH_REFRESH_H

#include "tools/bilge/launch/listener.h"
#include "tools/bilge/launch/tree.h"

struct refresher;

/* From now on the session's outputs replace no earlier run's. */
struct refresher *refresher_new(struct session *session);

/* Sees every message. Returns whether it was a periodic record, and has been dealt with. */
bool refresher_take(struct refresher *refresher, struct connection *connection);

/* Gives the tree the last records of the processes that sent no final one. */
void refresher_hand_over(struct refresher *refresher, struct tree *tree);

#endif
