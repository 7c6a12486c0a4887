/* Finds what a program allocates where bilge cannot see it, so that a check does not pass for
 * complete. Context: the world stopped or the snapshot. */
#ifndef BILGE_COLLECT_BLIND_SPOTS_H
#define BILGE_COLLECT_BLIND_SPOTS_H

/* The cause and what to do, or NULL. */
const char *blind_spot_find(void);

#endif
