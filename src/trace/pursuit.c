#include "trace/pursuit.h"

#include "trace/naming.h"

#include <libiberty/libiberty.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_WIPE_TO_FREE = 512 }; /* in bytes of code */
enum { MOST_STEPS = 200000, MOST_EARLIER_EVENTS = 6, MOST_OPTIONAL_BYTES = 256 << 20 };

static struct subject *subject_of(const struct pursuit *pursuit)
{
    return pursuit->quarry.subject;
}

static bool word_holds(struct pursuit *pursuit, uint64_t address)
{
    return quarry_is_at(&pursuit->quarry, tracee_word(subject_of(pursuit)->tracee, address));
}

static bool has_claim(const struct pursuit *pursuit)
{
    return pursuit->state == PURSUIT_IN_MEMORY ||
           (pursuit->state == PURSUIT_IN_FRAME && pursuit->local.frame.claim != CLAIM_NONE);
}

static void tell(struct pursuit *pursuit, struct event event)
{
    struct story *story = &pursuit->story;
    if (!story->earlier)
        story->earlier =
            POOL_NEW(subject_of(pursuit)->report->pool, struct event, MOST_EARLIER_EVENTS);
    if (story->earlier_count == MOST_EARLIER_EVENTS)
        memmove(story->earlier, story->earlier + 1, --story->earlier_count * sizeof event);
    story->earlier[story->earlier_count++] = event;
}

/* Each call that is handed the pointer ends a local, which is not worth telling. */
static void take_back_release(struct pursuit *pursuit)
{
    if (pursuit->release.is_of_memory)
        tell(pursuit, pursuit->release.event);
    pursuit->release = (struct release){ 0 };
    pursuit->wiper = 0;
}

static void note_release(struct pursuit *pursuit, struct release release)
{
    take_back_release(pursuit);
    pursuit->release = release;
}

static const char *holder_words(struct pursuit *pursuit, const struct task *task)
{
    if (!pursuit->holder_name)
        pursuit->holder_name = name_holder(subject_of(pursuit), &pursuit->holder, task);
    return pursuit->holder_name ? pursuit->holder_name
                                : describe_holder(subject_of(pursuit), &pursuit->holder);
}

/* `stored_by` is NULL if the store was not seen. */
static void hold_in_memory(struct pursuit *pursuit, struct holder holder, const struct task *task,
                           struct stack *stored_by)
{
    const struct holder *old = &pursuit->holder;
    bool was_reallocated = pursuit->release.event.kind == EVENT_FREED &&
                           holder.kind == HOLDER_FIELD && holder.owner.size != old->owner.size &&
                           holder.address - holder.owner.start == old->address - old->owner.start;
    if (was_reallocated)
        pursuit->release.is_of_memory = false;
    take_back_release(pursuit);
    pursuit->state = PURSUIT_IN_MEMORY;
    pursuit->is_newborn = false;
    pursuit->counter.was_stored = true;
    pursuit->holder = holder;
    pursuit->holder_name = NULL;
    pursuit->has_skipped_search = false;
    uint64_t value = untagged(tracee_word(subject_of(pursuit)->tracee, holder.address));
    if (pursuit->quarry.handle == pursuit->quarry.block.start && !pursuit->quarry.cycle.count)
        pursuit->quarry.handle = value;
    if (stored_by)
        tell(pursuit,
             (struct event){ EVENT_STORED, holder_words(pursuit, task), .stack = stored_by });
}

static void hold_in_frame(struct pursuit *pursuit, struct local_holder holder, enum claim claim)
{
    if (claim != CLAIM_NONE)
        take_back_release(pursuit);
    pursuit->state = PURSUIT_IN_FRAME;
    pursuit->has_skipped_search = false;
    local_begin(&pursuit->local, holder.task, holder.depth, claim, holder.variable);
}

static bool can_afford_search(struct pursuit *pursuit)
{
    if (pursuit->optional_bytes <= MOST_OPTIONAL_BYTES)
        pursuit->optional_bytes += search_cost(subject_of(pursuit));
    return pursuit->optional_bytes <= MOST_OPTIONAL_BYTES;
}

static bool find_in_memory(struct pursuit *pursuit, const struct task *task,
                           struct stack *stored_by)
{
    struct holder holder = { 0 };
    search_memory(&pursuit->quarry, pursuit->holder.address, &holder, 1);
    if (holder.kind == HOLDER_THREAD_RECORD)
        pursuit->record = holder;
    if (holder.kind == HOLDER_UNKNOWN_FRAME && !pursuit->release.doubt)
        pursuit->release.doubt = "a part of the stack that could not be unwound still had a copy";
    if (holder.kind == HOLDER_NONE || holder_is_doubtful(&holder))
        return false;
    hold_in_memory(pursuit, holder, task, stored_by);
    return true;
}

