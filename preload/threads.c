/* Calls that start threads, make them wait, or move them to other stacks. */
#include "interpose.h"
#include "world/stop_signal.h"
#include "world/thread.h"

#include <pthread.h>
#include <ucontext.h>

/* glibc takes the stop signal for itself when it starts its first thread. */
EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*routine)(void *), void *argument)
{
    size_t stack_size;
    if (attributes && pthread_attr_getstacksize(attributes, &stack_size) == 0)
        routine = thread_routine_for(routine, stack_size);
    int error = REAL(pthread_create)(thread, attributes, routine, argument);
    stop_signal_install();
    return error;
}

/* These keep their state in a block that they allocate, so the thread is not parked. */
VERSIONED int old_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    return REAL_OLDEST(pthread_cond_wait)(condition, mutex);
}

VERSIONED int old_timed_wait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                             const struct timespec *deadline)
{
    return REAL_OLDEST(pthread_cond_timedwait)(condition, mutex, deadline);
}

EXPORT_VERSION(pthread_cond_wait, "GLIBC_2.2.5", old_wait);
EXPORT_VERSION(pthread_cond_timedwait, "GLIBC_2.2.5", old_timed_wait);

EXPORT int swapcontext(ucontext_t *from, const ucontext_t *to)
{
    thread_note_switch(&to->uc_stack);
    return REAL(swapcontext)(from, to);
}

EXPORT int setcontext(const ucontext_t *to)
{
    thread_note_switch(&to->uc_stack);
    return REAL(setcontext)(to);
}
