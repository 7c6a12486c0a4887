/* Follows the quarry while a frame has it: steps through that function, runs over its calls, and
 * goes with the pointer into a callee or back to a caller when the frame keeps no copy.
 *
 * Optimised code is full of dead copies, so having the bits is not enough. The frame has a claim
 * if a variable in scope holds the pointer, or if it has just been given or has copied it. Without
 * a claim it is still followed, in case one appears. */
#ifndef BILGE_TRACE_LOCAL_H
#define BILGE_TRACE_LOCAL_H

#include "report/model/story.h"
#include "trace/loops.h"
#include "trace/search.h"

enum claim { CLAIM_NONE, CLAIM_VALUE, CLAIM_VARIABLE };

enum wait_kind { WAIT_NONE, WAIT_FOR_CALL, WAIT_FOR_LOOP, WAIT_FOR_RETURN, WAIT_THEN_END };

/* An event, and why it may be wrong. */
struct release {
    struct event event;
    const char *doubt;
    bool is_of_memory; /* and not of a local */
};

struct local_news {
    bool is_claimed;         /* so whatever seemed to be the loss was not */
    struct release release;  /* the claim has ended */
    uint64_t stored_at;      /* it has been written to this word, outside the frame */
    struct stack *stored_by; /* that store, or else the last call that may have made one */
    bool was_returned;       /* to the frame that is now followed */
    bool was_passed;         /* to a call that has now returned */
    /* The compiler has let go of a variable that is still in scope. If nothing else holds the
     * block, it is lost, and all that is left to see is where the variable ends. */
    bool lingers;
    bool has_ended;
    bool may_have_moved; /* to where only a search of memory would find it */
};

struct local {
    struct quarry *quarry;
    struct task *task;
    size_t steps_left;   /* for the whole pursuit */
    size_t room;         /* how many watches it may ask for */
    bool is_only_holder; /* as far as the pursuit knows */
    bool may_have_moved, is_unsearched, is_in_vectors;

    struct local_frame {
        struct backtrace stack;
        uint64_t top, return_address;
        uint64_t stack_tag;      /* of the block that it lies in, as a coroutine's does; or 0 */
        struct code_point start; /* where it was first seen */
        uint64_t start_pc;
        size_t steps;
        /* The instruction that is about to run, or has just run. */
        uint64_t pc;
        struct instruction instruction;
        /* The last instructions on the latest line and on the one before. */
        int line;
        uint64_t line_pc, earlier_line_pc;
        bool line_jumps, earlier_line_jumps;

        enum claim claim;
        struct variable variable;
        bool lingers;
        uint64_t in_scope_pc; /* the last instruction at which the variable was */
        register_set registers;
        uint64_t slot;
        uint64_t last_use;  /* just past the instruction */
        uint64_t last_call; /* that was passed the pointer */
        bool was_kept;      /* so the value stands for a variable of which nothing is known */
        size_t steps_since_gone;
        uint64_t thrown_at; /* the last call that an exception came out of, or 0 */
        bool was_passed_to_thrower;
        struct release on_return;
    } frame;

    struct local_wait {
        enum wait_kind kind;
        struct loop_exit stops[MACHINE_WATCHES];
        size_t stop_count;
        uint64_t least_sp; /* below it, the function has been entered again */
        /* A return address. It changes if the frame is left in some other way. */
        uint64_t guard, guard_value;
        bool passes;
    } wait;
    struct loop loop;
};

/* With the frame at `depth` of a thread. `variable` may have no scope. */
void local_begin(struct local *local, struct task *task, size_t depth, enum claim claim,
                 struct variable variable);

/* Only waits until that frame goes on, and then ends. */
void local_await(struct local *local, struct task *task, size_t depth);

/* After each halt or step. Unless it has ended, it is ready for the next. */
struct local_news local_advance(struct local *local);

static inline bool local_wants_step(const struct local *local)
{
    return local->wait.kind == WAIT_NONE;
}

void local_demand(const struct local *local, struct demands *demands);

#endif
