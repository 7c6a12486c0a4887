#include "reclaim/finalizers.h"

#include "base/after_fork.h"
#include "os/cpu.h"
#include "os/futex.h"
#include "os/symbols.h"
#include "os/task.h"
#include "world/safepoint.h"

#include <pthread.h>

#define HUNG_AFTER (2 * OS_SECOND)

static struct queue {
    /* Under the attachments' lock. */
    attachment_id first, last;
    _Atomic uint64_t enqueued, dequeued, run;

    _Atomic uint64_t finished; /* of those dequeued, told once the thread holds none of them */
    _Atomic uint32_t calls, progress;
    _Atomic uint64_t running_since; /* zero between finalizers */
    _Atomic uint64_t reported_hung; /* the value of `dequeued` at the time */
    _Atomic stack_id running_stack;
    _Atomic uintptr_t thread; /* its thread pointer */
    _Atomic bool started;
    _Atomic uint32_t tid, dismissals;
} queue;

static bool ever_started;
static _Atomic bool any_has_had_data;
static int (*quick_clock)(clockid_t, struct timespec *);

/* The last thread that libc counts ends the process, so this one is left out of the count. */
static _Atomic unsigned *libc_thread_count;

/* A system call for each finalizer would cost more than all the rest. */
static uint64_t coarse_now(void)
{
    struct timespec time;
    if (!quick_clock || quick_clock(CLOCK_MONOTONIC_COARSE, &time) != 0)
        return os_now();
    return (uint64_t)time.tv_sec * OS_SECOND + (uint64_t)time.tv_nsec;
}

bool finalizers_run_on(uintptr_t thread_pointer)
{
    return queue.thread == thread_pointer;
}

static bool is_finalizer_thread(void)
{
    return finalizers_run_on(os_thread_pointer());
}

/* From here until the finalizer returns, this thread's stack keeps the block and the data. */
struct call {
    finalizer_function *finalizer;
    void *volatile block, *volatile data;
};

static void take_finalizer(struct attachment *attachment, struct call *call)
{
    call->finalizer = attachment->finalizer;
    call->block = (void *)attachment->block;
    call->data = attachment->closes_stream ? NULL : attachment->data;
    atomic_store_explicit(&attachment->finalizer, NULL, memory_order_release);
    attachment->closes_stream = false;
}

static void count_one(_Atomic uint64_t *counter)
{
    atomic_store_explicit(counter, *counter + 1, memory_order_release);
}

static void dequeue(struct call *call)
{
    attachment_id id = queue.first;
    struct attachment *attachment = attachment_at(id);
    take_finalizer(attachment, call);
    atomic_signal_fence(memory_order_seq_cst);
    queue.first = attachment->next;
    atomic_signal_fence(memory_order_seq_cst);
    attachment->queued = false;
    attachment_drop_if_empty(id);
    count_one(&queue.dequeued);
}

static __attribute__((noinline)) void run_batch(void)
{
    for (uint64_t end = queue.enqueued; is_finalizer_thread() && queue.dequeued < end;) {
        struct call call;
        struct block block;
        attachments_lock();
        dequeue(&call);
        attachments_unlock();
        if (!call.finalizer || !block_find((uintptr_t)call.block, &block))
            continue;
        block_tag tag = block_read_tag(block);
        atomic_store_explicit(&queue.running_stack,
                              tag_is_intact(tag) ? tag_stack(tag) : STACK_UNKNOWN,
                              memory_order_relaxed);
        atomic_store_explicit(&queue.running_since, coarse_now(), memory_order_release);
        call.finalizer(call.block, call.data);
        call.block = call.data = NULL;
        atomic_store_explicit(&queue.running_since, 0, memory_order_release);
        count_one(&queue.run);
    }
}

static long await_work(void *unused)
{
    (void)unused;
    queue.finished = queue.dequeued;
    queue.progress++;
    os_futex_wake(&queue.progress, OS_EVERYONE);
    for (uint32_t calls;
         calls = queue.calls, queue.dequeued == queue.enqueued && !queue.dismissals;)
        os_futex_wait(&queue.calls, calls, OS_FOREVER);
    return 0;
}

/* What finalizers have left on the stack lies below this parking, and keeps nothing. */
static long rest(void *unused, uintptr_t stack_pointer)
{
    return safepoint_run_parked(&(struct parking){ .stack_pointer = stack_pointer }, await_work,
                                unused);
}

/* It is dismissed, or a finalizer has ended it. The next call that needs one starts another. */
static void retire(void *unused)
{
    (void)unused;
    if (!is_finalizer_thread())
        return;
    ++*libc_thread_count;
    queue.running_since = queue.thread = 0;
    queue.started = false;
}

static void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), "bilge-finalizer");
    thread_self();
    queue.thread = os_thread_pointer();
    queue.tid = (uint32_t)os_syscall(SYS_gettid);
    pthread_cleanup_push(retire, NULL);
    /* It is not, in a child that a finalizer has forked. */
    while (is_finalizer_thread() && !queue.dismissals) {
        os_call_with_registers_saved(rest, NULL);
        run_batch();
    }
    pthread_cleanup_pop(true);
    return unused;
}

static bool create_thread(void)
{
    static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    bool created = pthread_attr_setsigmask_np(&attributes, &blocked) == 0 &&
                   pthread_create(&thread, &attributes, serve, NULL) == 0;
    pthread_attr_destroy(&attributes);
    return created;
}

