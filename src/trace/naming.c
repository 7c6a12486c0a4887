#include "trace/naming.h"

#include "report/symbols/fields.h"
#include "report/symbols/globals.h"

#include <ctype.h>
#include <dwarf.h>
#include <inttypes.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

enum { NAMING_FRAMES = 12, LONGEST_NAME = 1024 };

struct typing {
    struct pool *pool;
    const struct holder *holder;
    const char *field, *element;
};

static bool try_pointer(void *context, Dwarf_Die *variable, uint64_t value)
{
    struct typing *typing = context;
    const struct heap_block *owner = &typing->holder->owner;
    uint64_t offset = typing->holder->address - value;
    if (value < owner->start || value > typing->holder->address)
        return false;
    typing->field = name_field_through(typing->pool, variable, offset,
                                       owner->size - (value - owner->start), value == owner->start);
    Dwarf_Die pointer, element;
    if (!typing->element && value == owner->start && offset > 0 && dwarf_diename(variable) &&
        die_type(variable, &pointer) && die_type(&pointer, &element) == DW_TAG_pointer_type)
        typing->element = pool_format(typing->pool, "%s[%" PRIu64 "]", dwarf_diename(variable),
                                      offset / MACHINE_WORD);
    return typing->field;
}

static const char *field_by_allocation(struct subject *subject, const struct holder *holder)
{
    uint64_t calls[TRACE_STACK_CALLS];
    blocks_calls(subject, &holder->owner, calls);
    struct edge edge = { .offset = holder->address - holder->owner.start,
                         .block_size = holder->owner.size };
    const char *field = NULL;
    bool returned = true;
    for (size_t i = 0; i < TRACE_STACK_CALLS && calls[i] && returned && !field; i++) {
        struct code_point point = subject_point(subject, calls[i]);
        if (!point.info)
            break;
        field = find_field(subject->report->pool, point.info, point.address, &edge, &returned);
    }
    return field;
}

static const char *name_field(struct subject *subject, const struct holder *holder,
                              const struct task *task)
{
    struct typing typing = { subject->report->pool, holder,
                             .field = field_by_allocation(subject, holder) };
    if (!typing.field && task) {
        struct live_frames frames = frames_unwind(subject, task, NAMING_FRAMES);
        for (size_t i = 0; i < frames.count && !typing.field; i++)
            variables_each_pointer(subject, &frames.items[i], try_pointer, &typing);
    }
    return typing.field ? typing.field : typing.element;
}

const char *name_holder(struct subject *subject, const struct holder *holder,
                        const struct task *task)
{
    if (holder->kind == HOLDER_FIELD)
        return name_field(subject, holder, task);
    struct code_point point = subject_point(subject, holder->address);
    const char *file;
    return holder->kind == HOLDER_GLOBAL && point.info
               ? find_global(subject->report->pool, point.info, point.address, &file)
               : NULL;
}

static const char *allocating_function(struct subject *subject, const struct heap_block *block)
{
    uint64_t calls[TRACE_STACK_CALLS];
    blocks_calls(subject, block, calls);
    for (size_t i = 0; i < TRACE_STACK_CALLS && calls[i]; i++) {
        const struct frame *frame = backtrace_frame(subject, calls[i]);
        for (size_t p = 0; p < frame->place_count; p++)
            if (!frame->places[p].is_wrapper)
                return frame->places[p].function;
    }
    return NULL;
}

const char *describe_holder(struct subject *subject, const struct holder *holder)
{
    struct pool *pool = subject->report->pool;
    struct code_point point = subject_point(subject, holder->address);
    const char *function;
    switch (holder->kind) {
    case HOLDER_FIELD:
        function = allocating_function(subject, &holder->owner);
        return pool_format(pool, "offset %" PRIu64 " of a block of %" PRIu64 " bytes%s%s",
                           holder->address - holder->owner.start, holder->owner.size,
                           function ? " from " : "", function ? function : "");
    case HOLDER_GLOBAL:
        return point.file
                   ? pool_format(pool, "%s+0x%" PRIx64, point.file->module->name, point.address)
                   : "a global";
    case HOLDER_THREAD_LOCAL:
        return "a thread-local variable";
    case HOLDER_THREAD_RECORD:
        return "a thread's result or specific data";
    default:
        return "mapped memory";
    }
}

