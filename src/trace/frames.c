#include "trace/frames.h"

#include "report/load/catalog.h"
#include "report/load/load.h"
#include "report/symbols/debug_info.h"

#include <dwarf.h>
#include <libiberty/libiberty.h>
#include <libunwind-ptrace.h>
#include <stdlib.h>
#include <string.h>

struct unwinder {
    unw_addr_space_t space;
    void *files; /* libunwind's, which finds the unwind tables */
    pid_t files_thread;
    struct live_frame frames[FRAMES_MOST];
};

/* libunwind's own readers make a system call for each word. Ours get its context, not ours. */
static struct tracee *current_tracee;
static struct registers current_registers;

static int read_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int writes,
                       void *context)
{
    (void)space, (void)context;
    return !writes && tracee_read(current_tracee, address, word, sizeof *word) ? 0 : -UNW_EINVAL;
}

static int read_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *word, int writes,
                         void *context)
{
    (void)space, (void)context;
    const struct registers *registers = &current_registers;
    if (writes || (number != UNW_REG_IP && (unsigned)number >= machine.register_count))
        return -UNW_EBADREG;
    *word = number == UNW_REG_IP ? registers->pc : registers->general[number];
    return 0;
}

static struct unwinder *prepare(struct subject *subject)
{
    struct unwinder *unwinder = subject->unwinder;
    if (!unwinder) {
        unw_accessors_t accessors = _UPT_accessors;
        accessors.access_mem = read_memory;
        accessors.access_reg = read_register;
        unwinder = subject->unwinder = xcalloc(1, sizeof *unwinder);
        unwinder->space = unw_create_addr_space(&accessors, 0);
        unw_set_caching_policy(unwinder->space, UNW_CACHE_GLOBAL);
        unw_set_cache_size(unwinder->space, 4096, 0);
    }
    pid_t thread = tracee_any_thread(subject->tracee);
    if (thread != unwinder->files_thread) {
        if (unwinder->files)
            _UPT_destroy(unwinder->files);
        unwinder->files = _UPT_create(unwinder->files_thread = thread);
    }
    return unwinder;
}

void frames_close(struct subject *subject)
{
    if (!subject->unwinder)
        return;
    _UPT_destroy(subject->unwinder->files);
    unw_destroy_addr_space(subject->unwinder->space);
    free(subject->unwinder);
    subject->unwinder = NULL;
}

struct live_frame frame_of_task(const struct task *task, uint64_t top)
{
    struct live_frame frame = { task->registers.pc, task->registers.sp, top,
                                .known = ((register_set)1 << machine.register_count) - 1 };
    memcpy(frame.general, task->registers.general, sizeof frame.general);
    return frame;
}

static void read_frame(unw_cursor_t *cursor, struct live_frame *frame)
{
    *frame = (struct live_frame){ .is_in_call = true, .known = machine.preserved };
    unw_get_reg(cursor, UNW_REG_IP, &frame->pc);
    unw_get_reg(cursor, UNW_REG_SP, &frame->sp);
    frame->general[machine.stack_pointer] = frame->top = frame->sp;
    frame->known |= (register_set)1 << machine.stack_pointer;
    for (int number = 0; number < (int)machine.register_count; number++) {
        unw_save_loc_t place;
        if (machine.preserved >> number & 1 &&
            unw_get_reg(cursor, number, &frame->general[number]) == 0 &&
            unw_get_save_loc(cursor, number, &place) == 0 && place.type == UNW_SLT_MEMORY)
            frame->saved_at[number] = place.u.addr;
    }
}

