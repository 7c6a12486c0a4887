#include "backtrace/walk.h"

#include "backtrace/modules.h"
#include "backtrace/readable.h"
#include "backtrace/sites.h"
#include "os/memory.h"

#include <sys/ucontext.h>

enum { WORD = sizeof(uintptr_t), LARGEST_GUESSED_FRAME = 64 << 10 };

_Static_assert(WALK_MAX_LOADS > 3 * RECORD_MAX_FRAMES, "a step makes at most three loads");

/* rbp and rbx mostly hold the program's data. They are tracked by where they were saved, and
 * loaded only when a rule needs them: so they do not spoil the memo, nor get copied about. */
struct cursor {
    uintptr_t pc, sp;
    uintptr_t rbp_slot, rbx_slot; /* 0 if unknown */
    uintptr_t origin;
    struct span readable;
    struct stack_load *loads;
    uint32_t load_count;
    bool repeatable;
};

#define INLINE static inline __attribute__((always_inline))

INLINE bool load(struct cursor *cursor, uintptr_t slot, uintptr_t *value)
{
    if (slot % WORD != 0 || slot == 0)
        return false;
    if (__builtin_expect(slot - cursor->readable.start >= cursor->readable.size, 0)) {
        cursor->readable = readable_around(slot);
        if (cursor->readable.size == 0)
            return cursor->repeatable = false;
    }
    *value = *(const uintptr_t *)slot;
    intptr_t offset = (intptr_t)(slot - cursor->origin);
    if (__builtin_expect(offset != (int32_t)offset || offset == WALK_START_OFFSET, 0))
        cursor->repeatable = false;
    if (cursor->loads)
        cursor->loads[cursor->load_count++] = (struct stack_load){ (int32_t)offset, *value };
    return true;
}

INLINE uintptr_t saved_slot(uintptr_t slot, int16_t saved, uintptr_t anchor)
{
    uintptr_t moved = saved == SAVED_NOWHERE ? 0 : anchor + (uintptr_t)saved;
    return saved == SAVED_UNCHANGED ? slot : moved;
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

void walk_stack(struct walk *walk, const struct call_frame *frame, struct stack_load *loads)
{
    struct cursor cursor = {
        .pc = frame->return_address,
        .sp = (uintptr_t)(frame + 1),
        .rbp_slot = (uintptr_t)&frame->caller_rbp,
        .origin = (uintptr_t)frame,
        .readable = readable_from_stack_pointer((uintptr_t)frame),
        .loads = loads,
        .repeatable = true,
    };
    *walk = (struct walk){ 0 };
    uintptr_t last_good_sp = cursor.sp;
    bool guessed = false;
    for (size_t depth = 0;;) {
        const struct site *site = sites_find(cursor.pc);
        if (__builtin_expect(!site, 0) && !(site = sites_learn(cursor.pc))) {
            if (modules_contain(cursor.pc - 1)) {
                cursor.repeatable = false; /* the rule could not be stored just now */
            } else if (!guessed && may_be_code(cursor.pc)) {
                walk->frames[depth] = depot_intern_frame(RECORD_NONE, cursor.pc);
                cursor.repeatable &= walk->frames[depth] != FRAME_NONE;
            }
            if (may_have_overrun(last_good_sp, cursor.sp))
                cursor.repeatable = false;
            break;
        }
        walk->frames[depth] = site->frame;
        last_good_sp = cursor.sp;
        guessed = site->rule.kind == RULE_GUESSED;
        if (++depth == RECORD_MAX_FRAMES || !step(&cursor, &site->rule))
            break;
    }
    walk->load_count = cursor.load_count;
    walk->repeatable = cursor.repeatable;
}
