#include "trace/local.h"

#include <dwarf.h>
#include <string.h>

enum {
    MOST_STEPS_UNCLAIMED = 2000,
    MOST_STEPS_CLAIMED = 20000,
    LONGEST_EPILOGUE = 32,
    LARGEST_SCANNED_FRAME = 1 << 20,
};

static struct subject *subject_of(const struct local *local)
{
    return local->quarry->subject;
}

static bool word_holds(struct local *local, uint64_t address)
{
    return address && quarry_is_at(local->quarry, tracee_word(subject_of(local)->tracee, address));
}

static register_set holding_registers(struct local *local)
{
    register_set set = 0;
    for (unsigned number = 0; number < machine.register_count; number++)
        set |= (register_set)quarry_is_at(local->quarry, local->task->registers.general[number])
               << number;
    return set;
}

static uint64_t find_slot(struct local *local, uint64_t sp)
{
    for (uint64_t slot = sp; slot < local->frame.top && slot - sp < LARGEST_SCANNED_FRAME;
         slot += MACHINE_WORD)
        if (word_holds(local, slot))
            return slot;
    return 0;
}

/* ---- Events ---- */

static struct stack *stack_at(struct local *local, uint64_t address)
{
    local->frame.stack.addresses[0] = address;
    return backtrace_stack(subject_of(local), &local->frame.stack);
}

static struct release release_at(struct local *local, enum event_kind kind, uint64_t address)
{
    struct local_frame *frame = &local->frame;
    struct event event = { kind, .stack = stack_at(local, address) };
    if (frame->claim == CLAIM_VARIABLE) {
        event.holder = variable_name(subject_of(local)->report->pool, &frame->variable);
        event.is_optimised = frame->variable.is_optimised;
    }
    return (struct release){ .event = event };
}

static struct release release_here(struct local *local, enum event_kind kind)
{
    return release_at(local, kind, local->frame.pc + 1);
}

static void note_line(struct local *local)
{
    struct local_frame *frame = &local->frame;
    struct code_point point = subject_point(subject_of(local), frame->pc);
    int line = point_line(point);
    if (!line || scope_function(point.scope) != scope_outermost(point.scope))
        return;
    if (line != frame->line) {
        frame->earlier_line_pc = frame->line_pc;
        frame->earlier_line_jumps = frame->line_jumps;
    }
    frame->line = line;
    frame->line_pc = frame->pc;
    frame->line_jumps = frame->instruction.kind == INSTRUCTION_JUMP ||
                        frame->instruction.kind == INSTRUCTION_NOTHING;
}

static bool says_return(struct local *local, uint64_t pc)
{
    const struct stack *stack = stack_at(local, pc + 1);
    return stack->site_frame == stack->frames[0] && stack->site->source &&
           strstr(stack->site->source, "return");
}

/* Compilers give a function's exit the line of its closing brace, so the `return` that was taken
 * is the line before. A function with no result may also have run off its end. */
static uint64_t return_statement(struct local *local)
{
    const struct local_frame *frame = &local->frame;
    struct code_scope *function = scope_outermost(frame->start.scope);
    Dwarf_Die result;
    if (frame->claim == CLAIM_VARIABLE && scope_function(frame->variable.scope) != function)
        return frame->in_scope_pc;
    if (!function || !frame->earlier_line_pc)
        return frame->line_pc ? frame->line_pc : frame->pc;
    /* The last one may share the brace's line. */
    if (says_return(local, frame->line_pc) &&
        !(frame->earlier_line_jumps && says_return(local, frame->earlier_line_pc)))
        return frame->line_pc;
    return frame->earlier_line_jumps || die_type(&function->die, &result) ? frame->earlier_line_pc
                                                                          : frame->line_pc;
}

static struct release release_on_return(struct local *local, uint64_t pc)
{
    const struct local_frame *frame = &local->frame;
    if (frame->claim == CLAIM_NONE)
        return (struct release){ 0 };
    return frame->claim == CLAIM_VALUE && !frame->was_kept
               ? release_at(local, EVENT_DROPPED, frame->last_use)
               : release_at(local, EVENT_RETURNED, pc + 1);
}

static void end(struct local *local, struct local_news *news, struct release release)
{
    if (local->frame.claim != CLAIM_NONE)
        news->release = release;
    news->has_ended = true;
    news->may_have_moved = local->may_have_moved;
}

/* ---- Waiting, while the process runs ---- */

