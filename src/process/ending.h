/* Every way that a process ends gives one last check. Context: a thread of the program, also in a
 * signal handler. In a vfork child these only end it. */
#ifndef BILGE_PROCESS_ENDING_H
#define BILGE_PROCESS_ENDING_H

#include "base/range.h"
#include "os/cpu.h"

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* Arranges the check after exit's and quick_exit's handlers. Context: the constructor. */
void ending_start(void);

/* Where main's return address lies; main's trampoline sets it. */
extern uintptr_t ending_main_frame __attribute__((visibility("hidden")));

/* Whether the caller is one of exit's handlers. */
bool ending_has_begun(void);

/* In each of these, the stack below `callers_roots` counts as dead; see OS_PUSHED_REGISTERS. */
void ending_note_quick_exit(uintptr_t callers_roots, int status);
_Noreturn void ending_exit_from(uintptr_t callers_roots, int status);

static inline __attribute__((always_inline)) _Noreturn void ending_exit_now(int status)
{
    ending_exit_from(OS_PUSHED_REGISTERS(), status);
}

_Noreturn void ending_abort(void);

/* If the range has pages that were dropped, reports that and dies of SIGSEGV. `frame` is the
 * fault's, or NULL. */
void ending_if_dropped(struct range range, const ucontext_t *frame);

/* Whether blocks have been freed or dropped, which a crash may come of. */
bool ending_may_be_bilges_doing(void);

/* Comes before the exit system call, and ends the process if this is its only thread. */
void ending_exit_thread(uintptr_t callers_roots, int status);

/* Holds the caller while another thread is about to end the process by a signal. */
void ending_await_signal(void);

/* Dies of the signal, unless the kernel would have ignored it. */
void ending_by_signal(int number, const ucontext_t *frame);

/* Stands down if the program has never used bilge's malloc, or uses another beside it. Context:
 * anywhere. */
void ending_note_foreign_malloc(void);

#endif
