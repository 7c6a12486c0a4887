#include "world/activity.h"

#include <stdatomic.h>

static const char *_Atomic stand_down_cause;
static _Atomic bool process_silenced;
static _Thread_local bool vfork_child_silenced;

void activity_adopt(void)
{
    safepoint.activity_stage = ACTIVITY_RUNNING;
}

void activity_note_final_record(void)
{
    ASSERT(activity_stage() == ACTIVITY_RUNNING);
    safepoint.activity_stage = ACTIVITY_REPORTED;
}

void activity_end(void)
{
    ASSERT(activity_stage() == ACTIVITY_REPORTED);
    safepoint.activity_stage = ACTIVITY_ENDED;
}

void activity_stand_down(const char *cause)
{
    const char *none = NULL;
    atomic_compare_exchange_strong(&stand_down_cause, &none, cause);
}

void activity_silence(void)
{
    ASSERT(stand_down_cause);
    process_silenced = true;
}

void activity_silence_vfork_child(bool silenced)
{
    vfork_child_silenced = silenced;
}

const char *activity_stand_down_cause(void)
{
    return stand_down_cause;
}

bool activity_is_silenced(void)
{
    return process_silenced || vfork_child_silenced;
}