static void wait_at(struct local *local, enum wait_kind kind, uint64_t pc, uint64_t sp,
                    bool is_in_call)
{
    local->wait = (struct local_wait){
        kind, { { .to = pc } }, 1, sp, is_in_call ? machine_return_slot(sp) : 0, .guard_value = pc
    };
    local->may_have_moved |= is_in_call;
    if (pc == local->task->registers.pc)
        machine_rearm_breakpoint(local->task->tid);
}

static void wait_for_return(struct local *local, struct release release)
{
    local->frame.on_return = release;
    wait_at(local, WAIT_FOR_RETURN, local->frame.return_address, local->frame.top, true);
}

static void give_up_stepping(struct local *local)
{
    const struct local_frame *frame = &local->frame;
    struct release release = release_on_return(local, frame->pc);
    release.doubt = frame->claim == CLAIM_VARIABLE && !frame->variable.is_optimised
                        ? "the function ran too long to be stepped, so the line is only the last "
                          "that was seen"
                        : "the function ran too long to be stepped, and may have let go of the "
                          "pointer before it returned";
    wait_for_return(local, release);
}

static bool skip_loop(struct local *local)
{
    const struct local_frame *frame = &local->frame;
    uint64_t sp = local->task->registers.sp;
    struct local_wait wait = { WAIT_FOR_LOOP, .least_sp = sp - (frame->top - sp) + 1,
                               .guard = machine_return_slot(frame->top),
                               .guard_value = frame->return_address };
    size_t for_slot = frame->slot != 0;
    if (local->room > for_slot)
        wait.stop_count = loop_find_exits(&local->loop, wait.stops, local->room - for_slot);
    if (wait.stop_count == 0)
        return false;
    local->wait = wait;
    local->may_have_moved = true;
    return true;
}

void local_demand(const struct local *local, struct demands *demands)
{
    if (local->wait.kind == WAIT_NONE)
        return;
    for (size_t i = 0; i < local->wait.stop_count; i++)
        demands->items[demands->count++] =
            (struct demand){ { WATCH_EXECUTE, local->wait.stops[i].to }, local->task, NEED_MUST };
    demand_word(demands, WATCH_WRITE, local->frame.slot, NEED_MUST);
    demand_word(demands, WATCH_WRITE, local->wait.guard, NEED_SHOULD);
    demand_word(demands, WATCH_WRITE, local->frame.stack_tag, NEED_SHOULD);
}

/* ---- Stepping ---- */

static bool is_opaque(struct code_point point)
{
    return point.file && (point.file->is_glibc || point.file->is_bilge);
}

/* Whether to go into a call. What libc passes to a callback, such as a thread's, is not its own. */
static bool hands_over(struct local *local)
{
    const struct local_frame *frame = &local->frame;
    bool keeps_copy = frame->registers & machine.preserved || frame->slot;
    if (frame->claim == CLAIM_VARIABLE || !(frame->registers & machine.arguments))
        return false;
    return is_opaque(frame->start) ? !frame->instruction.target && !frame->instruction.via
                                   : !keeps_copy;
}

/* Decides how the next instruction is to run. */
static void plan(struct local *local)
{
    struct local_frame *frame = &local->frame;
    const struct registers *registers = &local->task->registers;
    uint8_t code[MACHINE_CODE_BYTES];
    local->wait.kind = WAIT_NONE;
    if (!task_can_step(local->task)) {
        wait_at(local, WAIT_FOR_CALL, registers->pc, registers->sp, false);
        return;
    }
    tracee_read(subject_of(local)->tracee, registers->pc, code, sizeof code);
    frame->pc = registers->pc;
    frame->instruction = machine_decode(code, registers);
    note_line(local);
    loop_visit(&local->loop, frame->pc, &frame->instruction);

    size_t most = frame->claim == CLAIM_NONE ? MOST_STEPS_UNCLAIMED : MOST_STEPS_CLAIMED;
    enum instruction_kind kind = frame->instruction.kind;
    local->steps_left -= local->steps_left > 0;
    if (kind == INSTRUCTION_RETURN) {
        frame->on_return = release_on_return(local, frame->claim ? return_statement(local) : 0);
    } else if (skip_loop(local)) {
        return;
    } else if (frame->return_address && (++frame->steps > most || local->steps_left == 0)) {
        give_up_stepping(local);
    } else if (kind == INSTRUCTION_SLOW || (kind == INSTRUCTION_CALL && !hands_over(local))) {
        wait_at(local, WAIT_FOR_CALL, frame->instruction.next, registers->sp,
                kind == INSTRUCTION_CALL);
        local->wait.passes = frame->registers & machine.arguments;
        local->may_have_moved = true;
        if (local->wait.passes)
            frame->last_use = frame->last_call = frame->instruction.next;
    }
}

