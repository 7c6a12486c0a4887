#include "report/load/read.h"

#include "report/model/model.h"

#include <string.h>

enum {
    MAX_ITEMS = 1 << 24,
    MAX_FRAMES = 1 << 26,
    MAX_PATH = 256,
    MAX_STRING = 1 << 20,
};

/* Sums of many records stay far from overflow. */
static const uint64_t max_amount = (uint64_t)1 << 53;

static const char cut_short[] = "the record is cut short";
static const char live_heap_damaged[] = "the record's live heap is damaged";

size_t record_part_index(uint32_t type)
{
    if (type < RECORD_SECTION_TYPES)
        return type;
    if (type >= SAVED_REPORT && type < SAVED_END)
        return RECORD_SECTION_TYPES + type - SAVED_REPORT;
    return RECORD_PARTS;
}

size_t record_count(const struct record *record, uint32_t type)
{
    return record->parts[record_part_index(type)].count;
}

const char *record_bytes(const struct record *record, uint32_t type)
{
    return record_count(record, type) ? record->parts[record_part_index(type)].items : "";
}

const char *record_string(const struct record *record, uint32_t offset)
{
    return record_bytes(record, RECORD_STRINGS) + offset;
}

void *record_item(const struct record *record, uint32_t type, size_t index, void *item, size_t size)
{
    const struct record_part *part = &record->parts[record_part_index(type)];
    memset(item, 0, size);
    if (index < part->count)
        memcpy(item, (const char *)part->items + index * part->item_size,
               size < part->item_size ? size : part->item_size);
    return item;
}

static bool is_string(const struct record *record, uint32_t offset)
{
    return offset == 0 || offset < record_count(record, RECORD_STRINGS);
}

static bool is_index_or_none(const struct record *record, uint32_t type, uint32_t index)
{
    return index == RECORD_NONE || index < record_count(record, type);
}

static bool is_run(const struct record *record, uint32_t type, uint32_t first, uint32_t count)
{
    return count == 0 || (uint64_t)first + count <= record_count(record, type);
}

static bool is_amount(struct record_amount amount)
{
    return amount.blocks <= max_amount && amount.bytes <= max_amount;
}

static bool is_judgement(const struct record *record, struct saved_judgement judgement,
                         uint32_t baseline)
{
    return judgement.standing <= STANDING_SUPPRESSED && is_string(record, judgement.reason) &&
           is_string(record, judgement.rule) && baseline <= BASELINE_GROWN;
}

static bool is_collector(struct record_collector collector)
{
    return is_amount(collector.reclaimed) && is_amount(collector.spilled) &&
           is_amount(collector.let_go) &&
           collector.spilled.bytes + collector.let_go.bytes <= collector.reclaimed.bytes &&
           is_amount((struct record_amount){ collector.cold_bytes, collector.disk_bytes });
}

static bool valid_process(const struct record *record, size_t i)
{
    struct record_process process = RECORD_ITEM(record, RECORD_PROCESS, record_process, i);
    struct saved_process saved = RECORD_ITEM(record, SAVED_PROCESS, saved_process, i);
    return process.ending < RECORD_ENDINGS && process.mode <= RECORD_RECLAIMING &&
           is_amount(RECORD_ITEM(record, RECORD_TOTALS, record_totals, i).reachable) &&
           is_collector(RECORD_ITEM(record, RECORD_COLLECTOR, record_collector, i)) &&
           is_string(record, saved.unchecked) && saved.absence <= ABSENCE_TURNED_OFF &&
           is_judgement(record, saved.judgement, saved.baseline);
}

static bool valid_module(const struct record *record, size_t i)
{
    struct record_module module = RECORD_ITEM(record, RECORD_MODULES, record_module, i);
    struct saved_module saved = RECORD_ITEM(record, SAVED_MODULES, saved_module, i);
    return is_string(record, module.path) && module.build_id_size <= RECORD_MAX_BUILD_ID &&
           saved.symbols <= SYMBOLS_GONE &&
           is_run(record, SAVED_FUNCTIONS, saved.first_function, saved.function_count);
}

static bool valid_frame(const struct record *record, size_t i)
{
    struct record_frame frame = RECORD_ITEM(record, RECORD_FRAMES, record_frame, i);
    struct saved_frame saved = RECORD_ITEM(record, SAVED_FRAMES, saved_frame, i);
    return is_index_or_none(record, RECORD_MODULES, frame.module) &&
           saved.place_count <= SAVED_MAX_PLACES && saved.has_callee <= 1 &&
           is_run(record, SAVED_PLACES, saved.first_place, saved.place_count + saved.has_callee);
}

