/* Descriptors and mappings that come and go by libc's `syscall`. */
#include "process/process.h"
#include "raw_calls.h"
#include "resources/descriptors.h"
#include "resources/mapping_table.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/syscall.h>

enum effect {
    NONE,
    OPENS,
    REPLACES,
    OPENS_PAIR,
    RECEIVES,
    CLOSES,
    CLOSES_RANGE,
    MAPS,
    REMAPS,
    UNMAPS
};

static const uint8_t effects[] = {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a designator */
#define CALL(name, effect) [SYS_##name] = (effect)
#define OPEN(name) CALL(name, OPENS)
    /* clang-format off */
    OPEN(open), OPEN(openat), OPEN(openat2), OPEN(creat), OPEN(open_by_handle_at), OPEN(dup),
    OPEN(socket), OPEN(accept), OPEN(accept4), OPEN(epoll_create), OPEN(epoll_create1),
    OPEN(eventfd), OPEN(eventfd2), OPEN(timerfd_create), OPEN(inotify_init), OPEN(inotify_init1),
    OPEN(fanotify_init), OPEN(memfd_create), OPEN(memfd_secret), OPEN(userfaultfd), OPEN(mq_open),
    OPEN(perf_event_open), OPEN(io_uring_setup), OPEN(pidfd_open), OPEN(pidfd_getfd),
    OPEN(open_tree), OPEN(fsopen), OPEN(fsmount), OPEN(fspick),
    CALL(dup2, REPLACES), CALL(dup3, REPLACES), CALL(recvmsg, RECEIVES),
    CALL(pipe, OPENS_PAIR), CALL(pipe2, OPENS_PAIR), CALL(socketpair, OPENS_PAIR),
    CALL(close, CLOSES), CALL(mmap, MAPS), CALL(mremap, REMAPS), CALL(munmap, UNMAPS),
/* clang-format on */
#undef OPEN
#undef CALL
};

static enum effect effect_of(const struct raw_call *call)
{
    const long *with = call->with;
    switch (call->number) {
    case SYS_fcntl:
        return (int)with[1] == F_DUPFD || (int)with[1] == F_DUPFD_CLOEXEC ? OPENS : NONE;
    case SYS_signalfd:
    case SYS_signalfd4:
        return (int)with[0] < 0 ? OPENS : NONE;
    case SYS_landlock_create_ruleset:
        return (unsigned)with[2] == 0 ? OPENS : NONE;
    case SYS_close_range:
        return with[2] & CLOSE_RANGE_CLOEXEC ? NONE : CLOSES_RANGE;
    default:
        return (unsigned long)call->number < sizeof effects ? effects[call->number] : NONE;
    }
}

bool raw_call_changes_resources(const struct raw_call *call)
{
    return effect_of(call) != NONE;
}

static long map(const struct raw_call *call, raw_maker *make, struct origin origin)
{
    void *wanted = (void *)call->with[0];
    size_t size = (size_t)call->with[1];
    struct raw_call placed = *call;
    placed.with[0] = (long)process_place_mapping(wanted, size, (int)call->with[3]);
    return (long)mapping_note_map((void *)make(&placed), wanted, size, (int)call->with[2],
                                  (int)call->with[3], origin);
}

static long remap(const struct raw_call *call, raw_maker *make, struct origin origin)
{
    struct remapping before = mapping_before_remap((void *)call->with[0], (size_t)call->with[1]);
    return (long)mapping_note_remap((void *)make(call), &before, (size_t)call->with[2],
                                    (int)call->with[3], origin);
}

long raw_call_make_noted(const struct raw_call *call, raw_maker *make,
                         const struct call_frame *frame)
{
    const long *with = call->with;
    enum effect effect = effect_of(call);
    if (effect == MAPS)
        return map(call, make, (struct origin){ frame, RECORD_MMAP });
    if (effect == REMAPS)
        return remap(call, make, (struct origin){ frame, RECORD_MREMAP });
    if (effect == UNMAPS)
        mapping_note_unmap((void *)with[0], (size_t)with[1]);
    else if (effect == CLOSES)
        descriptor_note_close((int)with[0]);
    else if (effect == CLOSES_RANGE)
        descriptors_note_close_range((unsigned)with[0], (unsigned)with[1]);

    long result = make(call);
    struct origin origin = { frame, RECORD_BY_syscall };
    if (effect == OPENS)
        descriptor_note_open((int)result, origin);
    else if (effect == REPLACES && (int)with[0] != (int)with[1])
        descriptor_note_replaced((int)result, origin);
    else if (effect == OPENS_PAIR)
        descriptors_note_pair((int)result, (int *)with[call->number == SYS_socketpair ? 3 : 0],
                              origin);
    else if (effect == RECEIVES)
        descriptors_note_received(result, (const struct msghdr *)with[1], origin);
    return result;
}
