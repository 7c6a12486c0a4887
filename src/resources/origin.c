#include "resources/origin.h"

#include "backtrace/writer.h"
#include "world/activity.h"

static bool started;

void origins_start(void)
{
    started = true;
}

bool origins_are_wanted(void)
{
    return !started || (activity_stage() != ACTIVITY_UNADOPTED && !activity_has_stood_down());
}

stack_id origin_stack(struct origin origin)
{
    if (thread_storage_shared)
        return STACK_UNKNOWN;
    struct thread *self = current_thread;
    struct backtrace_memo temporary = { 0 };
    int outer = writer_patience;
    writer_patience = WRITER_BRIEF_PATIENCE;
    stack_id stack = backtrace_capture(self ? &self->memo : &temporary, origin.frame, origin.call);
    writer_patience = outer;
    return stack;
}
