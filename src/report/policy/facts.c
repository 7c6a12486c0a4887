#include "report/policy/facts.h"

#include <string.h>

static enum owner owner_of_stack(const struct process *process, const struct stack *stack)
{
    if (stack_is_users(stack))
        return OWNER_USER;
    bool has_unknown_code = stack->frame_count == 0;
    for (size_t i = 0; i < stack->frame_count; i++)
        has_unknown_code |= !stack->frames[i]->module;
    if (has_unknown_code && process_may_be_users(process))
        return OWNER_UNKNOWN_CODE;
    bool in_users_program = process->module_count > 0 && process->modules[0]->is_users;
    return stack_is_cut(stack) && in_users_program ? OWNER_CUT_OFF : OWNER_SYSTEM;
}

/* A system library may allocate the root of a structure that the user fills. */
static enum owner owner_of_finding(const struct process *process, const struct group *finding)
{
    enum owner owner = owner_of_stack(process, finding->stack);
    for (size_t i = 1; i <= finding->descendant_count && owner != OWNER_USER; i++) {
        enum owner part =
            finding[i].suppressed_by ? OWNER_SYSTEM : owner_of_stack(process, finding[i].stack);
        owner = part > owner ? part : owner;
    }
    return owner;
}

static bool same_function(const struct place *a, const struct place *b)
{
    return a->function && b->function && strcmp(a->function, b->function) == 0;
}

/* Whether two frames of one outermost function lie within one call that has not returned. */
static bool share_an_open_call(const struct frame *a, const struct frame *b)
{
    if (a == b)
        return true;
    if (a->module != b->module || !a->place_count || !b->place_count)
        return false;
    const struct place *ours = frame_function(a), *theirs = frame_function(b);
    if (!same_function(ours, theirs))
        return false;
    if (strcmp(ours->function, "main") != 0)
        return true; /* a thread's function, or a constructor */
    return a->place_count > 1 && b->place_count > 1 && ours->line == theirs->line &&
           same_function(ours - 1, theirs - 1);
}

static bool has_frame(const struct stack *stack, const struct frame *frame)
{
    for (size_t i = 0; i < stack->frame_count; i++)
        if (stack->frames[i] == frame)
            return true;
    return false;
}

/* The outermost that is the program's doing: bilge starts main and each thread. */
static const struct frame *outermost_frame(const struct stack *stack)
{
    for (size_t i = stack_depth(stack); i-- > 0;)
        if (!module_is_bilge(stack->frames[i]->module) &&
            !module_is_glibc(stack->frames[i]->module))
            return stack->frames[i];
    return NULL;
}

static bool is_cut_short(const struct process *process, const struct stack *stack)
{
    const struct stack *exit = process->exit_stack;
    const struct frame *ours = outermost_frame(stack),
                       *theirs = exit ? outermost_frame(exit) : NULL;
    if (!ours || !theirs)
        return false;
    if (stack_is_cut(stack) || stack_is_cut(exit))
        return (stack_is_cut(stack) && has_frame(exit, ours)) ||
               (stack_is_cut(exit) && has_frame(stack, theirs));
    return share_an_open_call(ours, theirs);
}

static enum gate_kind kind_of_group(enum record_kind kind)
{
    if (record_kind_is_resource(kind))
        return kind == RECORD_MAPPING  ? GATE_MAPPINGS
               : kind == RECORD_THREAD ? GATE_THREADS
                                       : GATE_DESCRIPTORS;
    return kind_is_lost(kind) ? GATE_LEAKS : kind == RECORD_POSSIBLE ? GATE_POSSIBLE : GATE_STREAMS;
}

struct facts facts_of_finding(const struct process *process, const struct group *finding)
{
    return (struct facts){ .kind = kind_of_group(finding->kind),
                           .owner = owner_of_finding(process, finding),
                           .has_suppressed_root = finding->suppressed_by,
                           .is_cut_short = is_cut_short(process, finding->stack),
                           .has_unknown_roots = process->has_unknown_roots,
                           .baseline = finding->baseline };
}

static bool may_hide_new_leaks(const struct process *process)
{
    for (size_t i = 0; i < process->finding_count; i++) {
        const struct group *finding = process->findings[i];
        enum standing standing = finding->judgement.standing;
        if (finding->kind == RECORD_POSSIBLE && standing != STANDING_SYSTEM &&
            standing != STANDING_KNOWN)
            return true;
    }
    return false;
}

struct facts facts_of_note(const struct process *process, const struct note *note)
{
    if (note_is_bad_free(note))
        return (struct facts){ .kind = GATE_BAD_FREES,
                               .owner =
                                   note->stack ? owner_of_stack(process, note->stack) : OWNER_USER,
                               .is_suppressed = note->is_suppressed,
                               .baseline = note->baseline };
    bool in_doubt = note->kind == RECORD_ROOTS_UNKNOWN && may_hide_new_leaks(process);
    return (struct facts){ .kind = in_doubt ? GATE_UNCHECKED : GATE_NOTES,
                           .owner = OWNER_USER,
                           .has_unknown_roots = in_doubt };
}

struct facts facts_of_unchecked(const struct process *process)
{
    return (struct facts){
        .kind = process->absence == ABSENCE_KILLED ? GATE_KILLED : GATE_UNCHECKED,
        .owner = process_may_be_users(process) ? OWNER_USER : OWNER_SYSTEM,
        .is_turned_off = process->absence == ABSENCE_TURNED_OFF,
        .is_surely_killed = process->about.ending == RECORD_SIGNALLED,
        .baseline = process->baseline,
    };
}