static void let_go(struct pursuit *pursuit, struct task *task)
{
    pursuit->state = PURSUIT_UNHELD;
    if (!pursuit->story.type)
        pursuit->story.type = name_type(&pursuit->quarry, pursuit->allocation, task);
}

/* After a release in `task`. Memory comes first where that is cheap, since it tells more. */
static void seek(struct pursuit *pursuit, struct task *task, bool may_be_in_memory,
                 struct stack *stored_by)
{
    bool is_ending = subject_of(pursuit)->tracee->last;
    struct local_holder local =
        is_ending ? (struct local_holder){ 0 } : search_frames(&pursuit->quarry, task);
    if (may_be_in_memory && (!local.variable.scope || can_afford_search(pursuit)) &&
        find_in_memory(pursuit, task, stored_by))
        return;
    if (local.task)
        hold_in_frame(pursuit, local, local.variable.scope ? CLAIM_VARIABLE : CLAIM_NONE);
    else
        let_go(pursuit, task);
}

static size_t first_frame_outside(struct subject *subject, const struct task *task, bool of_glibc)
{
    struct live_frames frames = frames_unwind(subject, task, RECORD_MAX_FRAMES);
    for (size_t depth = 0; depth < frames.count; depth++) {
        const struct region *code = subject_code(subject, frames.items[depth].pc);
        if (!code || !code->file || !(code->file->is_bilge || (of_glibc && code->file->is_glibc)))
            return depth;
    }
    return 0;
}

static void release_memory(struct pursuit *pursuit, enum event_kind kind, struct task *task)
{
    struct subject *subject = subject_of(pursuit);
    struct backtrace backtrace = backtrace_of_task(subject, task);
    struct release release = {
        { kind, holder_words(pursuit, task), .stack = backtrace_stack(subject, &backtrace) },
        .is_of_memory = true,
    };

    note_release(pursuit, release);
    /* memmove and qsort have it in registers and buffers of their own for a while. */
    size_t depth = kind == EVENT_OVERWRITTEN ? first_frame_outside(subject, task, true) : 0;
    if (depth > 0) {
        pursuit->state = PURSUIT_IN_FRAME;
        local_await(&pursuit->local, task, depth);
        pursuit->wipers_return = pursuit->local.frame.return_address;
        pursuit->wiped_at = pursuit->local.frame.start_pc;
        pursuit->wiper = pursuit->holder.kind == HOLDER_FIELD ? pursuit->local.frame.top : 0;
        return;
    }
    seek(pursuit, task, true, NULL);
    /* So does a copy that the compiler has inlined. */
    if (kind == EVENT_OVERWRITTEN && !has_claim(pursuit) &&
        search_vector_registers(&pursuit->quarry, task)) {
        hold_in_frame(pursuit, (struct local_holder){ .task = task }, CLAIM_NONE);
        pursuit->local.may_have_moved = true;
    }
}

static void release_unseen(struct pursuit *pursuit)
{
    note_release(pursuit,
                 (struct release){ .doubt = pool_format(
                                       subject_of(pursuit)->report->pool,
                                       "its last holder, %s, was changed by the kernel or unmapped",
                                       holder_words(pursuit, NULL)) });
    seek(pursuit, NULL, true, NULL);
}

static void advance_in_memory(struct pursuit *pursuit)
{
    struct subject *subject = subject_of(pursuit);
    const struct holder *holder = &pursuit->holder;
    struct heap_block owner;
    struct task *task;
    if (holder->kind == HOLDER_FIELD && !blocks_find(subject, holder->address, &owner)) {
        if ((task = tracee_who_touched(subject->tracee, holder->owner.tag_address)))
            release_memory(pursuit, EVENT_FREED, task);
        else
            release_unseen(pursuit);
    } else if (holder->task && holder->task->state == TASK_ENDED) {
        const struct story *story = &pursuit->story;
        const struct event *last =
            story->earlier_count ? &story->earlier[story->earlier_count - 1] : NULL;
        struct event event = { EVENT_EXITED, holder_words(pursuit, NULL),
                               .stack = last && last->kind == EVENT_STORED ? last->stack
                                                                           : pursuit->allocation };
        note_release(pursuit, (struct release){ event, .is_of_memory = true });
        seek(pursuit, NULL, true, NULL);
    } else if (!word_holds(pursuit, holder->address)) {
        if ((task = tracee_who_touched(subject->tracee, holder->address + 2)))
            release_memory(pursuit, EVENT_OVERWRITTEN, task);
        else
            release_unseen(pursuit);
    }
}

