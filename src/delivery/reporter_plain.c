#include "delivery/reporter_alone.h"

#include "os/syscall.h"
#include "process/identity.h"

#include <limits.h>
#include <unistd.h>

enum { MAX_GROUPS_SHOWN = 100 };

static struct record_part find_part(const struct delivery *message, uint32_t type)
{
    for (size_t i = 0; i < message->part_count; i++)
        if (message->parts[i].type == type)
            return message->parts[i];
    return (struct record_part){ 0 };
}

/* NULL for RECORD_NONE. */
static const void *find_item(const struct delivery *message, uint32_t type, uint64_t index)
{
    struct record_part part = find_part(message, type);
    return index < part.count ? (const char *)part.items + index * part.item_size : NULL;
}

static const char *find_string(const struct delivery *message, uint32_t offset)
{
    const char *string = find_item(message, RECORD_STRINGS, offset);
    return string ? string : "";
}

/* Names may hold bytes that a terminal would obey. */
static void end_line(struct text_buffer *line)
{
    for (size_t i = 0; i < line->length; i++)
        if ((unsigned char)line->bytes[i] < ' ')
            line->bytes[i] = '?';
    line->bytes[line->length] = '\n';
    os_syscall(SYS_write, STDERR_FILENO, line->bytes, line->length + 1);
    *line = text_buffer_over(line->bytes, line->capacity);
}

static void print_stack(const struct delivery *message, uint32_t index, struct text_buffer *line)
{
    const struct record_stack *stack = find_item(message, RECORD_STACKS, index);
    for (uint32_t i = 0; stack && i < stack->frame_count; i++) {
        const struct record_frame *frame =
            find_item(message, RECORD_FRAMES, stack->first_frame + i);
        if (!frame)
            return;
        const struct record_module *module = find_item(message, RECORD_MODULES, frame->module);
        text_add(line, "    ", module ? find_string(message, module->path) : "", "+0x");
        text_add_number(line, frame->offset, 16);
        end_line(line);
    }
}

static void begin_line(struct text_buffer *line)
{
    text_add(line, "bilge: ", process_identity.program, " (pid ");
    text_add_number(line, process_identity.pid, 10);
    text_add(line, "): ");
}

static void add_amount(struct text_buffer *line, struct record_amount amount)
{
    text_add_number(line, amount.bytes, 10);
    text_add(line, " bytes in ");
    text_add_number(line, amount.blocks, 10);
    text_add(line, amount.blocks == 1 ? " block" : " blocks");
}

static void print_notes(const struct delivery *message, struct text_buffer *line)
{
    const struct record_note *note;
    for (size_t i = 0; (note = find_item(message, RECORD_NOTES, i)); i++) {
        const char *text = note->kind == RECORD_DOUBLE_FREE    ? "double free"
                           : note->kind == RECORD_INVALID_FREE ? "invalid free"
                                                               : find_string(message, note->text);
        if (!*text)
            continue;
        begin_line(line);
        text_add(line, note->kind == RECORD_NOT_CHECKED ? "not checked: " : "", text);
        end_line(line);
        print_stack(message, note->stack, line);
    }
}

bool reporter_print_plainly(const struct delivery *message)
{
    static const char *const kinds[] = {
        [RECORD_DIRECT] = " lost at",
        [RECORD_CYCLE] = " lost in cycles at",
        [RECORD_INDIRECT] = " lost indirectly at",
    };
    char bytes[PATH_MAX];
    struct text_buffer line = TEXT_BUFFER(bytes);
    print_notes(message, &line);

    struct record_amount lost = { 0 };
    const struct record_group *group;
    for (size_t i = 0, shown = 0; (group = find_item(message, RECORD_GROUPS, i)); i++) {
        if (group->kind > RECORD_INDIRECT)
            continue;
        lost.blocks += group->amount.blocks;
        lost.bytes += group->amount.bytes;
        if (shown++ >= MAX_GROUPS_SHOWN)
            continue;
        add_amount(&line, group->amount);
        text_add(&line, kinds[group->kind]);
        end_line(&line);
        print_stack(message, group->stack, &line);
    }
    begin_line(&line);
    add_amount(&line, lost);
    text_add(&line, " lost. The `bilge` command could not make the report, so this one has no "
                    "symbols, suppressions or files.");
    end_line(&line);
    return lost.blocks > 0;
}
