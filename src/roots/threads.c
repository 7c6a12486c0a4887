/* Stacks and TLS are found as mappings like any other, so what matters here is which parts of them
 * are dead. Whatever is in doubt stays a root. */
#include "backtrace/modules.h"
#include "base/map.h"
#include "os/cpu.h"
#include "roots/roots.h"
#include "world/glibc.h"

#include <dlfcn.h>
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

static bool is_code(const struct roots *roots, uintptr_t address)
{
    const struct mapping *mapping = mappings_find(&roots->at_stop, address);
    return mapping && mapping->protection & PROT_EXEC;
}

static bool is_runtimes(uintptr_t address)
{
    struct dl_find_object found;
    return range_holds(glibc_layout.own_data, address) ||
           (_dl_find_object((void *)address, &found) == 0 &&
            found.dlfo_link_map == glibc_layout.libc);
}

/* A coroutine or a signal stack may lie in a local array, with live frames below it. So stack is
 * dead only below a chain of calls that unwinds to the thread's very start, or where there are no
 * tables to tell: in generated code, and if the program's own innermost frame has none. Returns the
 * lowest address that may be in use. */
static uintptr_t lowest_live_address(const struct roots *roots,
                                     const struct stopped_thread *stopped, uintptr_t in_use,
                                     struct range stack)
{
    enum { START_FRAME = 128, MOST_SIGNALS = 256 };
    uintptr_t top = glibc_frame_range(stopped->thread->pointer).end;
    unsigned signals = 0;
    uintptr_t lowest = range_holds(stack, in_use) ? in_use : stack.end;
    struct os_position position = stopped->parking.position;
    struct span readable = { 0 };
    for (bool in_runtime = true; signals < MOST_SIGNALS;) {
        uintptr_t callee = position.sp;
        if (in_runtime && range_holds(stack, callee) && !is_runtimes(position.pc)) {
            in_runtime = false;
            if (modules_contain(position.pc) && !walk_has_table(position.pc))
                return lowest;
        }
        enum walk_step step = walk_outward(&position, &readable);
        bool at_home = range_holds(stack, position.sp);
        bool at_top = position.sp + START_FRAME >= top && position.sp <= top + START_FRAME;
        if (step == WALK_OVER_SIGNAL) {
            signals++;
            if (at_home && position.sp - OS_RED_ZONE < lowest)
                lowest = position.sp - OS_RED_ZONE;
        } else if ((at_top && lowest < stack.end) ||
                   (step == WALK_IN_NO_MODULE && at_home && is_code(roots, position.pc - 1))) {
            return lowest;
        } else if (step != WALK_TO_CALLER || position.sp <= callee ||
                   at_home != range_holds(stack, callee)) {
            break;
        }
    }
    return stack.start;
}

static uintptr_t stack_pointer_of(const struct stopped_thread *stopped)
{
    const ucontext_t *frame = stopped->parking.frame;
    return frame ? os_stack_pointer(frame) - OS_RED_ZONE : stopped->parking.stack_pointer;
}

static bool is_any_thread_on(const struct roots *roots, struct range range)
{
    vector_each(stopped, &roots->world->threads)
        if (range_holds(range, stack_pointer_of(stopped)))
            return true;
    return false;
}

static void add_stopped_thread(struct roots *roots, const struct stopped_thread *stopped,
                               struct ranges *dead)
{
    const struct thread *thread = stopped->thread;
    const ucontext_t *frame = stopped->parking.frame;
    uintptr_t in_use = stack_pointer_of(stopped);
    struct range own = signal_stack_own_range(&thread->signal_stack);
    struct range programs = signal_stack_range(&thread->signal_stack.programs);
    if (frame) {
        struct range registers[OS_REGISTER_RANGES];
        for (size_t i = os_register_ranges(frame, registers); i-- > 0;)
            roots_add(roots, ROOT_REGISTERS, thread->tid, registers[i]);
        roots_add_word(roots, ROOT_SIGNAL_STACK, thread->tid, (uintptr_t)frame->uc_stack.ss_sp);
    }
    if (stopped->parking.arguments)
        roots_add_copy(roots, ROOT_REGISTERS, thread->tid, stopped->parking.arguments,
                       6 * sizeof(long));
    /* Each of these may lie in a block. */
    roots_add_word(roots, ROOT_REGISTERS, thread->tid, in_use);
    roots_add_word(roots, ROOT_REGISTERS, thread->tid, thread->pointer);
    roots_add_word(roots, ROOT_SIGNAL_STACK, thread->tid, programs.start);
    exclude_own_tls(dead, thread->pointer);
    if (range_holds(own, in_use))
        roots_add(roots, ROOT_SIGNAL_STACK, thread->tid, (struct range){ in_use, own.end });
    if (roots->scans_dead_stack)
        return;
    struct range stack = thread->pointer == glibc_layout.main_thread
                             ? main_stack(roots)
                             : glibc_thread_stack(thread->pointer);
    vector_push(dead,
                (struct range){ stack.start, lowest_live_address(roots, stopped, in_use, stack) });
    /* Earlier signals have left registers there. Memory of any other kind may have been put to a
     * new use while it was still registered. */
    if (range_holds(stack, in_use) && modules_contain(programs.start) &&
        !is_any_thread_on(roots, programs))
        vector_push(dead, programs);
}

static bool is_readable(const struct roots *roots, uintptr_t address)
{
    const struct mapping *mapping = mappings_find(&roots->at_stop, address);
    return mapping && mapping->protection & PROT_READ && address % sizeof(uintptr_t) == 0;
}

struct words roots_list_threads(const struct roots *roots, const struct glibc_list *head)
{
    struct words listed = { .arena = roots->arena };
    const struct glibc_list *previous = head;
    for (const struct glibc_list *link = head->next; link != head; link = link->next) {
        uintptr_t thread = (uintptr_t)link - glibc_layout.list_at;
        if (!is_readable(roots, thread) || !is_readable(roots, (uintptr_t)link) ||
            !is_readable(roots, thread + glibc_layout.stack_at) || link->previous != previous ||
            *(const uintptr_t *)thread != thread)
            return (struct words){ 0 };
        vector_push(&listed, thread);
        previous = link;
    }
    return listed;
}

static struct words ended_threads(const struct roots *roots, const struct glibc_list *head,
                                  const struct map *stopped)
{
    struct words listed = roots_list_threads(roots, head), ended = { .arena = roots->arena };
    vector_each(thread, &listed)
        if (glibc_thread_tid(*thread) <= 0 && !map_get(stopped, *thread) &&
            range_holds(glibc_thread_stack(*thread), *thread))
            vector_push(&ended, *thread);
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