static void enter(struct local *local, size_t depth, enum claim claim, struct variable variable)
{
    struct subject *subject = subject_of(local);
    struct live_frames frames = frames_unwind(subject, local->task, depth + RECORD_MAX_FRAMES + 1);
    depth = depth < frames.count ? depth : frames.count - 1;
    const struct live_frame *live = &frames.items[depth];
    struct local_frame *frame = &local->frame;
    *frame = (struct local_frame){
        .stack = backtrace_of(subject, frames, depth),
        .top = live->top,
        .return_address = depth + 1 < frames.count ? live[1].pc : 0,
        .start = subject_point(subject, frame_instruction(live)),
        .start_pc = live->pc,
        .pc = frame_instruction(live),
        .claim = claim,
        .variable = variable,
        .in_scope_pc = frame_instruction(live),
        .registers = holding_registers(local),
        .slot = variable.slot,
        .last_use = live->pc,
    };
    struct heap_block stack;
    if (address_is_in_heap(subject, live->sp) && blocks_find(subject, live->sp, &stack))
        frame->stack_tag = stack.tag_address;
    local->loop.count = local->loop.cursor = 0;
    local->may_have_moved |= claim != CLAIM_NONE;
    local->wait.kind = WAIT_NONE;
    if (claim == CLAIM_NONE)
        frame->slot = find_slot(local, live->sp);
    if (depth > 0) {
        note_line(local);
        wait_at(local, WAIT_FOR_CALL, live->pc, live->sp, true);
    }
}

void local_begin(struct local *local, struct task *task, size_t depth, enum claim claim,
                 struct variable variable)
{
    local->task = task;
    local->may_have_moved = local->is_unsearched = local->is_in_vectors = false;
    enter(local, depth, claim, variable);
    if (local->wait.kind == WAIT_NONE)
        plan(local);
}

void local_await(struct local *local, struct task *task, size_t depth)
{
    local_begin(local, task, depth, CLAIM_NONE, (struct variable){ 0 });
    local->frame.slot = 0;
    local->wait.kind = WAIT_THEN_END;
}

static void set_claim(struct local *local, struct local_news *news, enum claim claim)
{
    if (local->frame.claim != claim)
        local->loop.count = local->loop.cursor = 0;
    local->frame.claim = claim;
    local->frame.lingers = false;
    local->frame.steps_since_gone = 0;
    local->may_have_moved = news->is_claimed = true;
    local->is_unsearched = false;
}

/* A variable that the compiler has dropped still counts, as it would in unoptimised code. So it is
 * not given up for one of an inlined callee's. */
static void assess_variable(struct local *local, struct local_news *news,
                            const struct live_frame *live, enum variable_state state)
{
    struct local_frame *frame = &local->frame;
    struct variable *variable = &frame->variable;
    struct variable other =
        state == VARIABLE_HOLDS ? *variable : variables_find_holder(local->quarry, live, false);
    bool is_lent = state == VARIABLE_HAS_NO_PLACE && other.scope != variable->scope &&
                   scope_is_within(other.scope, variable->scope);
    frame->slot = other.slot;
    if (other.scope) {
        if (!is_lent)
            *variable = other;
        set_claim(local, news, CLAIM_VARIABLE);
    } else if (state == VARIABLE_HOLDS_OTHER) {
        end(local, news, release_here(local, EVENT_OVERWRITTEN));
    } else if (state == VARIABLE_OUT_OF_SCOPE) {
        struct code_scope *scope = subject_point(subject_of(local), live->pc).scope;
        bool is_in_function = scope_is_within(scope, scope_function(variable->scope));
        end(local, news,
            release_at(local, is_in_function ? EVENT_LEFT_SCOPE : EVENT_RETURNED,
                       frame->in_scope_pc + 1));
    } else if (!frame->lingers) {
        frame->lingers = news->lingers = true;
        local->loop.count = local->loop.cursor = 0;
    }
    frame->in_scope_pc = live->pc;
}

