#include "roots/queues.h"

#include "base/pointers_into.h"
#include "base/scan.h"
#include "heap/pointers.h"
#include "os/procfs.h"
#include "os/signals.h"
#include "roots/roots.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/stat.h>

enum { MOST_QUEUES = 256, REMEMBERED = 1 << 16 };

/* Only a collection frees an entry, and only one that no stopped thread is writing. */
struct queue {
    _Atomic uint64_t key; /* the kind above the id; zero for none */
    _Atomic uint32_t writers;
    _Atomic size_t count;
    uintptr_t *_Atomic words; /* a ring */
};

static struct queue queues[MOST_QUEUES];
static _Atomic bool any, incomplete;

struct note {
    enum queue_kind kind;
    int id;
    struct queue *queue;
};

static struct queue *enter(uint64_t key)
{
    any = true;
    for (struct queue *queue = queues; queue < queues + MOST_QUEUES; queue++) {
        uint64_t found = 0;
        queue->writers++;
        if (atomic_compare_exchange_strong(&queue->key, &found, key) || found == key)
            return queue;
        queue->writers--;
    }
    return NULL;
}

static uintptr_t *words_of(struct queue *queue)
{
    uintptr_t *none = NULL;
    uintptr_t *fresh = queue->words ? NULL : os_map_private(REMEMBERED * sizeof *fresh);
    if (fresh && !atomic_compare_exchange_strong(&queue->words, &none, fresh))
        os_unmap(fresh, REMEMBERED * sizeof *fresh);
    return queue->words;
}

/* A descriptor may be closed while its queue lives on, so a POSIX queue goes by its inode. */
static uint32_t inode_of(int descriptor)
{
    struct stat status = { 0 };
    os_syscall(SYS_fstat, descriptor, &status);
    return (uint32_t)status.st_ino;
}

static void note_pointer(void *argument, uintptr_t address, uintptr_t at, bool plain)
{
    struct note *note = argument;
    (void)at, (void)plain;
    if (!note->queue)
        note->queue = enter((uint64_t)note->kind << 32 |
                            (note->kind == QUEUE_POSIX ? inode_of(note->id) : (uint32_t)note->id));
    uintptr_t *words = note->queue ? words_of(note->queue) : NULL;
    if (words)
        words[note->queue->count++ % REMEMBERED] = address;
    else
        incomplete = true;
}

/* Around all mappings that could be lost. In pages, since a trace would take addresses for holders.
 */
static _Atomic uintptr_t first_page, end_page;

void queues_also_seek(struct range mapping)
{
    if (!first_page || mapping.start / OS_PAGE_SIZE < first_page)
        first_page = mapping.start / OS_PAGE_SIZE;
    if (mapping.end / OS_PAGE_SIZE > end_page)
        end_page = mapping.end / OS_PAGE_SIZE;
}

static void note_mapping_pointer(void *note, uintptr_t address, uintptr_t at)
{
    if (!heap_holds(address))
        note_pointer(note, address, at, false);
}

void queues_note(enum queue_kind kind, int id, const void *bytes, size_t size)
{
    struct note note = { kind, id, NULL };
    struct range message = { (uintptr_t)bytes, (uintptr_t)bytes + size };
    heap_each_pointer(message, note_pointer, &note);
    uintptr_t end = end_page * OS_PAGE_SIZE;
    if (end)
        each_pointer_into((struct range){ first_page * OS_PAGE_SIZE, end + 1 }, message,
                          note_mapping_pointer, &note);
    if (note.queue)
        note.queue->writers--;
}

void queues_note_event(const struct sigevent *event)
{
    if (event && event->sigev_notify == SIGEV_SIGNAL && event->sigev_signo > 0 &&
        event->sigev_signo < NSIG)
        queues_note(QUEUE_FUTURE_SIGNAL, event->sigev_signo, &event->sigev_value,
                    sizeof event->sigev_value);
}

static os_signal_set pending_signals(struct roots *roots)
{
    struct indexes threads = { .arena = roots->arena };
    os_signal_set pending = 0;
    if (!scan_numbered_entries(procfs_open("self/task", O_DIRECTORY), &threads))
        return OS_ALL_SIGNALS;
    vector_each(thread, &threads) {
        long file = procfs_open(numbered_path("self/task/", *thread, "/status").text, O_RDONLY);
        const char *status = scan_file(roots->arena, file);
        if (file != -ENOENT)
            pending |= scan_field(status, "\nSigPnd:", 16, OS_ALL_SIGNALS) |
                       scan_field(status, "\nShdPnd:", 16, OS_ALL_SIGNALS);
    }
    return pending;
}

/* Without a descriptor there is no telling. */
static bool posix_queue_is_empty(const struct indexes *descriptors, uint32_t inode)
{
    struct {
        long flags, capacity, message_size, waiting, unused[4];
    } attributes = { 0 };
    vector_each(descriptor, descriptors)
        if (inode_of((int)*descriptor) == inode &&
            os_syscall(SYS_mq_getsetattr, *descriptor, NULL, &attributes) == 0)
            return attributes.waiting == 0;
    return false;
}

static bool system_v_queue_is_empty(uint32_t id)
{
    struct msqid_ds status = { 0 };
    long error = os_syscall(SYS_msgctl, id, IPC_STAT, &status);
    return error ? error == -EINVAL || error == -EIDRM : status.msg_qnum == 0;
}

void roots_capture_queues(struct roots *roots, const struct indexes *descriptors)
{
    static const char too_many[] = "the program has more pointers in queued signals or messages "
                                   "than bilge can follow";
    os_signal_set pending = 0;
    bool know_pending = false;
    if (incomplete)
        roots->doubt = too_many;
    for (struct queue *queue = queues; any && queue < queues + MOST_QUEUES; queue++) {
        enum queue_kind kind = (enum queue_kind)(queue->key >> 32);
        uint32_t id = (uint32_t)queue->key;
        bool empty = !kind, lasting = kind >= QUEUE_FUTURE_SIGNAL;
        if (kind == QUEUE_SIGNAL || kind == QUEUE_FUTURE_SIGNAL) {
            pending = know_pending ? pending : pending_signals(roots);
            know_pending = true;
            empty = !(pending & OS_SIGNAL_BIT(id));
        } else if (kind == QUEUE_SYSTEM_V) {
            empty = system_v_queue_is_empty(id);
        } else if (kind == QUEUE_POSIX) {
            empty = posix_queue_is_empty(descriptors, id);
        }
        size_t count = queue->count;
        if (!empty && queue->words)
            roots_add_copy(roots, ROOT_QUEUE, 0, queue->words,
                           (count < REMEMBERED ? count : REMEMBERED) * sizeof(uintptr_t));
        if (!empty && !lasting && count > REMEMBERED)
            roots->doubt = too_many;
        if (empty && !lasting && !queue->writers)
            queue->key = queue->count = 0;
    }
}
