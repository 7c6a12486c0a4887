#include "resources/started_threads.h"

#include "base/map.h"
#include "world/glibc.h"

_Thread_local volatile uintptr_t thread_being_released;
static _Thread_local uint32_t creator_plus_one; /* zero until the thread has begun */

void started_thread_note_creator(stack_id stack)
{
    creator_plus_one = stack + 1;
}

/* Static thread-local storage lies at the same distance from every thread's pointer. */
#define OF_THREAD(thread, variable)                                                                \
    (*(const __typeof__(variable) *)((thread)-os_thread_pointer() + (uintptr_t)(&(variable))))

static void add_list(struct started_threads *threads, const struct roots *roots,
                     const struct glibc_list *head, const struct map *spoken_for)
{
    struct words listed = roots_list_threads(roots, head);
    vector_each(thread, &listed) {
        if (!mappings_find(&roots->at_stop, *thread - glibc_layout.own_tls_distance))
            continue;
        uint32_t creator = OF_THREAD(*thread, creator_plus_one);
        if (creator <= depot_first_own_id() || creator > depot_id_limit())
            continue;
        bool has_finished = glibc_thread_tid(*thread) <= 0;
        vector_push(threads,
                    (struct started_thread){ creator - 1, glibc_thread_stack(*thread),
                                             has_finished && !map_get(spoken_for, *thread) });
    }
}

struct started_threads started_threads_list(const struct roots *roots)
{
    struct started_threads threads = { .arena = roots->arena };
    struct map spoken_for = { .arena = roots->arena };
    vector_each(stopped, &roots->world->threads) {
        map_set(&spoken_for, stopped->thread->pointer, true);
        map_set(&spoken_for, OF_THREAD(stopped->thread->pointer, thread_being_released), true);
    }
    add_list(&threads, roots, glibc_layout.used, &spoken_for);
    add_list(&threads, roots, glibc_layout.user, &spoken_for);
    return threads;
}