/* A register that is reused on the way out is not an overwritten variable. */
static bool may_be_leaving(struct local *local)
{
    struct local_frame *frame = &local->frame;
    return frame->claim == CLAIM_VALUE && frame->was_kept &&
           ++frame->steps_since_gone <= LONGEST_EPILOGUE;
}

static void assess_value(struct local *local, struct local_news *news, bool was_copied)
{
    struct local_frame *frame = &local->frame;
    bool lost_slot = frame->slot && !word_holds(local, frame->slot);
    if (lost_slot || (!frame->slot && !frame->registers))
        frame->slot = find_slot(local, local->task->registers.sp);
    if (was_copied) {
        set_claim(local, news, CLAIM_VALUE);
        frame->last_use = frame->pc + 1;
        frame->was_kept |= frame->slot || frame->registers & machine.preserved;
    }
    local->is_in_vectors = !frame->slot && !frame->registers &&
                           (local->is_in_vectors || frame->steps_since_gone == 0) &&
                           frame->instruction.kind != INSTRUCTION_CALL &&
                           search_vector_registers(local->quarry, local->task);
    local->may_have_moved |= local->is_in_vectors;
    if (lost_slot && !frame->slot && frame->claim == CLAIM_VALUE && !frame->start.scope) {
        end(local, news, release_here(local, EVENT_OVERWRITTEN));
    } else if (!frame->slot && !frame->registers && !local->is_in_vectors) {
        if (frame->claim == CLAIM_VALUE && frame->steps_since_gone == 0)
            frame->on_return = frame->was_kept && !frame->start.scope
                                   ? release_here(local, EVENT_OVERWRITTEN)
                                   : release_at(local, EVENT_DROPPED, frame->last_use);
        if (!may_be_leaving(local))
            end(local, news, frame->on_return);
    }
}

/* Returns whether the instruction that has just run wrote the pointer. */
static bool note_store(struct local *local, struct local_news *news)
{
    struct local_frame *frame = &local->frame;
    for (size_t at = 0;
         frame->instruction.kind == INSTRUCTION_STORE && at < frame->instruction.size;
         at += MACHINE_WORD) {
        uint64_t address = frame->instruction.target + at;
        if (!word_holds(local, address))
            continue;
        if (address + machine.red_zone < local->task->registers.sp || address >= frame->top) {
            news->stored_at = address;
            news->stored_by = stack_at(local, frame->pc + 1);
        } else if (frame->claim != CLAIM_VARIABLE) {
            frame->slot = address;
        }
        return true;
    }
    return false;
}

static bool is_on_way_out(struct local *local)
{
    uint8_t code[MACHINE_CODE_BYTES];
    tracee_read(subject_of(local)->tracee, local->task->registers.pc, code, sizeof code);
    enum instruction_kind next = machine_decode(code, &local->task->registers).kind;
    return next == INSTRUCTION_RETURN ||
           (local->frame.instruction.kind == INSTRUCTION_RESTORE &&
            (next == INSTRUCTION_RESTORE || next == INSTRUCTION_JUMP));
}

/* A dead copy does not come to life when a variable that lies there comes into scope. */
static bool find_variable(struct local *local, const struct live_frame *live, bool was_copied)
{
    struct local_frame *frame = &local->frame;
    bool may_be_new = was_copied || frame->claim != CLAIM_NONE;
    frame->variable = variables_find_holder(local->quarry, live, !was_copied);
    return frame->variable.scope &&
           (may_be_new || !frame->variable.slot || frame->variable.is_optimised);
}

/* Looks at the frame, which is now the innermost. */
static void assess(struct local *local, struct local_news *news, bool has_stepped)
{
    struct local_frame *frame = &local->frame;
    struct live_frame live = frame_of_task(local->task, frame->top);
    register_set before = frame->registers;
    frame->registers = holding_registers(local);
    bool was_copied = has_stepped && frame->instruction.kind != INSTRUCTION_RESTORE &&
                      (note_store(local, news) || frame->registers & ~before);
    if (frame->claim == CLAIM_VARIABLE) {
        /* A frame that is half taken down says nothing of its variables. */
        bool was_overwritten = frame->slot && !word_holds(local, frame->slot);
        if (was_overwritten || !is_on_way_out(local) || frame->variable.is_optimised) {
            enum variable_state state = variable_examine(local->quarry, &live, &frame->variable);
            if (state != VARIABLE_HAS_NO_PLACE || !is_on_way_out(local))
                assess_variable(local, news, &live, state);
        }
    } else if (find_variable(local, &live, was_copied)) {
        frame->slot = frame->variable.slot;
        frame->in_scope_pc = live.pc;
        set_claim(local, news, CLAIM_VARIABLE);
    } else if (was_copied || !is_on_way_out(local)) {
        assess_value(local, news, was_copied);
    }
    if (news->has_ended)
        return;
    plan(local);
    if (local->wait.kind != WAIT_NONE && frame->steps_since_gone > 0)
        end(local, news, frame->on_return);
    else if (local->wait.kind != WAIT_NONE && local->is_unsearched)
        end(local, news, (struct release){ 0 });
}

