#include "backtrace/walk.h"

#include "backtrace/modules.h"
#include "backtrace/returns.h"
#include "os/memory.h"

#include <sys/ucontext.h>

enum { WORD = sizeof(uintptr_t), STACK_ALIGNMENT = 16, LARGEST_GUESSED_FRAME = 64 << 10 };

_Static_assert(WALK_MAX_LOADS > 3 * RECORD_MAX_FRAMES, "a step makes at most three loads");

/* rbp and rbx mostly hold the program's data. They are tracked by where they were saved, and
 * loaded only when a rule needs them: so they do not spoil the memo, nor get copied about. */
struct cursor {
    uintptr_t pc, sp;
    uintptr_t rbp_slot, rbx_slot; /* unreadable or misaligned if unknown */
    uintptr_t origin;
    struct span readable;
    struct stack_load *next_load; /* or NULL */
    bool repeatable;
};

#define INLINE static inline __attribute__((always_inline))

INLINE bool load(struct cursor *cursor, uintptr_t slot, uintptr_t *value)
{
    if (slot % WORD != 0)
        return false;
    if (__builtin_expect(slot - cursor->readable.start >= cursor->readable.size, 0)) {
        cursor->readable = readable_around(slot);
        if (cursor->readable.size == 0)
            return cursor->repeatable = false;
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): page zero is never readable */
    *value = *(const uintptr_t *)slot;
    intptr_t offset = (intptr_t)(slot - cursor->origin);
    if (__builtin_expect(offset != (int32_t)offset || offset == WALK_START_OFFSET, 0))
        cursor->repeatable = false;
    if (cursor->next_load)
        *cursor->next_load++ = (struct stack_load){ (int32_t)offset, *value };
    return true;
}

INLINE uintptr_t saved_slot(uintptr_t slot, int16_t saved, uintptr_t anchor)
{
    /* A branch here would often be mispredicted. */
    uintptr_t unchanged = -(uintptr_t)(saved == SAVED_UNCHANGED);
    return (slot & unchanged) | ((anchor + (uintptr_t)saved) & ~unchanged);
}

INLINE bool step_over_signal(struct cursor *cursor)
{
    uintptr_t registers = cursor->sp + offsetof(ucontext_t, uc_mcontext.gregs);
    cursor->rbp_slot = registers + REG_RBP * sizeof(greg_t);
    cursor->rbx_slot = registers + REG_RBX * sizeof(greg_t);
    if (!load(cursor, registers + REG_RIP * sizeof(greg_t), &cursor->pc) ||
        !load(cursor, registers + REG_RSP * sizeof(greg_t), &cursor->sp))
        return false;
    /* Like a return address, it now lies just past the start of its instruction. */
    cursor->pc++;
    return true;
}

INLINE bool step(struct cursor *cursor, const struct unwind_rule *rule)
{
    uintptr_t base = cursor->sp;
    uintptr_t cfa = base + (uintptr_t)rule->cfa_offset, anchor = cfa;
    if (__builtin_expect(rule->kind != RULE_FROM_RSP, 0)) {
        if (rule->kind == RULE_SIGNAL)
            return step_over_signal(cursor);
        if (rule->kind == RULE_OUTERMOST ||
            !load(cursor, rule->kind == RULE_FROM_RBX ? cursor->rbx_slot : cursor->rbp_slot, &base))
            return false;
        if (rule->kind == RULE_GUESSED && base - cursor->sp > LARGEST_GUESSED_FRAME)
            return false;
        cfa = anchor = base + (uintptr_t)rule->cfa_offset;
        if (rule->kind == RULE_REALIGNED) {
            anchor = base;
            if (!load(cursor, cfa, &cfa))
                return false;
        }
    }
    cursor->sp = cfa;
    cursor->rbp_slot = saved_slot(cursor->rbp_slot, rule->saved_rbp, anchor);
    cursor->rbx_slot = saved_slot(cursor->rbx_slot, rule->saved_rbx, anchor);
    return load(cursor, cfa - WORD, &cursor->pc);
}

/* A word that was no return address may lie past the top of a coroutine's stack, in a page that
 * will be unmapped while the stack is still in use. */
static bool may_have_overrun(uintptr_t last_good_sp, uintptr_t sp)
{
    return (last_good_sp - WORD) / OS_PAGE_SIZE != (sp - WORD) / OS_PAGE_SIZE &&
           !readable_is_own_stack(sp - WORD);
}

