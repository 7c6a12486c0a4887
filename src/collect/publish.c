#include "collect/publish.h"

#include "backtrace/modules.h"
#include "collect/callers.h"
#include "collect/journal.h"
#include "collect/samples.h"
#include "heap/usage.h"

#include <limits.h>

struct draft {
    struct arena *arena;
    struct parts VECTOR_OF(struct record_part) parts;
    struct bytes strings;
    struct record_frames VECTOR_OF(struct record_frame) frames;
    struct record_stacks VECTOR_OF(struct record_stack) stacks;
    struct record_notes VECTOR_OF(struct record_note) notes;
    struct record_links links;
    struct map index_of_stack;
};

#define ADD_VECTOR(draft, type, vector)                                                            \
    vector_push(&(draft)->parts, RECORD_PART(type, (vector)->items, (vector)->count))

static void draft_init(struct draft *draft, struct arena *arena)
{
    *draft = (struct draft){ .arena = arena,
                             .parts.arena = arena,
                             .strings.arena = arena,
                             .frames.arena = arena,
                             .stacks.arena = arena,
                             .notes.arena = arena,
                             .links.arena = arena,
                             .index_of_stack.arena = arena };
    vector_push(&draft->strings, '\0');
}

static uint32_t add_string(struct draft *draft, const char *text)
{
    if (!text)
        return 0;
    uint32_t offset = (uint32_t)draft->strings.count;
    vector_append(&draft->strings, text, strlen(text) + 1);
    return offset;
}

static uint32_t add_stack(struct draft *draft, stack_id id)
{
    if (id == JOURNAL_NO_STACK)
        return RECORD_NONE;
    uint64_t position = map_get(&draft->index_of_stack, id);
    if (!position) {
        struct stack_trace trace;
        bool is_too_deep = callers_get(id, &trace);
        vector_push(&draft->stacks, (struct record_stack){
                                        (uint32_t)draft->frames.count, trace.count,
                                        .allocator = trace.allocator, .is_too_deep = is_too_deep });
        vector_append(&draft->frames, trace.frames, trace.count);
        map_set(&draft->index_of_stack, id, position = draft->stacks.count);
    }
    return (uint32_t)position - 1;
}

static void add_modules(struct draft *draft)
{
    uint32_t count = modules_count();
    struct record_module *modules = ARENA_ARRAY(draft->arena, struct record_module, count);
    for (uint32_t i = 0; i < count; i++) {
        const struct module *module = modules_get(i);
        modules[i] = (struct record_module){ .load_bias = module->load_bias,
                                             .path = add_string(draft, module->path),
                                             .build_id_size = module->build_id_size,
                                             .is_unloaded = module->is_unloaded };
        memcpy(modules[i].build_id, module->build_id, sizeof module->build_id);
    }
    vector_push(&draft->parts, RECORD_PART(RECORD_MODULES, modules, count));
}

static bool deliver(struct draft *draft, struct delivery delivery,
                    const struct recipient *recipient)
{
    add_modules(draft);
    ADD_VECTOR(draft, RECORD_STRINGS, &draft->strings);
    ADD_VECTOR(draft, RECORD_FRAMES, &draft->frames);
    ADD_VECTOR(draft, RECORD_STACKS, &draft->stacks);
    ADD_VECTOR(draft, RECORD_NOTES, &draft->notes);
    ADD_VECTOR(draft, RECORD_LINKS, &draft->links);
    delivery.parts = draft->parts.items;
    delivery.part_count = draft->parts.count;
    return recipient->deliver(&delivery);
}

static void add_note(struct draft *draft, enum record_note_kind kind, const char *text,
                     stack_id stack, stack_id other_stack, uint64_t count)
{
    if (count == 0)
        return;
    struct record_note note = { .kind = kind, .text = add_string(draft, text), .count = count };
    note.stack = add_stack(draft, stack);
    note.other_stack = add_stack(draft, other_stack);
    vector_push(&draft->notes, note);
}

static void add_notes(struct draft *draft, const struct loss_sites *sites)
{
    for (const struct note *note = journal.notes; note < journal.notes + JOURNAL_NOTES; note++)
        add_note(draft, note->kind, note->text, note->stack, note->other_stack, note->count);
    add_note(draft, RECORD_NOT_CHECKED,
             "it had more faults than bilge can list; mend those that are shown", JOURNAL_NO_STACK,
             JOURNAL_NO_STACK, journal.note_count > JOURNAL_NOTES);
    vector_each(site, &sites->list) {
        add_note(draft, RECORD_WOULD_BREAK, NULL, site->stack, JOURNAL_NO_STACK,
                 site->late_misuses);
        add_note(draft, RECORD_HIDDEN_POINTERS, NULL, site->stack, JOURNAL_NO_STACK,
                 site->misuses - site->late_misuses);
        add_note(draft, RECORD_NOT_COVERED, NULL, site->stack, JOURNAL_NO_STACK,
                 collector_settings.uncovered && site->keeps_losing);
    }
}

