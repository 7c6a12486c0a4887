#include "world/guests.h"

#include "base/after_fork.h"
#include "base/scan.h"
#include "os/procfs.h"
#include "os/syscall.h"
#include "world/thread.h"

#include <errno.h>
#include <stdatomic.h>

enum { MOST_GUESTS = 256, EXPECTED = -1 };

static struct guest {
    _Atomic int id;                      /* zero for none */
    _Atomic(_Atomic uint32_t *) sharing; /* its host's thread_storage_shared */
    long own_id;                         /* as it sees it, which differs in a new PID namespace */
} guests[MOST_GUESTS];

static _Atomic bool any, uncounted;

void guest_enter(struct guest *guest)
{
    if (guest)
        guest->own_id = os_syscall(SYS_gettid);
}

struct guest *guest_self(void)
{
    long id = any ? os_syscall(SYS_gettid) : 0;
    for (struct guest *guest = guests; id && guest < guests + MOST_GUESTS; guest++)
        if (guest->id && guest->own_id == id)
            return guest;
    return NULL;
}

void guest_leave(struct guest *guest)
{
    _Atomic uint32_t *sharing = guest ? atomic_exchange(&guest->sharing, NULL) : NULL;
    if (sharing)
        --*sharing;
}

/* A task that has ended, even unreaped, has no executable. */
static bool has_ended(int id)
{
    char target[2];
    return os_syscall(SYS_kill, id, 0) == -ESRCH ||
           procfs_read_link(numbered_path("", (uint32_t)id, "/exe").text, target, sizeof target) ==
               -ENOENT;
}

static bool is_present(struct guest *guest)
{
    int id = guest->id;
    if (id > 0 && has_ended(id)) {
        /* Its host may have ended too, so the storage stays marked as shared. */
        guest->sharing = NULL;
        atomic_compare_exchange_strong(&guest->id, &id, 0);
    }
    return guest->id != 0;
}

struct guest *guest_expect(bool shares_storage)
{
    any = true;
    thread_self();
    thread_storage_shared += shares_storage;
    for (struct guest *guest = guests; guest < guests + MOST_GUESTS; guest++) {
        int none = 0;
        if (!is_present(guest) && atomic_compare_exchange_strong(&guest->id, &none, EXPECTED)) {
            guest->sharing = shares_storage ? &thread_storage_shared : NULL;
            return guest;
        }
    }
    uncounted = true;
    return NULL;
}

void guest_arrive(struct guest *guest, int id)
{
    if (id < 0)
        guest_leave(guest);
    if (guest)
        guest->id = id < 0 ? 0 : id;
}

bool guests_are_present(void)
{
    for (struct guest *guest = guests; any && guest < guests + MOST_GUESTS; guest++)
        if (is_present(guest))
            return true;
    return uncounted;
}

AFTER_FORK(forget_guests)
{
    if (!any)
        return;
    memset(guests, 0, sizeof guests);
    thread_storage_shared = 0;
    any = uncounted = false;
}