static bool start_thread(void)
{
    if (queue.started || atomic_exchange(&queue.started, true))
        return true;
    int saved_errno = errno;
    libc_thread_count = first_symbol("__nptl_nthreads");
    quick_clock = first_symbol("__vdso_clock_gettime");
    bool created = libc_thread_count && create_thread();
    if (created) {
        --*libc_thread_count;
        ever_started = true;
    } else {
        queue.started = false;
    }
    errno = saved_errno;
    return created;
}

void finalizers_revive(void)
{
    if (ever_started)
        start_thread();
}

static int attach(struct block block, finalizer_function *finalizer, void *data, bool closes_stream)
{
    if (finalizer ? !start_thread() : !attachment_find(block.start))
        return finalizer ? ENOMEM : 0;
    attachments_lock();
    struct attachment *attachment = attachment_make(block);
    if (attachment) {
        attachment->data = data;
        attachment->closes_stream = closes_stream;
        atomic_store_explicit(&attachment->finalizer, finalizer, memory_order_release);
    }
    attachments_unlock();
    return attachment ? 0 : ENOMEM;
}

int finalizer_set(struct block block, finalizer_function *finalizer, void *data)
{
    if (data && !any_has_had_data)
        any_has_had_data = true;
    int error = attach(block, finalizer, data, false);
    /* The caller may hold neither, and they are roots until the attachment is complete. */
    __asm__ volatile("" : : "r"(block.start), "r"(data));
    return error;
}

int finalizer_set_closer(struct block block, finalizer_function *closer)
{
    return attach(block, closer, NULL, true);
}

void finalizer_cancel_closer(uintptr_t start)
{
    struct attachment *attachment = attachment_find(start);
    if (!attachment || !attachment->closes_stream)
        return;
    /* Without the lock, since fileno may be called in a signal handler. */
    attachment->finalizer = NULL;
}

int finalizer_dispose(struct block block)
{
    struct call call = { 0 };
    attachments_lock();
    struct attachment *attachment = attachment_make(block);
    if (attachment) {
        attachment->disposed = true;
        if (!attachment->closes_stream)
            take_finalizer(attachment, &call);
    }
    attachments_unlock();
    if (call.finalizer)
        call.finalizer(call.block, call.data);
    call.block = call.data = NULL;
    return attachment ? 0 : ENOMEM;
}

void finalizers_enqueue(attachment_id id)
{
    struct attachment *attachment = attachment_at(id);
    attachment->queued = true;
    attachment->next = ATTACHMENT_NONE;
    *(queue.first ? &attachment_at(queue.last)->next : &queue.first) = id;
    queue.last = id;
    count_one(&queue.enqueued);
}

void finalizers_wake(void)
{
    queue.calls++;
    os_futex_wake(&queue.calls, 1);
}

void finalizers_list_roots(struct words *roots)
{
    for (attachment_id id = queue.first; id != ATTACHMENT_NONE; id = attachment_at(id)->next)
        vector_push(roots, attachment_at(id)->block);
    for (attachment_id id = attachments.last; any_has_had_data && id != ATTACHMENT_NONE; id--) {
        const struct attachment *attachment = attachment_at(id);
        if (attachment->finalizer && !attachment->closes_stream && attachment->data)
            vector_push(roots, (uintptr_t)attachment->data);
    }
}

static bool is_hung(void)
{
    uint64_t since = queue.running_since;
    return since && os_now() > since + HUNG_AFTER;
}

int finalizers_wait(void)
{
    if (is_finalizer_thread())
        return EDEADLK;
    uint64_t end = queue.enqueued;
    for (uint32_t progress; progress = queue.progress, queue.finished < end;) {
        if (is_hung())
            return ETIMEDOUT;
        if (!start_thread())
            return ENOMEM;
        safepoint_wait(&queue.progress, progress, os_now() + HUNG_AFTER / 20);
    }
    return 0;
}

static long await_departure(void *unused)
{
    (void)unused;
    uint64_t deadline = os_now() + HUNG_AFTER;
    while ((queue.started || os_thread_exists(queue.tid)) && os_now() < deadline && !is_hung())
        os_sleep(OS_MILLISECOND / 50);
    return 0;
}

bool finalizers_dismiss(void)
{
    if (!queue.started || is_finalizer_thread())
        return false;
    queue.dismissals++;
    finalizers_wake();
    safepoint_run_parked(NULL, await_departure, NULL);
    return true;
}

void finalizers_recall(void)
{
    queue.dismissals--;
    start_thread();
}

struct finalizer_counts finalizers_count(void)
{
    uint64_t dequeued = queue.dequeued;
    return (struct finalizer_counts){ queue.enqueued - dequeued + (queue.running_since != 0),
                                      queue.run };
}

bool finalizers_find_hung(stack_id *stack)
{
    uint64_t current = queue.dequeued;
    *stack = queue.running_stack;
    return is_hung() && atomic_exchange(&queue.reported_hung, current) != current;
}

/* In a forked child. What is in the queue is the parent's to run. */
AFTER_FORK(forget_queue)
{
    struct call cancelled;
    while (queue.first)
        dequeue(&cancelled);
    cancelled.block = cancelled.data = NULL;
    queue = (struct queue){ 0 };
}
