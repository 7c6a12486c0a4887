#include "malloc/labels.h"

#include "backtrace/modules.h"
#include "base/map.h"
#include "heap/ordinals.h"
#include "malloc/mapping_labels.h"
#include "options/options.h"
#include "os/clock.h"
#include "protocol/channel.h"

enum { WANTED_ALIGNMENT = 1 << 20 };

#define TRACER_PATIENCE_NS (600 * OS_SECOND)

size_t quick_size_limit = LARGEST_SMALL_REQUEST + 1;

void labels_start(void)
{
    ordinals.stacks = os_map_private(TRACE_MAX_STACKS * sizeof *ordinals.stacks +
                                     TRACE_MAX_MAPPINGS * sizeof(struct trace_mapping));
    quick_size_limit = 0;
}

static uint32_t first_wanted(uint32_t hash)
{
    const char *digits = process_options.trace_at;
    uint32_t first = 0;
    block_label label = 0;
    for (size_t i = 0; digits && digits[i]; i++) {
        label = label << 4 | (block_label)(digits[i] - (digits[i] > '9' ? 'a' - 10 : '0'));
        if ((i + 1) % TRACE_LABEL_DIGITS == 0 && label_stack(label) == hash &&
            (!first || label_ordinal(label) < first))
            first = label_ordinal(label);
    }
    return first;
}

/* Modules are numbered as they are met, which may differ from run to run. */
static void describe(struct trace_stack *entry, stack_id stack)
{
    struct stack_trace trace;
    depot_get(stack, &trace);
    uint64_t hash = trace.allocator;
    for (uint32_t i = 0; i < trace.count && trace.frames[i].module != RECORD_NONE; i++) {
        const struct module *module = modules_get(trace.frames[i].module);
        hash = hash_add(hash_add(hash, module->end - module->start), trace.frames[i].offset);
        if (i < TRACE_STACK_CALLS)
            entry->calls[i] = module->load_bias + trace.frames[i].offset;
    }
    entry->wanted = first_wanted((uint32_t)hash | 1);
    entry->hash = (uint32_t)hash | 1;
}

struct labelling labels_next(uint64_t origin, const struct call_frame *frame)
{
    if (!ordinals.stacks || tag_stack(origin) >= TRACE_MAX_STACKS)
        return (struct labelling){ 0 };
    struct trace_stack *entry = &ordinals.stacks[tag_stack(origin)];
    if (!entry->hash)
        describe(entry, tag_stack(origin));
    uint32_t ordinal = ++entry->count, wanted = entry->wanted;
    bool is_wanted = wanted && ordinal >= wanted && atomic_exchange(&entry->wanted, 0);
    return (struct labelling){ label_of(entry->hash, ordinal), is_wanted ? frame : NULL };
}

/* It keeps the usable size that it would have had, since some programs ask for that. */
struct block labels_allocate_wanted(const struct heap_request *request, uint64_t origin)
{
    static _Atomic uintptr_t highest; /* in units of the alignment, so that it holds nothing */
    struct heap_request apart = *request;
    apart.size = heap_size_for(request) - TAG_SIZE;
    apart.alignment = request->alignment > WANTED_ALIGNMENT ? request->alignment : WANTED_ALIGNMENT;
    struct block block;
    while ((block = heap_allocate(&apart, origin)).start &&
           block.start / WANTED_ALIGNMENT <= highest)
        block_write_tag(block, tag_seal(tag_state_bits(BLOCK_FREED)));
    if (block.start)
        highest = block.start / WANTED_ALIGNMENT;
    return block;
}

static uint32_t tell_tracer(const struct trace_notice *notice)
{
    struct channel_header header = { .event = CHANNEL_TRACE, .record_size = sizeof *notice };
    const char *token = process_options.tracer_token;
    uint32_t next = 0;
    if (!process_options.tracer || !token)
        return 0;
    memcpy(header.token, token, strnlen(token, sizeof header.token));
    int connection =
        channel_connect(process_options.tracer, process_options.launcher_uid, TRACER_PATIENCE_NS);
    if (connection < 0)
        return 0;
    if (channel_write(connection, &header, sizeof header, TRACER_PATIENCE_NS) &&
        channel_write(connection, notice, sizeof *notice, TRACER_PATIENCE_NS))
        channel_read(connection, &next, sizeof next, TRACER_PATIENCE_NS);
    os_syscall(SYS_close, connection);
    return next;
}

void labels_attach(struct block block, struct labelling labelling)
{
    uint32_t *ordinal = labelling.label ? side_table_make(&ordinals.of_block, block.start) : NULL;
    if (ordinal)
        *ordinal = label_ordinal(labelling.label);
    if (labelling.wanted_at)
        labels_announce(block.start, tag_stack(block_read_tag(block)), labelling);
}

void labels_announce(uintptr_t start, stack_id stack, struct labelling labelling)
{
    struct trace_notice notice = {
        .label = labelling.label,
        .block = ~start,
        .frame = (uintptr_t)labelling.wanted_at,
        .heap_start = heap_space.start,
        .stacks = (uintptr_t)ordinals.stacks,
        .ordinals = (uintptr_t)&ordinals.of_block,
        .mappings = mapping_labels_table(),
    };
    ordinals.stacks[stack].wanted = tell_tracer(&notice);
}