/* Without debug information, nothing says that the result register holds a result. */
static void after_return(struct local *local, struct local_news *news)
{
    const struct local_frame *frame = &local->frame;
    struct code_scope *function = scope_outermost(frame->start.scope);
    register_set results =
        holding_registers(local) & (function ? function_results(function) : machine.pair_result);
    bool is_systems = frame->start.file && !frame->start.file->module->is_users;
    bool is_result = function || (is_systems && frame->claim && results & machine.word_result);
    if (!results) {
        end(local, news, frame->on_return);
        return;
    }
    local->quarry->handle = untagged(local->task->registers.general[__builtin_ctz(results)]);
    if (!is_result && frame->claim != CLAIM_NONE) {
        news->release = frame->on_return;
        local->is_unsearched = true;
    }
    enter(local, 0, is_result ? CLAIM_VALUE : CLAIM_NONE, (struct variable){ 0 });
    /* Until the next instruction runs, the line is that of the call. */
    local->frame.pc--;
    news->was_returned = true;
    note_line(local);
    if (is_result)
        set_claim(local, news, CLAIM_VALUE);
    assess(local, news, false);
}

/* By a call that was stepped, or a jump out of the function. libc is not stepped through: the
 * caller answers for a pointer that it has handed to libc. */
static void after_transfer(struct local *local, struct local_news *news, struct code_point point,
                           bool is_call)
{
    struct local_frame *frame = &local->frame;
    enum claim claim = frame->claim;
    if (!is_call && (claim == CLAIM_VARIABLE || (is_opaque(point) && frame->start.scope))) {
        frame->slot = 0;
        wait_for_return(local, release_on_return(local, frame->pc));
    } else if (is_opaque(point) && !is_opaque(frame->start)) {
        enter(local, 1, claim, (struct variable){ 0 });
        local->wait.passes = true;
        frame->last_call = frame->last_use;
    } else {
        enter(local, 0, claim, (struct variable){ 0 });
        frame->was_kept = true;
        frame->last_use++;
        assess(local, news, false);
    }
}

static void after_step(struct local *local, struct local_news *news)
{
    const struct local_frame *frame = &local->frame;
    const struct registers *registers = &local->task->registers;
    struct code_point point = subject_point(subject_of(local), registers->pc);
    enum instruction_kind kind = frame->instruction.kind;
    bool has_left = point.file != frame->start.file ||
                    (registers->sp == machine_entry_sp(frame->top) &&
                     scope_outermost(point.scope) != scope_outermost(frame->start.scope));
    if (kind == INSTRUCTION_RETURN)
        after_return(local, news);
    else if (kind == INSTRUCTION_CALL || has_left)
        after_transfer(local, news, point, kind == INSTRUCTION_CALL);
    else
        assess(local, news, true);
}

/* ---- The end of a wait ---- */

static const struct loop_exit *arrival(const struct local *local)
{
    const struct task *task = local->task;
    for (size_t i = 0; task->trapped && i < local->wait.stop_count; i++)
        if (task->registers.pc == local->wait.stops[i].to &&
            task->registers.sp >= local->wait.least_sp)
            return &local->wait.stops[i];
    return NULL;
}

static void arrive(struct local *local, struct local_news *news, const struct loop_exit *stop)
{
    struct local_frame *frame = &local->frame;
    bool has_skipped = local->wait.kind == WAIT_FOR_LOOP;
    news->was_passed = local->wait.passes;
    if (local->wait.kind == WAIT_THEN_END) {
        end(local, news, (struct release){ 0 });
    } else if (local->wait.kind == WAIT_FOR_RETURN) {
        after_return(local, news);
    } else {
        if (has_skipped && stop->from) {
            frame->in_scope_pc = frame->pc = stop->from;
            frame->instruction.kind = INSTRUCTION_BRANCH;
            note_line(local);
        }
        assess(local, news, false);
        if (has_skipped && news->release.event.kind == EVENT_OVERWRITTEN)
            news->release.doubt = "it happened on some line of this loop, which was not stepped";
    }
}