static bool valid_stack(const struct record *record, size_t i)
{
    struct record_stack stack = RECORD_ITEM(record, RECORD_STACKS, record_stack, i);
    return stack.allocator < RECORD_ALLOCATORS && stack.frame_count <= RECORD_MAX_FRAMES &&
           is_run(record, RECORD_FRAMES, stack.first_frame, stack.frame_count);
}

static bool valid_exit(const struct record *record, size_t i)
{
    return RECORD_ITEM(record, RECORD_EXIT, record_exit, i).stack <
           record_count(record, RECORD_STACKS);
}

static bool valid_owner(const struct record *record, const struct record_group *group, size_t i)
{
    if (group->owner == RECORD_NONE)
        return true;
    struct record_group owner = RECORD_ITEM(record, RECORD_GROUPS, record_group, group->owner);
    if (group->kind == RECORD_MAPPING)
        return group->owner < record_count(record, RECORD_GROUPS) && owner.kind <= RECORD_INDIRECT;
    return group->owner < i && (group->kind <= RECORD_INDIRECT) == (owner.kind <= RECORD_INDIRECT);
}

static bool valid_group(const struct record *record, size_t i)
{
    struct record_group group = RECORD_ITEM(record, RECORD_GROUPS, record_group, i);
    struct saved_group saved = RECORD_ITEM(record, SAVED_GROUPS, saved_group, i);
    return group.kind < RECORD_KINDS && valid_owner(record, &group, i) &&
           is_index_or_none(record, RECORD_STACKS, group.stack) &&
           (group.kind != RECORD_CYCLE || group.cycle < record_count(record, RECORD_CYCLES)) &&
           is_amount(group.amount) && is_amount(group.reclaimed) &&
           is_run(record, RECORD_CONTENTS, group.contents_start, group.contents_size) &&
           is_string(record, saved.suppressed_by) &&
           is_judgement(record, saved.judgement, saved.baseline);
}

static bool valid_story(const struct record *record, size_t i)
{
    struct saved_story story = RECORD_ITEM(record, SAVED_STORIES, saved_story, i);
    uint64_t count = (uint64_t)1 + story.earlier_count + story.unreleased_count;
    bool follows = story.first_event == 0;
    if (i > 0) {
        struct saved_story before = RECORD_ITEM(record, SAVED_STORIES, saved_story, i - 1);
        follows =
            story.first_event > before.first_event + before.earlier_count + before.unreleased_count;
    }
    return follows && story.group < record_count(record, RECORD_GROUPS) &&
           is_string(record, story.doubt) && is_string(record, story.type) &&
           is_string(record, story.counter) && is_string(record, story.counter_doubt) &&
           story.first_event + count <= record_count(record, SAVED_EVENTS);
}

static bool valid_event(const struct record *record, size_t i)
{
    struct saved_event event = RECORD_ITEM(record, SAVED_EVENTS, saved_event, i);
    return event.kind < EVENT_KINDS && is_string(record, event.holder) &&
           is_index_or_none(record, RECORD_STACKS, event.stack);
}

static bool valid_cycle(const struct record *record, size_t i)
{
    struct record_cycle cycle = RECORD_ITEM(record, RECORD_CYCLES, record_cycle, i);
    struct record_group group = RECORD_ITEM(record, RECORD_GROUPS, record_group, cycle.group);
    return group.kind == RECORD_CYCLE && group.cycle == i && cycle.shape < RECORD_SHAPES &&
           cycle.count <= max_amount && cycle.edge_count <= RECORD_MAX_LOOP_EDGES &&
           cycle.edge_count <= cycle.loop_length &&
           is_run(record, RECORD_EDGES, cycle.first_edge, cycle.edge_count);
}

static bool valid_edge(const struct record *record, size_t i)
{
    struct record_edge edge = RECORD_ITEM(record, RECORD_EDGES, record_edge, i);
    return is_index_or_none(record, RECORD_STACKS, edge.stack) &&
           is_string(record, RECORD_ITEM(record, SAVED_EDGES, saved_edge, i).field);
}

static bool is_path(const struct record *record, struct record_path path)
{
    return path.count <= MAX_PATH && is_run(record, RECORD_LINKS, path.first, path.count);
}