/* Returns whether there is anything to report. */
static bool add_explanation(struct draft *draft, const struct explanation *explanation)
{
    struct record_groups groups;
    struct record_edges edges;
    bool leaks = false;
    vector_copy(&groups, &explanation->groups, draft->arena);
    vector_copy(&edges, &explanation->edges, draft->arena);
    vector_each(group, &groups) {
        group->stack = add_stack(draft, group->stack);
        leaks |= group->kind != RECORD_POSSIBLE && group->kind != RECORD_REACHABLE &&
                 group->kind != RECORD_DESCRIPTOR;
    }
    vector_each(edge, &edges)
        edge->stack = add_stack(draft, edge->stack);
    ADD_VECTOR(draft, RECORD_GROUPS, &groups);
    ADD_VECTOR(draft, RECORD_EDGES, &edges);
    ADD_VECTOR(draft, RECORD_CYCLES, &explanation->cycles);
    ADD_VECTOR(draft, RECORD_CONTENTS, &explanation->contents);
    return leaks;
}

static void add_descriptors(struct draft *draft, const struct open_descriptors *open)
{
    struct record_descriptors list;
    vector_copy(&list, &open->list, draft->arena);
    vector_each(descriptor, &list) {
        bool has_stack = !descriptor->is_inherited && descriptor->stack != STACK_UNKNOWN;
        descriptor->stack = has_stack ? add_stack(draft, descriptor->stack) : RECORD_NONE;
        descriptor->target = add_string(draft, descriptor->target == RECORD_NONE
                                                   ? NULL
                                                   : open->targets.items + descriptor->target);
    }
    ADD_VECTOR(draft, RECORD_DESCRIPTORS, &list);
}

static bool has_users_frame(const struct draft *draft)
{
    vector_each(frame, &draft->frames)
        if (frame->module != RECORD_NONE && modules_get(frame->module)->is_users)
            return true;
    return false;
}

static uint64_t lost_bytes_left(const struct explanation *explanation)
{
    uint64_t bytes = 0;
    vector_each(group, &explanation->groups)
        if (!record_kind_is_resource(group->kind))
            bytes += group->amount.bytes - group->reclaimed.bytes;
    return bytes;
}

static void add_links(struct draft *draft, const struct record_links *links)
{
    vector_each(link, links) {
        vector_push(&draft->links, *link);
        if (link->holder <= RECORD_IN_LOST_BLOCK)
            vector_last(&draft->links).id = add_stack(draft, link->id);
    }
}

/* After the profile, whose paths count from the first link. */
static void add_zombies(struct draft *draft, const struct zombies *zombies)
{
    vector_each(note, &zombies->notes) {
        add_note(draft, RECORD_ZOMBIE, NULL, note->stack, note->other_stack, note->count);
        vector_last(&draft->notes).path =
            (struct record_path){ (uint32_t)draft->links.count + note->path.first,
                                  note->path.count };
    }
    add_links(draft, &zombies->links);
}

static void add_profile(struct draft *draft, const struct findings *findings)
{
    const struct live_profile *profile = findings->profile;
    uint64_t lost_bytes = lost_bytes_left(&findings->explanation);
    const struct memory_samples *samples =
        samples_take(profile, lost_bytes, findings->pause_ns, draft->arena);
    journal_add_moment(findings->reachable.bytes, lost_bytes, findings->pause_ns);

    struct record_sites sites;
    struct record_lives live = { .arena = draft->arena };
    vector_copy(&sites, &profile->sites, draft->arena);
    vector_each(site, &sites)
        site->stack = add_stack(draft, site->stack);
    add_links(draft, &profile->links);
    vector_each(blocks, &profile->live) {
        if (blocks->amount.blocks == 0)
            continue;
        vector_push(&live, *blocks);
        vector_last(&live).stack = add_stack(draft, blocks->stack);
    }
    vector_push(&draft->parts, RECORD_PART(RECORD_LIVE_PROFILE, &profile->about, 1));
    vector_push(&draft->parts, RECORD_PART(RECORD_SAMPLES, samples->list, samples->count));
    vector_push(&draft->parts,
                RECORD_PART(RECORD_SITE_HISTORY, samples->history, samples->count * sites.count));
    ADD_VECTOR(draft, RECORD_LIVE_SITES, &sites);
    ADD_VECTOR(draft, RECORD_LIVE, &live);
    ADD_VECTOR(draft, RECORD_LIVE_CYCLES, &profile->cycles);
}

