#include "world/thread.h"

#include "base/after_fork.h"
#include "os/cpu.h"
#include "os/memory.h"
#include "os/signals.h"

#include <pthread.h>
#include <sys/single_threaded.h>

_Thread_local struct thread *current_thread;
_Thread_local _Atomic uint32_t thread_storage_shared;
static _Thread_local bool ending, disowned;
/* What later destructors see. The kernel is not told, so no stop can land on it. */
static _Thread_local struct signal_stack signal_stack_at_end;

enum block_state thread_usual_state = BLOCK_LIVE;

static struct thread *_Atomic records;
static _Atomic int32_t spare_records;
static pthread_key_t ending_key;
static bool have_key, left_behind;

struct thread *threads_first(void)
{
    return records;
}

uint64_t threads_count_allocations(void)
{
    uint64_t count = usage_allocated().blocks;
    for (const struct thread *record = records; record; record = record->next)
        count += record->usage.allocations;
    return count;
}

static struct thread *take_record(uint32_t tid)
{
    for (struct thread *record = records; record && spare_records > 0; record = record->next) {
        uint32_t spare = 0;
        if (record->tid == 0 && atomic_compare_exchange_strong(&record->tid, &spare, tid)) {
            spare_records--;
            return record;
        }
    }
    struct thread *record = os_map_private(sizeof *record);
    if (!record)
        return NULL;
    record->tid = tid;
    record->next = records;
    while (!atomic_compare_exchange_weak(&records, &record->next, record))
        continue;
    return record;
}

static void make_spare(struct thread *record)
{
    record->parked = NULL;
    record->tid = 0;
    spare_records++;
}

struct thread *thread_borrow(void)
{
    struct thread *self = disowned ? NULL : take_record((uint32_t)os_syscall(SYS_gettid));
    if (!self)
        return NULL;
    self->state_bits = tag_state_bits(thread_usual_state);
    self->ignore_depth = 0;
    self->splices = false;
    self->pointer = os_thread_pointer();
    backtrace_take_over(&self->memo);
    atomic_signal_fence(memory_order_seq_cst);
    return current_thread = self;
}

void thread_disown(void)
{
    disowned = true;
}

void thread_give_back(struct thread *self)
{
    usage_settle(&self->usage);
    signal_stack_unregister(&self->signal_stack);
    current_thread = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    make_spare(self);
}

static void end_thread(void *record)
{
    ending = true;
    signal_stack_at_end.programs = ((struct thread *)record)->signal_stack.programs;
    thread_give_back(record);
}

void threads_start(void)
{
    have_key = pthread_key_create(&ending_key, end_thread) == 0;
}

struct thread *thread_self(void)
{
    if (current_thread || ending || !have_key || thread_storage_shared)
        return current_thread;
    os_signal_set mask = os_set_signal_mask(OS_ALL_SIGNALS);
    if (!current_thread && thread_borrow()) {
        pthread_setspecific(ending_key, current_thread);
        signal_stack_register(&current_thread->signal_stack);
    }
    os_set_signal_mask(mask);
    return current_thread;
}

int thread_signal_stack(int (*real)(const stack_t *, stack_t *), const stack_t *stack, stack_t *old)
{
    struct thread *self = thread_storage_shared ? NULL : thread_self();
    if (!ending && !(self && self->signal_stack.registered))
        return real(stack, old);
    long error =
        signal_stack_change(ending ? &signal_stack_at_end : &self->signal_stack, stack, old);
    if (error)
        errno = (int)-error;
    return error ? -1 : 0;
}

/* Frees the records of the threads that a forked child does not have. */
AFTER_FORK(free_other_records)
{
    left_behind = !__libc_single_threaded;
    for (struct thread *record = records; record; record = record->next) {
        record->usage.allocations = 0;
        if (record == current_thread) {
            record->tid = (uint32_t)os_syscall(SYS_gettid);
        } else if (record->tid) {
            /* Its memo and cursors may have been half written. */
            record->cursors = (struct lane_cursors){ 0 };
            record->memo = (struct backtrace_memo){ 0 };
            record->signal_stack = (struct signal_stack){ .own = record->signal_stack.own };
            make_spare(record);
        }
    }
}

bool threads_were_left_behind(void)
{
    return left_behind;
}
