/* Stacks and TLS are found as mappings like any other, so what matters here is which parts of them
 * are dead. Whatever is in doubt stays a root. */
#include "backtrace/modules.h"
#include "base/map.h"
#include "os/cpu.h"
#include "roots/roots.h"
#include "world/glibc.h"

#include <sys/mman.h>

static struct range main_stack(const struct roots *roots)
{
    const struct mapping *mapping = mappings_find(&roots->at_stop, glibc_layout.main_stack_end);
    return (struct range){ mapping ? mapping->range.start : glibc_layout.main_stack_end,
                           glibc_layout.main_stack_end };
}

static void exclude_own_tls(struct ranges *dead, uintptr_t thread)
{
    uintptr_t start = thread - glibc_layout.own_tls_distance;
    vector_push(dead, (struct range){ start, start + glibc_layout.own_tls_size });
}

static void add_stopped_thread(struct roots *roots, const struct stopped_thread *stopped,
                               struct ranges *dead)
{
    const struct thread *thread = stopped->thread;
    const ucontext_t *frame = stopped->parking.frame;
    uintptr_t in_use = stopped->parking.stack_pointer;
    struct range signal_stack = thread->signal_stack;
    if (frame) {
        struct range registers[OS_REGISTER_RANGES];
        for (size_t i = os_register_ranges(frame, registers); i-- > 0;)
            roots_add(roots, ROOT_REGISTERS, thread->tid, registers[i]);
        in_use = os_stack_pointer(frame) - OS_RED_ZONE;
        uintptr_t start = (uintptr_t)frame->uc_stack.ss_sp;
        if (start)
            signal_stack = (struct range){ start, start + frame->uc_stack.ss_size };
    }
    /* Each of these may lie in a block. */
    roots_add_word(roots, ROOT_REGISTERS, thread->tid, in_use);
    roots_add_word(roots, ROOT_REGISTERS, thread->tid, thread->pointer);
    roots_add_word(roots, ROOT_SIGNAL_STACK, thread->tid, signal_stack.start);
    roots_add_word(roots, ROOT_SIGNAL_STACK, thread->tid,
                   (uintptr_t)thread->replaced_signal_stack.ss_sp);
    exclude_own_tls(dead, thread->pointer);

    struct range stack = thread->pointer == glibc_layout.main_thread
                             ? main_stack(roots)
                             : glibc_thread_stack(thread->pointer);
    /* A signal stack or coroutine may be a local array, with live frames below it. */
    if (range_holds(signal_stack, in_use))
        roots_add(roots, ROOT_MEMORY, 0, (struct range){ in_use, signal_stack.end });
    else if (range_holds(stack, in_use) && !thread->has_inner_stack && !roots->scans_dead_stack)
        vector_push(dead, (struct range){ stack.start, in_use });
    /* Earlier signals have left registers there. Memory of any other kind may have been put to a
     * new use while it was still registered. */
    if (range_holds(stack, in_use) && !roots->scans_dead_stack &&
        modules_contain(signal_stack.start))
        vector_push(dead, signal_stack);
}

static bool is_readable(const struct roots *roots, uintptr_t address)
{
    const struct mapping *mapping = mappings_find(&roots->at_stop, address);
    return mapping && mapping->protection & PROT_READ && address % sizeof(uintptr_t) == 0;
}

/* The threads on one of glibc's lists that have ended; none if the list is being changed. */
static struct words ended_threads(const struct roots *roots, const struct glibc_list *head,
                                  const struct map *stopped)
{
    struct words ended = { .arena = roots->arena };
    const struct glibc_list *previous = head;
    for (const struct glibc_list *link = head->next; link != head; link = link->next) {
        uintptr_t thread = (uintptr_t)link - glibc_layout.list_at;
        if (!is_readable(roots, thread) || !is_readable(roots, (uintptr_t)link) ||
            !is_readable(roots, thread + glibc_layout.stack_at) || link->previous != previous ||
            *(const uintptr_t *)thread != thread)
            return (struct words){ 0 };
        if (glibc_thread_tid(thread) <= 0 && !map_get(stopped, thread) &&
            range_holds(glibc_thread_stack(thread), thread))
            vector_push(&ended, thread);
        previous = link;
    }
    return ended;
}

void roots_of_threads(struct roots *roots, struct ranges *dead)
{
    struct map stopped = { .arena = roots->arena };
    vector_each(thread, &roots->world->threads) {
        add_stopped_thread(roots, thread, dead);
        map_set(&stopped, thread->thread->pointer, true);
    }
    if (threads_were_left_behind())
        return;
    if (!map_get(&stopped, glibc_layout.main_thread)) {
        vector_push(dead, main_stack(roots));
        exclude_own_tls(dead, glibc_layout.main_thread);
    }
    /* Until a thread is joined its descriptor holds its result. */
    struct words unjoined = ended_threads(roots, glibc_layout.used, &stopped);
    vector_each(thread, &unjoined)
        vector_push(dead, (struct range){ glibc_thread_stack(*thread).start, *thread });
    /* A cached stack keeps its table of dynamic TLS for the next thread. */
    struct words cached = ended_threads(roots, glibc_layout.cached, &stopped);
    vector_each(thread, &cached) {
        vector_push(dead, glibc_thread_stack(*thread));
        roots_add_word(roots, ROOT_MEMORY, 0, *(const uintptr_t *)(*thread + glibc_layout.dtv_at));
    }
}