void publish_findings(struct arena *arena, const struct recipient *recipient,
                      struct delivery delivery, const struct findings *findings)
{
    struct draft draft;
    draft_init(&draft, arena);
    struct record_totals totals = { findings->reachable, usage_allocated(), usage_peak() };
    struct record_exit exit;
    bool leaks = false;
    if (!findings->failure) {
        vector_push(&draft.parts, RECORD_PART(RECORD_TOTALS, &totals, 1));
        leaks = add_explanation(&draft, &findings->explanation);
        size_t lost_stacks = draft.stacks.count;
        delivery.names_users_code = has_users_frame(&draft);
        if (findings->profile)
            add_profile(&draft, findings);
        callers_compare(arena, draft.stacks.items, draft.stacks.count, lost_stacks,
                        draft.frames.items);
        if (findings->exit_stack != STACK_UNKNOWN && lost_stacks > 0) {
            exit.stack = add_stack(&draft, findings->exit_stack);
            vector_push(&draft.parts, RECORD_PART(RECORD_EXIT, &exit, 1));
        }
        add_zombies(&draft, &findings->zombies);
        add_descriptors(&draft, &findings->descriptors);
        add_note(&draft, RECORD_NOT_CHECKED, findings->blind_spot, JOURNAL_NO_STACK,
                 JOURNAL_NO_STACK, findings->blind_spot != NULL);
    } else if (delivery.purpose == RECORD_INTERIM) {
        add_note(&draft, RECORD_NOT_CHECKED, findings->failure, JOURNAL_NO_STACK, JOURNAL_NO_STACK,
                 1);
    }
    vector_push(&draft.parts, RECORD_PART(RECORD_COLLECTOR, &journal.totals, 1));
    vector_push(&draft.parts, RECORD_PART(RECORD_TIMELINE, journal.moments, journal.moment_count));
    add_notes(&draft, &findings->probation.sites);
    delivery.clean = !leaks && draft.notes.count == 0 && !findings->profile;
    if (!delivery.clean || !findings->is_silent_if_clean)
        deliver(&draft, delivery, recipient);
}

void publish_bare_failure(const struct recipient *recipient, struct delivery delivery)
{
    static const char cause[] =
        "\0bilge could get no memory or no thread for its check; raise the program's limits";
    static char strings[sizeof cause + 2 * PATH_MAX];
    const struct module *program = modules_count() ? modules_get(0) : NULL;
    const char *path = program ? program->path : "";
    char *end = mempcpy(mempcpy(strings, cause, sizeof cause), path, strlen(path) + 1);
    struct record_module module = { .path = sizeof cause };
    struct record_note note = { RECORD_NOT_CHECKED, 1, RECORD_NONE, RECORD_NONE, .count = 1 };
    const struct record_part parts[] = {
        RECORD_PART(RECORD_STRINGS, strings, (size_t)(end - strings)),
        RECORD_PART(RECORD_MODULES, &module, program != NULL), RECORD_PART(RECORD_NOTES, &note, 1)
    };
    delivery.parts = parts;
    delivery.part_count = sizeof parts / sizeof *parts;
    recipient->deliver(&delivery);
}

void publish_rules_question(struct arena *arena, const struct indexes *stacks, struct map *answers)
{
    struct draft draft;
    struct record_groups groups = { .arena = arena };
    draft_init(&draft, arena);
    vector_each(stack, stacks)
        vector_push(&groups,
                    (struct record_group){ RECORD_NONE, add_stack(&draft, *stack), RECORD_DIRECT,
                                           RECORD_NONE, .amount = { 1, 1 } });
    struct record_totals totals = { 0 };
    vector_push(&draft.parts, RECORD_PART(RECORD_TOTALS, &totals, 1));
    ADD_VECTOR(&draft, RECORD_GROUPS, &groups);
    uint8_t *reply = arena_allocate(arena, stacks->count);
    if (!deliver(&draft,
                 (struct delivery){ RECORD_QUERY, .reply = reply, .reply_size = stacks->count },
                 collector_settings.recipient))
        return;
    for (size_t i = 0; i < stacks->count; i++)
        map_set(answers, stacks->items[i], reply[i] ? RULE_SUPPRESSES : RULE_ALLOWS);
}
