#include "world/thread.h"

#include "base/after_fork.h"
#include "os/cpu.h"
#include "os/memory.h"
#include "os/signals.h"
#include "world/glibc.h"

#include <pthread.h>
#include <sys/single_threaded.h>

/* A signal frame can take 12 KB, which a thread with a stack below this may not have to spare. */
enum { SIGNAL_STACK_SIZE = 64 << 10, LEAST_SIGNAL_STACK = 6 << 10 };

_Thread_local struct thread *current_thread;
_Thread_local _Atomic uint32_t thread_storage_shared;
static _Thread_local bool ending, disowned;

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
    self->pointer = os_thread_pointer();
    self->signal_stack = (struct range){ 0 };
    self->replaced_signal_stack = (stack_t){ .ss_flags = SS_DISABLE };
    self->switches_stacks = self->has_inner_stack = false;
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
    current_thread = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    make_spare(self);
}

static bool uses_spare_signal_stack(const struct thread *self)
{
    return self->spare_signal_stack &&
           self->signal_stack.start == (uintptr_t)self->spare_signal_stack;
}

static char *spare_signal_stack(struct thread *self)
{
    if (!self->spare_signal_stack)
        self->spare_signal_stack = os_map_private(SIGNAL_STACK_SIZE);
    return self->spare_signal_stack;
}

static void use_spare_signal_stack(struct thread *self)
{
    stack_t stack = { .ss_sp = spare_signal_stack(self), .ss_size = SIGNAL_STACK_SIZE };
    if (stack.ss_sp && os_syscall(SYS_sigaltstack, &stack, NULL) == 0)
        self->signal_stack =
            (struct range){ (uintptr_t)stack.ss_sp, (uintptr_t)stack.ss_sp + stack.ss_size };
}

static void protect_if_small(struct thread *self, size_t size)
{
    stack_t stack = { 0 };
    if (size > 0 && size < SIGNAL_STACK_SIZE && os_syscall(SYS_sigaltstack, NULL, &stack) == 0 &&
        stack.ss_flags & SS_DISABLE)
        use_spare_signal_stack(self);
}

static void protect_small_stack(struct thread *self)
{
    protect_if_small(self, range_size(glibc_thread_stack(self->pointer)));
}

struct guest_work {
    void (*work)(void *);
    void *argument;
};

static void work_on_spare_stack(void *argument)
{
    const struct guest_work *guest = argument;
    use_spare_signal_stack(current_thread);
    guest->work(guest->argument);
}

/* The return from the signal gives the program its own signal stack back. */
void thread_run_with_room(const ucontext_t *frame, void (*work)(void *), void *argument)
{
    struct thread *self = current_thread;
    stack_t own = frame->uc_stack;
    if (!self || (uintptr_t)frame - (uintptr_t)own.ss_sp >= own.ss_size ||
        own.ss_size >= SIGNAL_STACK_SIZE || !spare_signal_stack(self)) {
        work(argument);
        return;
    }
    struct range known = self->signal_stack;
    self->replaced_signal_stack = own;
    os_call_with_stack_top(work_on_spare_stack, &(struct guest_work){ work, argument },
                           spare_signal_stack(self) + SIGNAL_STACK_SIZE);
    self->signal_stack = known;
}

static void end_thread(void *record)
{
    struct thread *self = record;
    ending = true;
    /* A thread that ends while on its signal stack takes that stack with it. */
    if (uses_spare_signal_stack(self) &&
        os_syscall(SYS_sigaltstack, &(stack_t){ .ss_flags = SS_DISABLE }, NULL) != 0)
        self->spare_signal_stack = NULL;
    thread_give_back(self);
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
        protect_small_stack(current_thread);
    }
    os_set_signal_mask(mask);
    return current_thread;
}

/* Each stands for one routine, so the argument passes as it is and stays where it is a root. */
#define EACH_STARTER(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11)
#define DEFINE_STARTER(index)                                                                      \
    static void *start_##index(void *argument)                                                     \
    {                                                                                              \
        thread_self();                                                                             \
        return started_routines[index](argument);                                                  \
    }
#define NAME_STARTER(index) start_##index,

enum { STARTERS = 12 };
static thread_routine *_Atomic started_routines[STARTERS];
EACH_STARTER(DEFINE_STARTER)

thread_routine *thread_routine_for(thread_routine *routine, size_t stack_size)
{
    static thread_routine *const starters[STARTERS] = { EACH_STARTER(NAME_STARTER) };
    for (size_t i = 0; stack_size < SIGNAL_STACK_SIZE && i < STARTERS; i++) {
        thread_routine *found = NULL;
        if (atomic_compare_exchange_strong(&started_routines[i], &found, routine) ||
            found == routine)
            return starters[i];
    }
    return routine;
}

int thread_signal_stack(int (*real)(const stack_t *, stack_t *), const stack_t *stack, stack_t *old)
{
    struct thread *self = thread_storage_shared ? NULL : thread_self();
    int result = real(stack, old);
    if (result != 0 || !self)
        return result;
    if (old && uses_spare_signal_stack(self))
        *old = self->replaced_signal_stack;
    stack_t now = { 0 };
    if (!stack || os_syscall(SYS_sigaltstack, NULL, &now) != 0)
        return 0;
    self->signal_stack = (struct range){ (uintptr_t)now.ss_sp, (uintptr_t)now.ss_sp + now.ss_size };
    self->replaced_signal_stack = now;
    if (now.ss_flags & SS_DISABLE)
        protect_small_stack(self);
    else if (now.ss_size < LEAST_SIGNAL_STACK)
        use_spare_signal_stack(self);
    return 0;
}

void thread_note_switch(const stack_t *stack)
{
    /* The kernel maps nothing else this near the main stack. */
    enum { MAIN_STACK_REACH = 128 << 20 };
    struct thread *self = thread_self();
    if (!self)
        return;
    uintptr_t start = (uintptr_t)stack->ss_sp;
    if (!self->signal_stack.start)
        protect_if_small(self, stack->ss_size);
    self->switches_stacks = true;
    self->has_inner_stack |= self->pointer == glibc_layout.main_thread
                                 ? glibc_layout.main_stack_end - start < MAIN_STACK_REACH
                                 : range_holds(glibc_thread_stack(self->pointer), start);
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
            /* Its memo may have been half written. */
            record->memo = (struct backtrace_memo){ 0 };
            make_spare(record);
        }
    }
}

bool threads_were_left_behind(void)
{
    return left_behind;
}