/* Generated code belongs to no module. Neither does the junk that a wrong rule finds. */
static bool may_be_code(uintptr_t address)
{
    return address >= OS_PAGE_SIZE && address >> 47 == 0;
}

static bool find_return(struct walk_hint *hint, uintptr_t address)
{
    const struct return_point *point = returns_find(address);
    if (!point && !(point = returns_learn(address)))
        return false;
    *hint = (struct walk_hint){ address, point->frame, point->rule };
    return true;
}

/* The last frame, at an address that has no return point. */
INLINE frame_id frame_without_rule(struct cursor *cursor, bool guessed)
{
    bool in_module = modules_contain(cursor->pc - 1);
    if (!in_module && (guessed || !may_be_code(cursor->pc)))
        return FRAME_NONE;
    frame_id frame = depot_intern_frame((struct record_frame){ cursor->pc, RECORD_NONE, true });
    /* If something could not be stored just now, a later walk may do better. */
    cursor->repeatable &= frame != FRAME_NONE && !in_module;
    return frame;
}

INLINE struct walk_hint *hint_at(struct walk_scratch *scratch, uintptr_t sp)
{
    return &scratch->hints[sp / STACK_ALIGNMENT & scratch->hint_mask];
}

INLINE void follow_rules(struct walk *walk, const struct call_frame *frame,
                         struct walk_scratch *scratch)
{
    struct cursor cursor = {
        .pc = frame->return_address,
        .sp = (uintptr_t)(frame + 1),
        .rbp_slot = (uintptr_t)&frame->caller_rbp,
        .origin = (uintptr_t)frame,
        .readable = readable_from_stack_pointer((uintptr_t)frame),
        .next_load = scratch ? scratch->loads : NULL,
        .repeatable = true,
    };
    struct walk_hint spare = { 0 }, *point = &spare;
    uintptr_t last_good_sp = cursor.sp;
    for (frame_id *out = walk->frames;;) {
        const struct walk_hint *callee = point;
        if (scratch)
            point = hint_at(scratch, cursor.sp);
        if (__builtin_expect(point->address != cursor.pc || !cursor.pc, 0) &&
            !find_return(point, cursor.pc)) {
            *out = frame_without_rule(&cursor, callee->rule.kind == RULE_GUESSED);
            cursor.repeatable &= !may_have_overrun(last_good_sp, cursor.sp);
            break;
        }
        *out++ = point->frame;
        last_good_sp = cursor.sp;
        if (out == walk->frames + RECORD_MAX_FRAMES || !step(&cursor, &point->rule))
            break;
    }
    walk->load_count = scratch ? (uint32_t)(cursor.next_load - scratch->loads) : 0;
    walk->repeatable = cursor.repeatable;
}

void walk_stack(struct walk *walk, const struct call_frame *frame, struct walk_scratch *scratch)
{
#pragma GCC unroll 30
    for (size_t i = 0; i < RECORD_MAX_FRAMES; i++)
        walk->frames[i] = FRAME_NONE;
    /* Compiled twice, so that the loop need not ask. */
    if (scratch)
        follow_rules(walk, frame, scratch);
    else
        follow_rules(walk, frame, NULL);
}

static bool find_rule(uintptr_t address, struct unwind_rule *rule)
{
    const struct return_point *point = returns_find(address);
    if (point)
        *rule = point->rule;
    return point || modules_find_rule(address - 1, rule);
}

bool walk_has_table(uintptr_t address)
{
    struct unwind_rule rule;
    return find_rule(address, &rule) && rule.kind != RULE_GUESSED;
}

enum walk_step walk_outward(struct os_position *position, struct span *readable)
{
    struct unwind_rule rule;
    if (!find_rule(position->pc, &rule))
        return WALK_IN_NO_MODULE;
    struct cursor cursor = { position->pc, position->sp, position->rbp_slot, position->rbx_slot,
                             .readable = *readable };
    if (!step(&cursor, &rule))
        return WALK_ENDED;
    *position = (struct os_position){ cursor.pc, cursor.sp, cursor.rbp_slot, cursor.rbx_slot };
    *readable = cursor.readable;
    return rule.kind == RULE_SIGNAL ? WALK_OVER_SIGNAL : WALK_TO_CALLER;
}
