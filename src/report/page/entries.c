/* Findings and notes, in the one form that the page lists. */
#include "report/page/parts.h"

#include "report/findings/story_words.h"
#include "report/findings/words.h"
#include "report/formats/values.h"
#include "report/live/phrases.h"
#include "report/page/call_paths.h"

#include <string.h>

struct writer {
    const struct digest *digest;
    struct pool *pool;
    struct table *slots_of_processes; /* where each is in `report.processes` */
};

/* A fixed finding's call lists have another digest's labels, so all are looked up by stack. */
static json_t *site_value(const struct digest *digest, const struct stack *stack)
{
    return stack ? number_value(call_list_of(digest->labeller, stack)->site->id) : NULL;
}

json_t *page_stack(const struct digest *digest, const char *caption, const struct stack *stack)
{
    if (!stack)
        return NULL;
    const struct call_list *calls = call_list_of(digest->labeller, stack);
    json_t *labels = json_array();
    for (size_t i = 0; i < calls->label_count; i++)
        json_array_append_new(labels, number_value(calls->labels[i]->id));
    return json_pack("{ss so so ss*}", "caption", caption, "labels", labels, "site",
                     number_value(calls->site_index), "cut",
                     stack_is_cut(stack) ? "its outer frames are not known" : NULL);
}

json_t *page_path(const struct digest *digest, const struct path *path, bool has_target)
{
    json_t *links = json_array();
    for (size_t i = 0; i < path->count; i++)
        json_array_append_new(links, json_string(phrase_link(digest, &path->links[i],
                                                             has_target && i + 1 == path->count)));
    return links;
}

