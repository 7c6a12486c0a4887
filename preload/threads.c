/* Calls that start threads or make them wait. */
#include "interpose.h"
#include "resources/origin.h"
#include "resources/started_threads.h"
#include "thread_entries.h"
#include "world/stop_signal.h"
#include "world/thread.h"

#include <pthread.h>
#include <threads.h>

typedef void *thread_routine(void *);

/* A thread needs its record, and with it a signal stack, before the first stop. Each entry stands
 * for one routine and one creator's stack, so the argument passes as it is and stays where it is a
 * root. The last entries stand for a routine alone, so that many stacks cannot use them all up. */
extern const char thread_entries[THREAD_ENTRIES][THREAD_ENTRY_SIZE]
    __attribute__((visibility("hidden")));
static thread_routine *_Atomic routines[THREAD_ENTRIES];
static _Atomic stack_id creators[THREAD_ENTRIES];

enum { ENTRIES_WITH_STACKS = THREAD_ENTRIES - 512 };

void *enter_thread(void *argument, unsigned entry);

void *enter_thread(void *argument, unsigned entry)
{
    started_thread_note_creator(creators[entry]);
    starter_adopt((uintptr_t)routines[entry], (uintptr_t)argument);
    thread_self();
    return routines[entry](argument);
}

static thread_routine *entry_for(thread_routine *routine, struct origin origin)
{
    stack_id creator = origins_are_wanted() ? origin_stack(origin) : STACK_UNKNOWN;
    for (size_t i = 0; routine && i < THREAD_ENTRIES; i++) {
        thread_routine *found = routines[i];
        creator = i < ENTRIES_WITH_STACKS ? creator : STACK_UNKNOWN;
        if (!found && atomic_compare_exchange_strong(&routines[i], &found, routine)) {
            creators[i] = creator;
            return (thread_routine *)thread_entries[i];
        }
        if (found == routine && creators[i] == creator)
            return (thread_routine *)thread_entries[i];
    }
    return routine;
}

/* glibc takes the stop signal for itself when it starts its first thread. */
EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*routine)(void *), void *argument)
{
    starter_announce(CALL_FRAME(), (uintptr_t)routine, (uintptr_t)argument);
    int error = REAL(pthread_create)(thread, attributes,
                                     entry_for(routine, ORIGIN(RECORD_PTHREAD_CREATE)), argument);
    stop_signal_install();
    return error;
}

int create_c11_thread(thrd_t *thread, thread_routine *routine,
                      void *argument) __asm__("thrd_create");

EXPORT int create_c11_thread(thrd_t *thread, thread_routine *routine, void *argument)
{
    starter_announce(CALL_FRAME(), (uintptr_t)routine, (uintptr_t)argument);
    int result = NEXT_NAMED(__typeof__(&create_c11_thread), "thrd_create")(
        thread, entry_for(routine, ORIGIN(RECORD_THRD_CREATE)), argument);
    stop_signal_install();
    return result;
}

/* A thread that has finished is no leak while another is on its way to join it. */
#define RELEASES(name)                                                                             \
    int release_##name(uintptr_t thread, long b, long c, long d) __asm__(#name);                   \
    EXPORT int release_##name(uintptr_t thread, long b, long c, long d)                            \
    {                                                                                              \
        thread_being_released = thread;                                                            \
        int result = NEXT_NAMED(__typeof__(&release_##name), #name)(thread, b, c, d);              \
        thread_being_released = 0;                                                                 \
        return result;                                                                             \
    }

/* clang-format off */
RELEASES(pthread_join) RELEASES(pthread_tryjoin_np) RELEASES(pthread_timedjoin_np)
RELEASES(pthread_clockjoin_np) RELEASES(pthread_detach) RELEASES(thrd_join) RELEASES(thrd_detach)
    /* clang-format on */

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