/* The frame if it is still on the stack, with its depth. */
static const struct live_frame *find_frame(struct local *local, size_t *depth)
{
    struct live_frames frames = frames_unwind(subject_of(local), local->task, FRAMES_MOST);
    for (*depth = 0; *depth + 1 < frames.count; ++*depth)
        if (frames.items[*depth].top == local->frame.top &&
            frames.items[*depth + 1].pc == local->frame.return_address)
            return &frames.items[*depth];
    return NULL;
}

static void note_throw(struct local *local)
{
    local->frame.thrown_at = local->frame.pc + 1;
    local->frame.was_passed_to_thrower |= local->wait.passes;
}

static void check_frame(struct local *local, struct local_news *news)
{
    struct subject *subject = subject_of(local);
    struct local_frame *frame = &local->frame;
    const struct local_wait *wait = &local->wait;
    bool lost_slot = frame->slot && !word_holds(local, frame->slot);
    if (!lost_slot && !(wait->guard && tracee_who_touched(subject->tracee, wait->guard) &&
                        tracee_word(subject->tracee, wait->guard) != wait->guard_value))
        return;
    size_t depth;
    const struct live_frame *live = find_frame(local, &depth);
    if (!live || wait->kind == WAIT_THEN_END) {
        struct release release =
            release_at(local, EVENT_UNWOUND, frame->thrown_at ? frame->thrown_at : frame->pc + 1);
        if (!local->is_only_holder || frame->was_passed_to_thrower ||
            (wait->passes && !frame->thrown_at))
            release.doubt = "the unwinding was only noticed afterwards, and another holder may "
                            "have ended meanwhile";
        end(local, news, release);
    } else if (lost_slot) {
        const struct task *writer = tracee_who_touched(subject->tracee, frame->slot);
        struct release release = release_here(local, EVENT_OVERWRITTEN);
        if (writer) {
            struct backtrace backtrace = backtrace_of_task(subject, writer);
            release.event.stack = backtrace_stack(subject, &backtrace);
        } else {
            release.doubt = "the write was not seen, so it may have been the kernel's";
        }
        end(local, news, release);
    } else if (depth > 0) {
        /* It has met an exception, or come back from setjmp, and gone on to another call. */
        note_throw(local);
        frame->pc = frame_instruction(live);
        wait_at(local, WAIT_FOR_CALL, live->pc, live->sp, true);
    } else {
        note_throw(local);
        assess(local, news, false);
    }
}

static bool has_lost_stack(struct local *local)
{
    struct heap_block stack;
    return local->frame.stack_tag && !blocks_find(subject_of(local), local->frame.top - 1, &stack);
}

static void end_with_stack(struct local *local, struct local_news *news)
{
    struct subject *subject = subject_of(local);
    const struct task *freer = tracee_who_touched(subject->tracee, local->frame.stack_tag);
    struct release release = release_here(local, EVENT_FREED);
    if (freer) {
        struct backtrace backtrace = backtrace_of_task(subject, freer);
        release.event.stack = backtrace_stack(subject, &backtrace);
    } else {
        release.doubt = "the stack of this function was freed, and it was not seen where";
    }
    end(local, news, release);
    news->may_have_moved = true;
}

struct local_news local_advance(struct local *local)
{
    struct local_news news = { 0 };
    const struct task *task = local->task;
    const struct loop_exit *stop;
    if (task->state != TASK_ENDED && has_lost_stack(local)) {
        end_with_stack(local, &news);
    } else if (task->state == TASK_ENDED || task == subject_of(local)->tracee->last) {
        end(local, &news, release_here(local, EVENT_EXITED));
        news.may_have_moved = true;
    } else if (local->wait.kind != WAIT_NONE && (stop = arrival(local))) {
        arrive(local, &news, stop);
    } else if (local->wait.kind != WAIT_NONE) {
        check_frame(local, &news);
    } else if (task->trapped && task->registers.pc != local->frame.pc) {
        after_step(local, &news);
    } else if (!task_can_step(task)) {
        plan(local);
    }
    if (!news.stored_by && local->frame.last_call &&
        (news.has_ended || news.lingers || news.was_passed))
        news.stored_by = stack_at(local, local->frame.last_call);
    return news;
}