static bool follow_store(struct pursuit *pursuit, uint64_t address, struct stack *stack)
{
    struct holder holder = search_classify(&pursuit->quarry, address);
    if (holder.kind == HOLDER_THREAD_RECORD) {
        pursuit->record = holder;
        pursuit->on_exit.event =
            (struct event){ EVENT_EXITED, describe_holder(subject_of(pursuit), &holder),
                            .stack = stack };
    } else if (holder.kind != HOLDER_NONE && !holder_is_doubtful(&holder)) {
        hold_in_memory(pursuit, holder, pursuit->local.task, stack);
        return true;
    }
    return false;
}

/* A thread that is given the pointer must not run off with it while its creator is followed. */
static void check_new_threads(struct pursuit *pursuit)
{
    struct task *task;
    LIST_FOREACH(task, &subject_of(pursuit)->tracee->tasks, link) {
        if (task == pursuit->newest)
            break;
        for (int64_t at = machine.descriptor_start; at < machine.descriptor_end;
             at += MACHINE_WORD) {
            uint64_t address = task->registers.thread_pointer + (uint64_t)at;
            if (word_holds(pursuit, address))
                pursuit->record = (struct holder){ HOLDER_THREAD_RECORD, address, .task = task };
        }
    }
    pursuit->newest = LIST_FIRST(&subject_of(pursuit)->tracee->tasks);
}

static void advance_in_frame(struct pursuit *pursuit)
{
    struct local *local = &pursuit->local;
    enum claim claim = local->frame.claim;
    local->is_only_holder = pursuit->is_newborn && !pursuit->has_skipped_search;
    struct local_news news = local_advance(local);
    if (news.was_returned) {
        struct backtrace caller = local->frame.stack;
        caller.addresses[0] = local->frame.start_pc;
        counter_note_return(&pursuit->counter, &caller, pursuit->is_newborn);
    }
    pursuit->is_newborn &=
        !news.has_ended && local->frame.top >= pursuit->counter.first_owner.tops[0];
    if (news.is_claimed)
        take_back_release(pursuit);
    if (news.release.event.kind != EVENT_NONE) {
        if (pursuit->has_skipped_search && !news.release.doubt && claim == CLAIM_VALUE)
            news.release.doubt = "no variable is known to hold it here, so it may have been lost "
                                 "in one of this function's calls";
        note_release(pursuit, news.release);
    }
    if (news.stored_at && follow_store(pursuit, news.stored_at, news.stored_by))
        return;
    struct stack *passed_by = news.stored_at ? NULL : news.stored_by;
    if (news.has_ended) {
        seek(pursuit, local->task, news.may_have_moved, passed_by);
    } else if (news.lingers) {
        struct local_holder other = search_frames(&pursuit->quarry, local->task);
        if ((!other.variable.scope || can_afford_search(pursuit)) &&
            find_in_memory(pursuit, local->task, passed_by))
            return;
        if (other.variable.scope)
            hold_in_frame(pursuit, other, CLAIM_VARIABLE);
    } else if (news.was_passed && can_afford_search(pursuit)) {
        find_in_memory(pursuit, local->task, passed_by);
    } else {
        pursuit->has_skipped_search |= news.was_passed;
    }
}

/* A function that clears a block and then frees it, perhaps by a tail call, has done one thing. */
static void check_wiped_owner(struct pursuit *pursuit)
{
    struct subject *subject = subject_of(pursuit);
    const struct task *task =
        tracee_who_touched(subject->tracee, pursuit->holder.owner.tag_address);
    if (!task)
        return;
    struct backtrace backtrace = backtrace_of_task(subject, task);
    for (size_t i = 0; i < backtrace.count; i++)
        if ((backtrace.tops[i] == pursuit->wiper &&
             backtrace.addresses[i] - pursuit->wiped_at < LONGEST_WIPE_TO_FREE) ||
            (i == 0 && backtrace.addresses[0] == pursuit->wipers_return)) {
            pursuit->release.event.kind = EVENT_FREED;
            pursuit->release.event.stack = backtrace_stack(subject, &backtrace);
        }
    pursuit->wiper = 0;
}