static json_t *unless_empty(json_t *array)
{
    if (json_array_size(array) > 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *loop_value(const struct writer *writer, const struct cycle *cycles)
{
    if (cycles->edge_count == 0)
        return NULL;
    json_t *edges = json_array();
    for (const struct edge *edge = cycles->edges; edge < cycles->edges + cycles->edge_count; edge++)
        json_array_append_new(edges,
                              json_pack("{so ss}", "site", site_value(writer->digest, edge->stack),
                                        "text", words_edge(writer->pool, edge)));
    return json_pack("{so so}", "edges", edges, "length", number_value(cycles->loop_length));
}

static json_t *branch_value(const struct writer *writer, const struct branch *branch)
{
    const struct call_list *calls = call_list_of(writer->digest->labeller, branch->calls->stack);
    json_t *owned = json_array();
    for (size_t i = 0; i < branch->branch_count; i++)
        json_array_append_new(owned, branch_value(writer, branch->branches[i]));
    const char *cycles =
        branch->owner && branch->cycles.count > 0
            ? pool_format(writer->pool, "in %s", words_cycles(writer->pool, &branch->cycles))
        : branch->kind == RECORD_CYCLE ? "in the cycle"
                                       : NULL;
    return json_pack(
        "{so so* so so ss* so* so*}", "site", number_value(calls->site->id), "through",
        calls->site_index > 0 ? number_value(calls->labels[calls->site_index - 1]->id) : NULL,
        "own", amount_value(branch->own), "retained", number_value(branch->retained.bytes),
        "cycles", cycles, "loop", loop_value(writer, &branch->cycles), "owns", unless_empty(owned));
}

static json_t *processes_value(const struct writer *writer,
                               const struct affected_processes *affected)
{
    json_t *indexes = json_array();
    for (size_t i = 0; i < affected->process_count; i++) {
        struct process **slot = *table_slot_of(writer->slots_of_processes, affected->processes[i]);
        json_array_append_new(indexes, json_integer(slot - writer->digest->report->processes));
    }
    return indexes;
}

static json_t *judged_value(const struct writer *writer, const struct judgement *judgement,
                            const struct affected_processes *affected)
{
    const char *reason = judgement->reason ? printable(writer->pool, judgement->reason) : NULL;
    return json_pack("{ss ss* so* so}", "standing", standing_names[judgement->standing], "reason",
                     reason, "rule", text_value(writer->pool, judgement->rule), "processes",
                     processes_value(writer, affected));
}

/* From the finding's identity, so that a link outlasts a refresh of the file. */
static json_t *id_value(struct pool *pool, const char *prefix, const char *identity)
{
    char *id = pool_format(pool, "%s%s", prefix, identity);
    *strchr(id, ':') = '-';
    return json_string(id);
}

static json_t *stacks_value(const struct writer *writer, const struct finding *finding)
{
    struct pool *pool = writer->pool;
    const struct stack *root = finding->root.calls->stack;
    json_t *stacks = json_pack(
        "[o]", page_stack(writer->digest, words_origin(pool, finding->root.kind, root), root));
    if (finding->users_calls) {
        const struct stack *users = finding->users_calls->stack;
        const char *caption = pool_format(pool, "it holds blocks of yours, %s",
                                          words_origin(pool, RECORD_DIRECT, users));
        json_array_append_new(stacks, page_stack(writer->digest, caption, users));
    }
    return stacks;
}

static json_t *remarks_value(const struct writer *writer, const struct finding *finding)
{
    json_t *remarks = json_pack("[s*s*]", words_reclaimed(writer->digest, finding),
                                words_generations(writer->pool, finding));
    for (size_t i = 0; i < finding->examples.count; i++) {
        const struct descriptor *open = finding->examples.items[i];
        json_array_append_new(remarks, json_sprintf("descriptor %u is %s", open->number,
                                                    printable(writer->pool, open->target)));
    }
    return unless_empty(remarks);
}

static json_t *story_value(const struct writer *writer, const struct finding *finding)
{
    const struct digest *digest = writer->digest;
    const struct story *story = finding->story;
    if (!story)
        return NULL;
    const struct stack *loss = finding->loss_calls ? finding->loss_calls->stack : NULL;
    json_t *stacks = json_pack("[o*]", page_stack(digest, "lost in", loss)),
           *earlier = json_array();
    for (size_t i = 0; i < story->unreleased_count; i++)
        json_array_append_new(
            stacks, page_stack(digest, words_reference(digest, story, &story->unreleased[i]),
                               story->unreleased[i].stack));
    for (size_t i = 0; i < story->earlier_count; i++)
        json_array_append_new(earlier, json_string(words_event(digest, &story->earlier[i])));
    const char *type = story->type ? pool_format(writer->pool, "it is an object of the type %s",
                                                 printable(writer->pool, story->type))
                                   : NULL;
    return json_pack("{ss so* so so s[s*s*s*]}", "loss", words_loss(digest, finding), "site",
                     site_value(digest, loss), "stacks", stacks, "earlier", earlier, "remarks",
                     type, words_optimised(story), words_counter_doubt(digest, story));
}

/* What a fixed finding has too. */
static json_t *finding_value(const struct writer *writer, const struct call_paths *paths,
                             const struct finding *finding)
{
    const struct branch *root = &finding->root;
    const struct group *group = finding->group;
    bool is_memory = category_of(root->kind) != CATEGORY_UNCLOSED || root->kind == RECORD_MAPPING;
    bool has_structure = root->branch_count > 0 || root->cycles.edge_count > 0;
    json_t *value = json_pack(
        "{ss ss so so so* so* ss*}", "title", words_finding(writer->pool, finding), "kind",
        kind_names[root->kind], "site", site_value(writer->digest, finding_calls(finding)->stack),
        "stacks", stacks_value(writer, finding), "amount",
        is_memory ? amount_value(root->retained) : NULL, "root",
        has_structure ? branch_value(writer, root) : NULL, "contents",
        group->contents ? hexadecimal(writer->pool, group->contents, group->contents_size) : NULL);
    return with(value, call_paths_value(paths, finding));
}

static void add_findings(const struct writer *writer, json_t *entries)
{
    const struct digest *digest = writer->digest;
    const struct call_paths *paths = call_paths_new(digest, digest);
    for (size_t i = 0; i < digest->finding_count; i++) {
        const struct finding *finding = digest->findings[i];
        json_t *entry = json_pack(
            "{so so* so ss* so*}", "id", id_value(writer->pool, "", finding->identity), "story",
            story_value(writer, finding), "number", number_value(finding->number), "change",
            words_change(writer->pool, finding), "remarks", remarks_value(writer, finding));
        with(entry, judged_value(writer, &finding->group->judgement, &finding->affected));
        json_array_append_new(entries, with(entry, finding_value(writer, paths, finding)));
    }
}

/* Their numbers, standings and processes were the earlier record's, and are left out. */
static void add_fixed(const struct writer *writer, json_t *entries, const struct digest *earlier)
{
    const struct call_paths *paths = call_paths_new(writer->digest, earlier);
    for (size_t i = 0; i < earlier->finding_count; i++) {
        const struct finding *finding = earlier->findings[i];
        if (finding->change != CHANGE_FIXED)
            continue;
        json_t *entry =
            json_pack("{so ss s[]}", "id", id_value(writer->pool, "fixed-", finding->identity),
                      "standing", "fixed", "processes");
        json_array_append_new(entries, with(entry, finding_value(writer, paths, finding)));
    }
}

static json_t *notice_value(const struct writer *writer, const struct notice *notice, size_t index)
{
    const struct digest *digest = writer->digest;
    const struct stack *stack = notice->calls ? notice->calls->stack : NULL;
    const struct stack *allocation = notice->other_calls ? notice->other_calls->stack : NULL;
    bool is_free = note_kind_is_bad_free(notice->kind) || notice->kind == RECORD_ZOMBIE;
    json_t *entry =
        json_pack("{so ss ss so* s[o*o*] so*}", "id",
                  notice->identity ? id_value(writer->pool, "", notice->identity)
                                   : json_sprintf("note-%zu", index + 1),
                  "title", words_notice(writer->pool, notice), "kind", note_names[notice->kind],
                  "site", site_value(digest, stack), "stacks",
                  page_stack(digest, is_free ? "freed in" : "allocated in", stack),
                  page_stack(digest, "the block was allocated in", allocation), "path",
                  notice->path ? unless_empty(page_path(digest, notice->path, true)) : NULL);
    return with(entry, judged_value(writer, &notice->judgement, &notice->affected));
}

json_t *page_entries(const struct digest *digest)
{
    const struct report *report = digest->report;
    struct writer writer = { digest, digest->pool, table_new(digest->pool) };
    for (size_t i = 0; i < report->process_count; i++)
        *table_slot_of(writer.slots_of_processes, report->processes[i]) = &report->processes[i];
    json_t *entries = json_array();
    /* Notes first: they are few, and a bad free must not be buried under a thousand leaks. */
    for (size_t i = 0; i < digest->notice_count; i++)
        json_array_append_new(entries, notice_value(&writer, digest->notices[i], i));
    add_findings(&writer, entries);
    if (digest->earlier)
        add_fixed(&writer, entries, digest->earlier);
    return entries;
}