static bool valid_note(const struct record *record, size_t i)
{
    struct record_note note = RECORD_ITEM(record, RECORD_NOTES, record_note, i);
    struct saved_note saved = RECORD_ITEM(record, SAVED_NOTES, saved_note, i);
    return note.kind < RECORD_NOTE_KINDS && is_string(record, note.text) &&
           is_index_or_none(record, RECORD_STACKS, note.stack) &&
           is_index_or_none(record, RECORD_STACKS, note.other_stack) &&
           is_path(record, note.path) && is_judgement(record, saved.judgement, saved.baseline);
}

static bool valid_descriptor(const struct record *record, size_t i)
{
    struct record_descriptor open = RECORD_ITEM(record, RECORD_DESCRIPTORS, record_descriptor, i);
    return is_index_or_none(record, RECORD_STACKS, open.stack) && is_string(record, open.target) &&
           open.memory_bytes <= max_amount;
}

static bool valid_place(const struct record *record, size_t i)
{
    struct saved_place place = RECORD_ITEM(record, SAVED_PLACES, saved_place, i);
    return is_string(record, place.function) && is_string(record, place.symbol) &&
           is_string(record, place.file) && is_string(record, place.source) &&
           place.signature <= SIGNATURE_CLOSED && place.result <= RESULT_KEPT;
}

static bool valid_live_profile(const struct record *record, size_t i)
{
    struct record_why why = RECORD_ITEM(record, RECORD_LIVE_PROFILE, record_live_profile, i).why;
    size_t samples = record_count(record, RECORD_SAMPLES);
    return why.answer < RECORD_ANSWERS && is_path(record, why.path) &&
           (why.answer <= RECORD_IS_NO_BLOCK || why.path.count > 0) &&
           is_path(record, why.referrers) && samples > 0 && samples <= RECORD_MAX_SAMPLES &&
           record_count(record, RECORD_SITE_HISTORY) ==
               samples * record_count(record, RECORD_LIVE_SITES);
}

static bool valid_site(const struct record *record, size_t i)
{
    struct record_live_site site = RECORD_ITEM(record, RECORD_LIVE_SITES, record_live_site, i);
    return site.stack < record_count(record, RECORD_STACKS) && is_path(record, site.path) &&
           is_amount(site.amount) && is_amount(site.retained) && site.pinned_bytes <= max_amount &&
           (site.resource == 0 || record_kind_is_resource(site.resource));
}

static bool valid_live(const struct record *record, size_t i)
{
    struct record_live live = RECORD_ITEM(record, RECORD_LIVE, record_live, i);
    return live.stack < record_count(record, RECORD_STACKS) &&
           live.site < record_count(record, RECORD_LIVE_SITES) && is_amount(live.amount);
}

static bool valid_link(const struct record *record, size_t i)
{
    struct record_link link = RECORD_ITEM(record, RECORD_LINKS, record_link, i);
    return link.holder < RECORD_HOLDERS && is_string(record, link.name) &&
           is_string(record, link.file) &&
           (link.holder > RECORD_IN_LOST_BLOCK || link.id < record_count(record, RECORD_STACKS)) &&
           (link.holder != RECORD_IN_GLOBAL || link.id < record_count(record, RECORD_MODULES));
}

static bool valid_live_cycle(const struct record *record, size_t i)
{
    struct record_live_cycle cycle = RECORD_ITEM(record, RECORD_LIVE_CYCLES, record_live_cycle, i);
    return cycle.shape < RECORD_SHAPES && is_path(record, cycle.loop) &&
           cycle.loop.count <= cycle.loop_length;
}

static bool valid_strings(const struct record *record)
{
    const char *at = record_bytes(record, RECORD_STRINGS);
    const char *end = at + record_count(record, RECORD_STRINGS);
    if (*at)
        return false;
    while (at < end) {
        const char *nul = memchr(at, '\0', (size_t)(end - at));
        if (!nul || nul - at > MAX_STRING)
            return false;
        at = nul + 1;
    }
    return true;
}

static bool valid_sum(const struct record *record)
{
    struct record_amount sum = { 0 };
    for (size_t i = 0; i < record_count(record, RECORD_GROUPS) && is_amount(sum); i++) {
        struct record_group group = RECORD_ITEM(record, RECORD_GROUPS, record_group, i);
        sum.blocks += group.amount.blocks;
        sum.bytes += group.amount.bytes;
    }
    return is_amount(sum);
}

