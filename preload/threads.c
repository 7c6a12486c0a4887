/* Calls that start threads or make them wait. */
#include "interpose.h"
#include "thread_entries.h"
#include "world/stop_signal.h"
#include "world/thread.h"

#include <pthread.h>
#include <threads.h>

typedef void *thread_routine(void *);

/* A thread needs its record, and with it a signal stack, before the first stop. Each entry stands
 * for one routine, so the argument passes as it is and stays where it is a root. */
extern const char thread_entries[THREAD_ENTRIES][THREAD_ENTRY_SIZE]
    __attribute__((visibility("hidden")));
static thread_routine *_Atomic routines[THREAD_ENTRIES];

void *enter_thread(void *argument, unsigned entry);

void *enter_thread(void *argument, unsigned entry)
{
    starter_adopt((uintptr_t)routines[entry], (uintptr_t)argument);
    thread_self();
    return routines[entry](argument);
}

static thread_routine *entry_for(thread_routine *routine)
{
    for (size_t i = 0; routine && i < THREAD_ENTRIES; i++) {
        thread_routine *found = routines[i];
        if ((!found && atomic_compare_exchange_strong(&routines[i], &found, routine)) ||
            found == routine)
            return (thread_routine *)thread_entries[i];
    }
    return routine;
}

/* glibc takes the stop signal for itself when it starts its first thread. */
EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*routine)(void *), void *argument)
{
    starter_announce(CALL_FRAME(), (uintptr_t)routine, (uintptr_t)argument);
    int error = REAL(pthread_create)(thread, attributes, entry_for(routine), argument);
    stop_signal_install();
    return error;
}

int create_c11_thread(thrd_t *thread, thread_routine *routine,
                      void *argument) __asm__("thrd_create");

EXPORT int create_c11_thread(thrd_t *thread, thread_routine *routine, void *argument)
{
    starter_announce(CALL_FRAME(), (uintptr_t)routine, (uintptr_t)argument);
    int result = NEXT_NAMED(__typeof__(&create_c11_thread),
                            "thrd_create")(thread, entry_for(routine), argument);
    stop_signal_install();
    return result;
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