/* A value on its way to a new thread is no claim of the creator's. */
static bool heeds_record(const struct pursuit *pursuit)
{
    return pursuit->record.kind != HOLDER_NONE && pursuit->state != PURSUIT_IN_MEMORY &&
           !(pursuit->state == PURSUIT_IN_FRAME && pursuit->local.frame.claim == CLAIM_VARIABLE);
}

/* bilge's own check reads every block. */
static struct task *find_user(struct pursuit *pursuit, uint64_t address)
{
    struct subject *subject = subject_of(pursuit);
    struct task *task = tracee_who_touched(subject->tracee, address);
    struct live_frames frames = task ? frames_unwind(subject, task, 2) : (struct live_frames){ 0 };
    for (size_t depth = 0; depth < frames.count; depth++) {
        const struct code_file *file = subject_point(subject, frames.items[depth].pc).file;
        if (file && file->is_bilge)
            return NULL;
        if (!file || !file->is_glibc)
            break;
    }
    return task;
}

/* Returns whether some thread has shown that it has the pointer after all. */
static bool check_uses(struct pursuit *pursuit)
{
    struct task *user = NULL;
    if (heeds_record(pursuit) && !word_holds(pursuit, pursuit->record.address))
        pursuit->record.kind = HOLDER_NONE;
    if (heeds_record(pursuit))
        user = find_user(pursuit, pursuit->record.address);
    if (user && user == pursuit->local.task && has_claim(pursuit))
        user = NULL;
    if (user && user != pursuit->record.task)
        pursuit->on_exit.event.kind = EVENT_NONE;
    if (!user && !has_claim(pursuit))
        user = find_user(pursuit, pursuit->quarry.handle);
    if (user)
        hold_in_frame(pursuit, (struct local_holder){ .task = user }, CLAIM_VALUE);
    return user;
}

void pursuit_advance(struct pursuit *pursuit, size_t room)
{
    size_t own = (size_t)(pursuit->counter.candidates[0].address != 0) + heeds_record(pursuit);
    pursuit->local.room = room > own ? room - own : 0;
    if (pursuit->wiper)
        check_wiped_owner(pursuit);
    if (pursuit->state != PURSUIT_IN_MEMORY)
        check_new_threads(pursuit);
    if (!quarry_was_freed(&pursuit->quarry)) {
        pursuit->counter.is_being_built = pursuit->is_newborn && pursuit_wanted_step(pursuit);
        counter_advance(&pursuit->counter);
        if (pursuit->state == PURSUIT_IN_MEMORY)
            advance_in_memory(pursuit);
        else if (!check_uses(pursuit) && pursuit->state == PURSUIT_IN_FRAME)
            advance_in_frame(pursuit);
    } else {
        pursuit->state = PURSUIT_FREED;
    }
}

struct task *pursuit_wanted_step(const struct pursuit *pursuit)
{
    return pursuit->state == PURSUIT_IN_FRAME && local_wants_step(&pursuit->local)
               ? pursuit->local.task
               : NULL;
}

void pursuit_demand(const struct pursuit *pursuit, struct demands *demands)
{
    if (pursuit->state == PURSUIT_IN_MEMORY) {
        /* Of a word at an odd place, the part that tells one heap address from another. */
        demand_word(demands, WATCH_WRITE, pursuit->holder.address + 2, NEED_MUST);
        demand_word(demands, WATCH_WRITE, pursuit->holder.owner.tag_address, NEED_MUST);
    } else if (pursuit->state == PURSUIT_IN_FRAME) {
        local_demand(&pursuit->local, demands);
    }
    if (heeds_record(pursuit))
        demand_word(demands, WATCH_ACCESS, pursuit->record.address, NEED_MUST);
    if (pursuit->state != PURSUIT_UNHELD)
        counter_demand(&pursuit->counter, demands);
    if (pursuit->wiper)
        demand_word(demands, WATCH_WRITE, pursuit->holder.owner.tag_address, NEED_SHOULD);
    if (!has_claim(pursuit) && !pursuit->quarry.is_stream)
        demand_word(demands, WATCH_ACCESS, pursuit->quarry.handle, NEED_MAY);
    demand_word(demands, WATCH_WRITE, pursuit->quarry.block.tag_address, NEED_MAY);
}

static struct task *find_allocating_thread(struct tracee *tracee, uint64_t frame)
{
    struct task *task, *nearest = NULL;
    LIST_FOREACH(task, &tracee->tasks, link)
        if (task->state == TASK_STOPPED && task->registers.sp < frame &&
            (!nearest || task->registers.sp > nearest->registers.sp))
            nearest = task;
    return nearest;
}

