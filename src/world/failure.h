/* Why the heap could not be examined. Context: anywhere. */
#ifndef BILGE_WORLD_FAILURE_H
#define BILGE_WORLD_FAILURE_H

enum failure_cause {
    FAILURE_NONE,
    FAILURE_NO_MEMORY,
    FAILURE_NO_PROCFS,
    FAILURE_NO_MAPS,
    FAILURE_DEAF_THREAD,
    FAILURE_SLOW_THREAD,
    FAILURE_STALLED_THREAD,
    FAILURE_NO_SIGNAL,
    FAILURE_GUEST,
    FAILURE_SNAPSHOT_LOST,
    FAILURE_SNAPSHOT_INCOMPLETE, /* it lacked memory that a fork does not copy */
    FAILURE_FAULT,
    FAILURE_SUPERSEDED,
};

/* The cause and what to do, for the report. Static. */
static inline const char *failure_cause_text(enum failure_cause cause)
{
    static const char *const texts[] = {
        [FAILURE_NO_MEMORY] = "there was no memory for the check",
        [FAILURE_NO_PROCFS] = "/proc could not be read; mount it, also in a chroot, let Landlock "
                              "allow it, and leave a few descriptors free",
        [FAILURE_NO_MAPS] = "/proc/self/maps could not be read; if the program uses Landlock, turn "
                            "that off to check it",
        [FAILURE_DEAF_THREAD] = "a thread never reached the safepoint, because it blocks signal 33 "
                                "by a raw system call or a debugger holds it",
        [FAILURE_SLOW_THREAD] =
            "a thread never reached the safepoint, because it stayed in the kernel",
        [FAILURE_STALLED_THREAD] = "a thread has had no processor since the last collection",
        [FAILURE_NO_SIGNAL] = "a thread could not be sent the signal that stops it; raise the "
                              "limit on pending signals (ulimit -i)",
        [FAILURE_GUEST] = "a task that the program started with clone shares its memory, and "
                          "cannot be stopped; let it end first",
        [FAILURE_SNAPSHOT_LOST] = "the snapshot was killed or ran short of memory",
        [FAILURE_SNAPSHOT_INCOMPLETE] = "the program keeps changing which memory a fork copies",
        [FAILURE_FAULT] = "memory that libc or the program needs could not be read",
        [FAILURE_SUPERSEDED] = "the process had other things to do",
    };
    return texts[cause];
}

#endif