struct live_frames frames_unwind(struct subject *subject, const struct task *task, size_t limit)
{
    struct unwinder *unwinder = prepare(subject);
    struct live_frame *frames = unwinder->frames;
    current_tracee = subject->tracee;
    current_registers =
        machine_unwind_start(&task->registers, tracee_word(subject->tracee, task->registers.sp));
    frames[0] = frame_of_task(task, task->registers.sp);
    size_t count = 1;
    unw_cursor_t cursor;
    if (unw_init_remote(&cursor, unwinder->space, unwinder->files) != 0)
        return (struct live_frames){ frames, count };
    for (bool has_stepped = task->registers.in_clone;
         count < limit && (has_stepped || unw_step(&cursor) > 0); count++, has_stepped = false) {
        read_frame(&cursor, &frames[count]);
        if (!frames[count].pc || frames[count].sp == frames[count - 1].sp)
            break;
        frames[count - 1].top = frames[count].sp;
    }
    return (struct live_frames){ frames, count };
}

bool frame_slot_is_callers(struct live_frames frames, size_t depth, uint64_t slot)
{
    for (size_t number = 0; depth + 1 < frames.count && number < machine.register_count; number++)
        if (frames.items[depth + 1].saved_at[number] == slot)
            return true;
    return false;
}

static bool is_bilges(struct subject *subject, uint64_t pc)
{
    const struct region *region = subject_code(subject, pc);
    return region && region->file && region->file->is_bilge;
}

struct backtrace backtrace_of(struct subject *subject, struct live_frames frames, size_t first)
{
    struct backtrace backtrace = { 0 };
    for (; first + 1 < frames.count && is_bilges(subject, frames.items[first].pc); first++)
        backtrace.callee = frames.items[first].pc;
    for (; first < frames.count && backtrace.count < RECORD_MAX_FRAMES; first++) {
        backtrace.tops[backtrace.count] = frames.items[first].top;
        backtrace.addresses[backtrace.count++] = frames.items[first].pc;
    }
    return backtrace;
}

struct backtrace backtrace_of_task(struct subject *subject, const struct task *task)
{
    enum { BILGES_OWN = 8 };
    return backtrace_of(subject, frames_unwind(subject, task, RECORD_MAX_FRAMES + BILGES_OWN), 0);
}

/* Where the call that returns to `address` went, past any stub; or 0. */
static uint64_t call_target(struct tracee *tracee, uint64_t address)
{
    uint8_t code[MACHINE_CODE_BYTES];
    tracee_read(tracee, address - sizeof code, code, sizeof code);
    struct instruction call = machine_call_before(code, address);
    if (call.target && tracee_read(tracee, call.target, code, sizeof code)) {
        struct instruction stub = machine_decode(code, &(struct registers){ .pc = call.target });
        if (stub.kind == INSTRUCTION_COMPUTED_JUMP && stub.via)
            call = stub;
    }
    return call.via ? tracee_word(tracee, call.via) : call.target;
}

struct tail_calls {
    const char *callee; /* the name of the function that was reached, or NULL for free */
    size_t count, count_to_callee;
    Dwarf_Addr any, to_callee;
};

static void note_tail_call(struct tail_calls *calls, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr address;
    Dwarf_Die origin;
    if (dwarf_formaddr(dwarf_attr(call, DW_AT_call_pc, &attribute), &address) == 0)
        address++;
    else if (dwarf_formaddr(dwarf_attr(call, DW_AT_call_return_pc, &attribute), &address) != 0 &&
             dwarf_lowpc(call, &address) != 0)
        return;
    calls->count++;
    calls->any = address;
    const char *name =
        dwarf_formref_die(dwarf_attr(call, DW_AT_call_origin, &attribute), &origin) ||
                dwarf_formref_die(dwarf_attr(call, DW_AT_abstract_origin, &attribute), &origin)
            ? dwarf_diename(&origin)
            : NULL;
    if (name && (calls->callee ? strcmp(name, calls->callee) == 0
                               : strstr(name, "free") || strstr(name, "delete"))) {
        calls->count_to_callee++;
        calls->to_callee = address;
    }
}