struct pursuit *pursuit_begin(struct subject *subject, const struct trace_notice *notice,
                              struct labels cycle, bool is_stream)
{
    struct heap_block block;
    struct task *task = find_allocating_thread(subject->tracee, notice->frame);
    if (!task || !blocks_find(subject, ~notice->block, &block))
        return NULL;
    struct pursuit *pursuit = xcalloc(1, sizeof *pursuit);
    pursuit->quarry =
        (struct quarry){ subject, block, notice->label, block.start, is_stream, .cycle = cycle };
    pursuit->local.quarry = pursuit->counter.quarry = &pursuit->quarry;
    pursuit->local.steps_left = MOST_STEPS;
    pursuit->newest = LIST_FIRST(&subject->tracee->tasks);

    struct live_frames frames = frames_unwind(subject, task, RECORD_MAX_FRAMES);
    size_t depth = 0;
    while (depth + 1 < frames.count && frames.items[depth].sp <= notice->frame)
        depth++;
    pursuit->counter.birth =
        backtrace_of(subject, frames_unwind(subject, task, depth + RECORD_MAX_FRAMES + 1), depth);
    pursuit->counter.first_owner = pursuit->counter.birth;
    pursuit->is_newborn = true;
    pursuit->allocation = backtrace_stack(subject, &pursuit->counter.birth);
    hold_in_frame(pursuit, (struct local_holder){ task, .depth = depth }, CLAIM_VALUE);
    return pursuit;
}

void pursuit_give_up(struct pursuit *pursuit, const char *why)
{
    take_back_release(pursuit);
    pursuit->state = PURSUIT_UNSURE;
    pursuit->story.doubt = why;
}

static void conclude_held(struct pursuit *pursuit)
{
    struct quarry *quarry = &pursuit->quarry;
    bool may_be_in_cycle = pursuit->holder.kind == HOLDER_FIELD && quarry->cycle.count == 0;
    if (may_be_in_cycle)
        quarry->cycle = quarry_find_cycle(quarry);
    pursuit->state = may_be_in_cycle && quarry->cycle.count ? PURSUIT_IN_CYCLE : PURSUIT_STILL_HELD;
    pursuit->story.doubt =
        pool_format(subject_of(pursuit)->report->pool,
                    "in the traced run, %s still held it at the end", holder_words(pursuit, NULL));
}

/* A library that ends a holder, as a smart pointer does, may keep a copy until it returns. */
static void blame_outermost_holder(struct story *story)
{
    const struct event *last =
        story->earlier_count ? &story->earlier[story->earlier_count - 1] : NULL;
    const struct stack *stack = story->loss.stack;
    if (last && last->kind != EVENT_STORED && stack->site && last->stack->site &&
        stack->site != stack->frames[0]->places && stack->site->file == last->stack->site->file &&
        stack->site->line && stack->site->line == last->stack->site->line)
        story->loss = story->earlier[--story->earlier_count];
}

void pursuit_conclude(struct pursuit *pursuit)
{
    if (pursuit_is_over(pursuit))
        return;
    if (pursuit->state == PURSUIT_IN_MEMORY && !subject_of(pursuit)->tracee->is_gone) {
        conclude_held(pursuit);
        return;
    }
    if (has_claim(pursuit)) {
        pursuit->state = PURSUIT_STILL_HELD;
        pursuit->story.doubt =
            "in the traced run, it was still held when its process was last seen";
        return;
    }
    if (pursuit->on_exit.event.kind != EVENT_NONE && pursuit->record.kind != HOLDER_NONE)
        note_release(pursuit, pursuit->on_exit);
    pursuit->story.loss = pursuit->release.event;
    pursuit->story.doubt = pursuit->release.doubt;
    if (pursuit->story.loss.kind != EVENT_NONE && !pursuit->release.is_of_memory)
        blame_outermost_holder(&pursuit->story);
    if (pursuit->story.loss.kind == EVENT_NONE && !pursuit->story.doubt)
        pursuit->story.doubt = "no holder of it was seen to end";
    pursuit->state = pursuit->story.loss.kind == EVENT_NONE ? PURSUIT_UNSURE : PURSUIT_LOST;
    counter_conclude(&pursuit->counter, &pursuit->story);
}

void pursuit_free(struct pursuit *pursuit)
{
    counter_free(&pursuit->counter);
    quarry_free(&pursuit->quarry);
    free(pursuit);
}
