/* Which system call a signal has interrupted. Its number is overwritten by then, and since
 * glibc 2.41 most calls share one instruction, so the answer comes from whose call it is. */
#ifndef BILGE_WORLD_CALL_NUMBER_H
#define BILGE_WORLD_CALL_NUMBER_H

#include "os/cpu.h"
#include "os/task.h"

/* Set before libc's `syscall` is asked for a call that can wait. */
extern _Thread_local struct os_interrupted_call latest_raw_call
    __attribute__((visibility("hidden")));

/* Or -1. Context: the thread's signal handler. */
long call_number_find(const ucontext_t *frame, const struct os_interrupted_call *call);

/* For code that computes the number, only the kernel can tell, and only beforehand. Asks it about
 * each thread that is neither parked nor running. Context: the holder of the collector lock. */
void call_numbers_note_sleepers(struct os_task *worker);

#endif
