/* Calls that leave a pointer where only the kernel can see it. */
#include "roots/queues.h"
#include "heap/tag.h"
#include "interpose.h"
#include "parked.h"
#include "process/process.h"
#include "process/signals.h"

#include <aio.h>
#include <mqueue.h>
#include <netdb.h>
#include <pthread.h>
#include <sys/msg.h>

/* Inlined, its locals would be stale words in a frame that a handler's exit finds among the roots.
 */
static __attribute__((noinline)) int note_signal(int result, int number, union sigval value)
{
    if (result == 0 && number > 0)
        queues_note(QUEUE_SIGNAL, number, &value, sizeof value);
    return result;
}

EXPORT int sigqueue(pid_t process, int number, union sigval value)
{
    signal_sender *send = (void *)REAL(sigqueue);
    bool to_self = signals_reach_caller(process);
    /* As a jump, so that this frame holds no stale word at the check. */
    if (to_self && signals_would_end_caller(number)) {
        note_signal(0, number, value);
        return signals_send_fatal(send, process, number, (long)value.sival_ptr);
    }
    if (to_self)
        os_wipe_for_signal(number);
    return note_signal(send(process, number, (long)value.sival_ptr), number, value);
}

EXPORT int pthread_sigqueue(pthread_t thread, int number, union sigval value)
{
    return note_signal(REAL(pthread_sigqueue)(thread, number, value), number, value);
}

EXPORT int msgsnd(int queue, const void *message, size_t size, int flags)
{
    int result = (int)CALL_PARKED("msgsnd", queue, (long)message, (long)size, flags, 0, 0);
    if (result == 0)
        queues_note(QUEUE_SYSTEM_V, queue, message, sizeof(long) + size);
    return result;
}

EXPORT int mq_timedsend(mqd_t queue, const char *message, size_t size, unsigned priority,
                        const struct timespec *deadline)
{
    int result = (int)CALL_PARKED("mq_timedsend", queue, (long)message, (long)size, priority,
                                  (long)deadline, 0);
    if (result == 0)
        queues_note(QUEUE_POSIX, queue, message, size);
    return result;
}

EXPORT int mq_send(mqd_t queue, const char *message, size_t size, unsigned priority)
{
    int result = (int)CALL_PARKED("mq_send", queue, (long)message, (long)size, priority, 0, 0);
    if (result == 0)
        queues_note(QUEUE_POSIX, queue, message, size);
    return result;
}

/* glibc also gives the kernel its only pointer to a copy of the thread's attributes. */
EXPORT int mq_notify(mqd_t queue, const struct sigevent *event)
{
    struct thread *self = event ? thread_self() : NULL;
    if (!self)
        return REAL(mq_notify)(queue, event);
    process_before_message_notice();
    queues_note(QUEUE_NOTIFICATION, 0, &event->sigev_value, sizeof event->sigev_value);
    uint64_t state_bits = self->state_bits;
    self->state_bits = tag_state_bits(BLOCK_IGNORED);
    int result = REAL(mq_notify)(queue, event);
    self->state_bits = state_bits;
    return result;
}

EXPORT int aio_read(struct aiocb *request)
{
    queues_note_event(&request->aio_sigevent);
    return REAL(aio_read)(request);
}

EXPORT int aio_write(struct aiocb *request)
{
    queues_note_event(&request->aio_sigevent);
    return REAL(aio_write)(request);
}

EXPORT int aio_fsync(int operation, struct aiocb *request)
{
    queues_note_event(&request->aio_sigevent);
    return REAL(aio_fsync)(operation, request);
}

static void note_list(int mode, struct aiocb *const *requests, int count, struct sigevent *event)
{
    for (int i = 0; i < count; i++)
        queues_note_event(requests[i] ? &requests[i]->aio_sigevent : NULL);
    queues_note_event(mode == LIO_NOWAIT ? event : NULL);
}

VERSIONED int usual_list(int mode, struct aiocb *const *requests, int count, struct sigevent *event)
{
    note_list(mode, requests, count, event);
    return REAL(lio_listio)(mode, requests, count, event);
}

VERSIONED int old_list(int mode, struct aiocb *const *requests, int count, struct sigevent *event)
{
    note_list(mode, requests, count, event);
    return REAL_OLDEST(lio_listio)(mode, requests, count, event);
}

/* The linker would drop a default that has the address of another version. */
EXPORT int lio_listio(int mode, struct aiocb *const requests[restrict], int count,
                      struct sigevent *event)
{
    return usual_list(mode, requests, count, event);
}

EXPORT_ALIAS(lio_listio64, lio_listio);
EXPORT_VERSION(lio_listio, "GLIBC_2.2.5", old_list);
EXPORT_VERSION(lio_listio64, "GLIBC_2.2.5", old_list);
EXPORT_VERSION(lio_listio, "GLIBC_2.4", usual_list);
EXPORT_VERSION(lio_listio64, "GLIBC_2.4", usual_list);

EXPORT_ALIAS(aio_read64, aio_read);
EXPORT_ALIAS(aio_write64, aio_write);
EXPORT_ALIAS(aio_fsync64, aio_fsync);

EXPORT int getaddrinfo_a(int mode, struct gaicb *requests[restrict], int count,
                         struct sigevent *event)
{
    queues_note_event(mode == GAI_NOWAIT ? event : NULL);
    return REAL(getaddrinfo_a)(mode, requests, count, event);
}