static void find_tail_calls(struct tail_calls *calls, Dwarf_Die *parent)
{
    Dwarf_Die die;
    die_each_child(&die, parent) {
        int tag = dwarf_tag(&die);
        if (dwarf_hasattr(&die, DW_AT_call_tail_call) || dwarf_hasattr(&die, DW_AT_GNU_tail_call))
            note_tail_call(calls, &die);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
            find_tail_calls(calls, &die);
    }
}

static bool in_same_function(struct code_point one, struct code_point other)
{
    if (one.file != other.file || !one.info)
        return one.file == other.file;
    if (one.scope || other.scope)
        return scope_outermost(one.scope) == scope_outermost(other.scope);
    const char *name = debug_info_symbol(one.info, one.address);
    const char *other_name = debug_info_symbol(one.info, other.address);
    return !name || !other_name || strncmp(name, other_name, symbol_plain_length(name)) == 0;
}

/* It is only another name for free. */
static bool only_passes_on(struct code_point function, Dwarf_Addr call)
{
    Dwarf_Die parameter, type;
    if (call + function.info->dwarf_bias - function.address > MACHINE_CODE_BYTES)
        return false;
    die_each_child(&parameter, &scope_outermost(function.scope)->die)
        if (dwarf_tag(&parameter) == DW_TAG_formal_parameter)
            return die_type(&parameter, &type) == DW_TAG_pointer_type && !die_type(&type, &type);
    return false;
}

/* The function that the call at `return_address` went to, if another has taken its frame: its tail
 * call, or its start if it has several that could be the one. Else 0. */
static uint64_t find_vanished(struct subject *subject, uint64_t return_address, uint64_t inner)
{
    uint64_t target = call_target(subject->tracee, return_address);
    if (!subject_region(subject, target))
        return 0;
    struct code_point called = subject_point(subject, target);
    struct code_point reached = subject_point(subject, inner - 1);
    if (!called.info || called.file->is_glibc || in_same_function(called, reached) ||
        (!called.scope && !debug_info_symbol(called.info, called.address)))
        return 0;
    struct tail_calls calls = { 0 };
    if (reached.scope)
        calls.callee = dwarf_diename(&scope_outermost(reached.scope)->die);
    if (called.scope)
        find_tail_calls(&calls, &scope_outermost(called.scope)->die);
    Dwarf_Addr call = calls.count_to_callee == 1 ? calls.to_callee
                      : calls.count == 1         ? calls.any
                                                 : 0;
    if (call && reached.file && reached.file->is_bilge && only_passes_on(called, call))
        return 0;
    return call ? call + called.info->dwarf_bias + (target - called.address) : target + 1;
}

static struct frame *find_frame(struct subject *subject, uint64_t address)
{
    const struct region *region = subject_code(subject, address - 1);
    return region && region->file
               ? catalog_frame(subject->report, region->file->module, address - region->bias)
               : catalog_frame(subject->report, NULL, address);
}

static struct stack *named_stack(struct report *report, struct frame *const *frames, size_t count)
{
    struct stack *stack = catalog_stack(report, RECORD_FREE, frames, count);
    report_symbolize(report, stack);
    return stack;
}

struct stack *backtrace_stack(struct subject *subject, const struct backtrace *backtrace)
{
    struct frame *frames[RECORD_MAX_FRAMES + 1];
    size_t count = 0;
    uint64_t inner = backtrace->callee;
    for (size_t i = 0; i < backtrace->count && count < RECORD_MAX_FRAMES; i++) {
        uint64_t vanished = inner ? find_vanished(subject, backtrace->addresses[i], inner) : 0;
        if (vanished)
            frames[count++] = find_frame(subject, vanished);
        frames[count++] = find_frame(subject, inner = backtrace->addresses[i]);
    }
    return named_stack(subject->report, frames,
                       count < RECORD_MAX_FRAMES ? count : RECORD_MAX_FRAMES);
}

struct frame *backtrace_frame(struct subject *subject, uint64_t address)
{
    struct frame *frame = find_frame(subject, address);
    if (frame->place_count == 0)
        named_stack(subject->report, &frame, 1);
    return frame;
}