static const char *check_items(const struct record *record)
{
    static const struct {
        uint32_t type;
        bool (*valid)(const struct record *record, size_t index);
        const char *problem;
    } checks[] = {
        { RECORD_PROCESS, valid_process, "the record's process is damaged" },
        { RECORD_MODULES, valid_module, "the record's modules are damaged" },
        { RECORD_FRAMES, valid_frame, "the record's frames are damaged" },
        { RECORD_STACKS, valid_stack, "the record's stacks are damaged" },
        { RECORD_EXIT, valid_exit, "the record's stacks are damaged" },
        { RECORD_GROUPS, valid_group, "the record's blocks are damaged" },
        { RECORD_CYCLES, valid_cycle, "the record's cycles are damaged" },
        { RECORD_EDGES, valid_edge, "the record's loops are damaged" },
        { RECORD_NOTES, valid_note, "the record's notes are damaged" },
        { RECORD_DESCRIPTORS, valid_descriptor, "the record's descriptors are damaged" },
        { RECORD_LIVE_PROFILE, valid_live_profile, live_heap_damaged },
        { RECORD_LIVE_SITES, valid_site, live_heap_damaged },
        { RECORD_LIVE, valid_live, live_heap_damaged },
        { RECORD_LINKS, valid_link, live_heap_damaged },
        { RECORD_LIVE_CYCLES, valid_live_cycle, live_heap_damaged },
        { SAVED_STORIES, valid_story, "the record's traces are damaged" },
        { SAVED_EVENTS, valid_event, "the record's traces are damaged" },
        { SAVED_PLACES, valid_place, "the record's symbols are damaged" },
    };
    if (record_count(record, RECORD_PROCESS) + record_count(record, SAVED_REPORT) != 1)
        return "the record does not describe one process";
    if (!valid_strings(record))
        return "the record's strings are damaged";
    for (size_t c = 0; c < sizeof checks / sizeof *checks; c++)
        for (size_t i = 0; i < record_count(record, checks[c].type); i++)
            if (!checks[c].valid(record, i))
                return checks[c].problem;
    return valid_sum(record) ? NULL : "the record's sizes are impossible";
}

static const char *keep_section(struct record *record, struct record_section section,
                                const char *items)
{
    size_t index = record_part_index(section.type);
    if (index == RECORD_PARTS)
        return NULL;
    bool of_char = section.type == RECORD_STRINGS || section.type == RECORD_COMMAND ||
                   section.type == RECORD_RULES || section.type == RECORD_CONTENTS;
    if (record->parts[index].items || (of_char ? section.item_size != 1 : section.item_size % 4))
        return "the record's sections are damaged";
    if (!of_char && section.count > (section.type == RECORD_FRAMES ? MAX_FRAMES : MAX_ITEMS))
        return "the record is over the limit of 2^24 items, or 2^26 frames, in a section";
    record->parts[index] =
        (struct record_part){ section.type, section.item_size, section.count, items };
    return NULL;
}

static const char *read_sections(struct record *record, const char *bytes, size_t size)
{
    for (;;) {
        struct record_section section;
        if (size - record->size < sizeof section)
            return cut_short;
        memcpy(&section, bytes + record->size, sizeof section);
        record->size += sizeof section;
        if (section.type == RECORD_END)
            return NULL;
        if (section.item_size == 0)
            return "the record's sections are damaged";
        size_t room = (size - record->size) / 8 * 8;
        if (section.count > room / section.item_size)
            return cut_short;
        const char *problem = keep_section(record, section, bytes + record->size);
        if (problem)
            return problem;
        record->size += (section.count * section.item_size + 7) / 8 * 8;
    }
}

/* Version 1 has none. */
static const char *check_sum(const struct record *record, const char *bytes)
{
    uint64_t stated;
    size_t size = record->size - sizeof stated;
    memcpy(&stated, bytes + size, sizeof stated);
    return record->version == 1 || stated == record_checksum(0, bytes, size)
               ? NULL
               : "the record is damaged: its checksum is wrong";
}

const char *record_read(struct record *record, const void *bytes, size_t size)
{
    struct record_header header;
    *record = (struct record){ .size = sizeof header };
    if (size == 0)
        return "the record is empty";
    if (memcmp(bytes, RECORD_MAGIC, size < sizeof header.magic ? size : sizeof header.magic) != 0)
        return "this is not a bilge record";
    if (size < sizeof header)
        return cut_short;
    if (size > RECORD_MAX_SIZE)
        return "the record is over the limit of 2 GiB";
    memcpy(&header, bytes, sizeof header);
    if (header.version > RECORD_VERSION)
        return "the record is from a newer version of bilge";
    if (header.version == 0 || header.purpose < RECORD_FINAL || header.purpose > RECORD_QUERY)
        return "the record's header is damaged";
    record->version = header.version;
    record->purpose = header.purpose;
    return read_sections(record, bytes, size) ?: check_sum(record, bytes) ?: check_items(record);
}
