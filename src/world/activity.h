/* Whether bilge is active in this process. A process goes one way through the stages, and a forked
 * child begins them anew; it inherits a restriction, which is never lifted.
 *
 *   unadopted --adopt--> running --note_final_record--> reported --end--> ended
 *   unrestricted --stand_down--> stood down --silence--> silenced
 *
 * Context: anywhere. */
#ifndef BILGE_WORLD_ACTIVITY_H
#define BILGE_WORLD_ACTIVITY_H

#include "world/safepoint.h"

enum activity_stage {
    ACTIVITY_UNADOPTED, /* before the constructor, or forked behind bilge's back */
    ACTIVITY_RUNNING,
    ACTIVITY_REPORTED, /* its final record has been sent, but it goes on */
    ACTIVITY_ENDED,    /* nothing more is collected or checked */
};

/* Context: the constructor, or a forked child. */
void activity_adopt(void);
/* Context: the holder of the collector lock. */
void activity_note_final_record(void);
void activity_end(void);

/* The heap is examined no more, and the report says why: `cause` is static, and says what to do. */
void activity_stand_down(const char *cause);
/* After standing down, under a seccomp filter: bilge makes no more system calls of its own. A vfork
 * child, whose memory is its parent's, is silenced apart from it, until the parent runs again. */
void activity_silence(void);
void activity_silence_vfork_child(bool silenced);

static inline enum activity_stage activity_stage(void)
{
    return (enum activity_stage)safepoint.activity_stage;
}

/* NULL unless it has stood down. */
const char *activity_stand_down_cause(void);
bool activity_is_silenced(void);

static inline bool activity_has_stood_down(void)
{
    return activity_stand_down_cause();
}

/* Whether the process is one that bilge reports on, even if only to say that it stood down. */
static inline bool activity_is_adopted(void)
{
    return activity_stage() != ACTIVITY_UNADOPTED && !activity_is_silenced();
}

/* Whether the caller may also drive the collector or wait for it. */
static inline bool activity_allows_caller(void)
{
    return activity_is_adopted() && !thread_storage_shared;
}

#endif
