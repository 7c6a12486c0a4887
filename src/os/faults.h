/* Context: a worker with the world stopped, or the snapshot. */
#ifndef BILGE_OS_FAULTS_H
#define BILGE_OS_FAULTS_H

#include <stdbool.h>

/* Runs `work`, in which a fault abandons the innermost arena_try in place of ending the process.
 * Returns whether there was any. The process's own handlers are back afterwards. */
bool os_catch_faults(void (*work)(void *), void *argument);

#endif
