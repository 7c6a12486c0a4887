/* Life under a seccomp filter that the program installs. From then on bilge makes no call that the
 * filter would not allow, and if it needs one it stands down first.
 * Context: a thread of the program. */
#ifndef BILGE_PROCESS_CONFINEMENT_H
#define BILGE_PROCESS_CONFINEMENT_H

#include <stdbool.h>

/* Bracket any seccomp or prctl call. bilge's threads lose whatever rights it takes away. */
void confinement_begin_seccomp(int operation, int flags, const void *filter);
void confinement_begin_prctl(int option, long mode, const void *filter);
void confinement_end(void);

/* Whether the filter would kill a program that started under it with bilge preloaded. */
bool confinement_forbids_preload(void);

#endif