static bool lies_in_file(struct subject *subject, uint64_t address)
{
    const struct region *region = subject_region(subject, address);
    return region && region->file;
}

static bool read_name(struct subject *subject, uint64_t address, char name[LONGEST_NAME])
{
    tracee_read(subject->tracee, address, name, LONGEST_NAME);
    size_t length = 0;
    while (length < LONGEST_NAME && isgraph((unsigned char)name[length]))
        length++;
    return length > 0 && length < LONGEST_NAME && name[length] == '\0';
}

/* The word before a table of virtual functions leads to a type_info, which has the mangled name. */
static const char *name_class(struct quarry *quarry)
{
    struct subject *subject = quarry->subject;
    struct tracee *tracee = subject->tracee;
    uint64_t table = tracee_word(tracee, quarry->block.start);
    uint64_t type = tracee_word(tracee, table - MACHINE_WORD);
    uint64_t mangled = tracee_word(tracee, type + MACHINE_WORD);
    char name[LONGEST_NAME];
    if (!lies_in_file(subject, table) || tracee_word(tracee, table - 2 * MACHINE_WORD) != 0 ||
        !lies_in_file(subject, type) || !lies_in_file(subject, tracee_word(tracee, type)) ||
        !read_name(subject, mangled, name))
        return NULL;
    char *plain = cplus_demangle(name + (name[0] == '*'), DMGL_TYPES | DMGL_PARAMS | DMGL_ANSI);
    const char *kept = plain ? pool_string(subject->report->pool, plain) : NULL;
    free(plain);
    return kept;
}

static const struct module *module_of(const struct stack *stack, const char *function)
{
    for (size_t f = 0; f < stack->frame_count; f++)
        for (size_t p = 0; p < stack->frames[f]->place_count; p++)
            if (stack->frames[f]->places[p].symbol &&
                strcmp(stack->frames[f]->places[p].symbol, function) == 0)
                return stack->frames[f]->module;
    return NULL;
}

static uint64_t find_function(struct subject *subject, const struct module *module,
                              const char *name)
{
    for (size_t r = 0; r < subject->region_count; r++) {
        const struct region *region = &subject->regions[r];
        if (!region->file || region->file->module != module)
            continue;
        const struct debug_info *info = code_file_info(subject->files, region->file);
        for (size_t i = 0; info && i < info->symbols.count; i++)
            if (strcmp(info->symbols.items[i].value, name) == 0)
                return info->symbols.items[i].start + region->bias;
        break;
    }
    return 0;
}

/* An instance starts with its class, and a class with its type. Private data may come before. */
static const char *name_gobject(struct quarry *quarry, const struct stack *allocation,
                                struct task *task)
{
    struct subject *subject = quarry->subject;
    const struct module *gobject = module_of(allocation, "g_type_create_instance");
    uint64_t function = gobject ? find_function(subject, gobject, "g_type_name") : 0, result;
    uint64_t class = tracee_word(subject->tracee, quarry->handle), type;
    char name[LONGEST_NAME];
    return function && task && tracee_read(subject->tracee, class, &type, sizeof type) &&
                   tracee_call(subject->tracee, task, function, type, &result) &&
                   read_name(subject, result, name)
               ? pool_string(subject->report->pool, name)
               : NULL;
}

const char *name_type(struct quarry *quarry, const struct stack *allocation, struct task *task)
{
    const char *class = name_class(quarry);
    return class ? class : name_gobject(quarry, allocation, task);
}
