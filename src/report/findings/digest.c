#include "report/findings/digest.h"

#include "report/findings/compare.h"
#include "report/findings/fold.h"
#include "report/support/printable.h"
#include "report/support/progress.h"

#include <inttypes.h>
#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TITLE = 60, MAX_CAUSE = 64, FINGERPRINT_FUNCTIONS = 4, RESOURCE_SEED = 256 };

struct builder {
    struct digest *digest;
    struct table *findings, *notices, *stack_totals, *branches, *pairs_seen, *titles;
};

/* One of the model's findings. */
struct loss {
    const struct process *process;
    const struct group *group;
};

enum category category_of(enum record_kind kind)
{
    return kind_is_lost(kind)        ? CATEGORY_LOST
           : kind == RECORD_POSSIBLE ? CATEGORY_POSSIBLE

                                     : CATEGORY_UNCLOSED;
}

static const char *join_command(struct pool *pool, const struct process *process, size_t width,
                                const char *(*show)(struct pool *pool, const char *word))
{
    const char *title = process->argument_count ? show(pool, process->command[0])
                        : process->module_count ? process->modules[0]->path
                                                : "an unknown program";
    for (size_t i = 1; i < process->argument_count; i++) {
        const char *word = show(pool, process->command[i]);
        if (strlen(title) + strlen(word) >= width)
            return printable(pool, pool_format(pool, "%s ...", title));
        title = pool_format(pool, "%s %s", title, word);
    }
    return printable(pool, title);
}

const char *process_command(struct pool *pool, const struct process *process, size_t width)
{
    return join_command(pool, process, width, shell_quoted);
}

const char *process_title(struct pool *pool, const struct process *process)
{
    return join_command(pool, process, MAX_TITLE, printable);
}

static bool is_first_time(struct builder *builder, const void *subject, const void *object)
{
    const void *key[] = { subject, object };
    void **slot = table_slot(builder->pairs_seen, key, sizeof key);
    bool is_first = !*slot;
    *slot = slot;
    return is_first;
}

static void add_affected(struct builder *builder, struct affected_processes *affected,
                         const struct process *process)
{
    struct pool *pool = builder->digest->pool;
    if (!is_first_time(builder, affected, process))
        return;
    POOL_APPEND(pool, affected->processes, affected->process_count) = process;
    const char *title = process_title(pool, process);
    void **shared_title = table_slot(builder->titles, title, strlen(title));
    if (is_first_time(builder, affected, shared_title))
        POOL_APPEND(pool, affected->commands, affected->command_count) = title;
}

static int compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void sort_affected(struct affected_processes *affected)
{
    qsort(affected->commands, affected->command_count, sizeof(char *), compare_strings);
}

/* The callers that tell causes apart. Recursion does not, so each function counts once. */
static size_t distinct_labels(const struct call_list *calls, const void *walk,
                              const struct label *labels[MAX_CAUSE])
{
    size_t count = 0;
    for (size_t i = 0; i < calls->label_count && count < MAX_CAUSE; i++) {
        const struct label *label = calls->labels[i];
        const void **mark = label->function ? &label->family->mark : &calls->labels[i]->mark;
        if (*mark != walk || i == calls->site_index)
            labels[count++] = label;
        *mark = walk;
    }
    return count;
}

static uint32_t fingerprint(hashval_t hash, const struct call_list *calls, const void *walk)
{
    const struct label *labels[MAX_CAUSE];
    size_t count = distinct_labels(calls, walk, labels), first = 0;
    while (first < count && labels[first] != calls->site)
        first++;
    for (size_t i = first; i < count && i < first + FINGERPRINT_FUNCTIONS; i++)
        hash = iterative_hash(labels[i]->family->name, strlen(labels[i]->family->name) + 1, hash);
    return hash;
}

static struct finding *finding_for(struct builder *builder, struct loss loss)
{
    const struct group *group = loss.group;
    bool is_probable = group->kind == RECORD_POSSIBLE && loss.process->has_unknown_roots;
    struct digest *digest = builder->digest;
    const struct call_list *calls = call_list_of(digest->labeller, group->stack);
    const struct group *part = finding_users_part(group);
    const struct call_list *users_calls =
        part && part != group ? call_list_of(digest->labeller, part->stack) : NULL;
    struct {
        uint8_t kind, shape, standing, gate_kind;
        uint16_t allocator, is_probable;
        const struct label *users_site;
        const struct label *loss_site;
        const struct label *labels[MAX_CAUSE];
    } key = { (uint8_t)group->kind,
              (uint8_t)(group->cycle ? group->cycle->shape : 0),
              (uint8_t)group->judgement.standing,
              (uint8_t)group->judgement.kind,
              (uint16_t)group->stack->allocator,
              is_probable,
              users_calls ? users_calls->site : NULL,
              NULL,
              { 0 } };
    size_t count = distinct_labels(calls, group, key.labels);
    size_t size = (size_t)((char *)&key.labels[count] - (char *)&key);
    void **slot = table_slot(builder->findings, &key, size);
    /* Like blocks that were lost in different places are different faults. */
    const struct call_list *loss_calls =
        call_list_of(digest->labeller, group->story ? group->story->loss.stack : NULL);
    const struct call_list *known = *slot ? ((struct finding *)*slot)->loss_calls : NULL;
    if (loss_calls && known && known->site != loss_calls->site) {
        key.loss_site = loss_calls->site;
        slot = table_slot(builder->findings, &key, size);
    }
    if (!*slot) {
        struct finding made = {
            .number = digest->finding_count,
            .root = { .kind = group->kind, .calls = calls },
            .group = group,
            .users_calls = users_calls,
            .is_probable = is_probable,
            .fails_verdict =
                digest->report->has_verdict && group->judgement.standing == STANDING_FAILS,
        };
        hashval_t seed = record_kind_is_resource(group->kind) ? RESOURCE_SEED + group->kind
                                                              : category_of(group->kind);
        made.fingerprint = fingerprint(seed, finding_calls(&made), slot);
        *slot = pool_copy(digest->pool, &made, sizeof made);
        POOL_APPEND(digest->pool, digest->findings, digest->finding_count) = *slot;
    }
    struct finding *finding = *slot;
    if (group->story && !finding->loss_calls) {
        finding->story = group->story;
        finding->loss_calls = loss_calls;
    }
    return *slot;
}

static void add_stack_totals(struct builder *builder, const struct group *root)
{
    struct digest *digest = builder->digest;
    for (const struct group *group = root; group <= root + root->descendant_count; group++) {
        if (group->suppressed_by ||
            !(kind_is_lost(group->kind) || record_kind_is_resource(group->kind)))
            continue;
        uintptr_t key[] = { (uintptr_t)group->stack, group->kind };
        void **slot = table_slot(builder->stack_totals, key, sizeof key);
        if (!*slot) {
            struct stack_total stack_total = { call_list_of(digest->labeller, group->stack),
                                               group->kind,
                                               { 0 } };
            *slot = pool_copy(digest->pool, &stack_total, sizeof stack_total);
            POOL_APPEND(digest->pool, digest->stack_totals, digest->stack_total_count) = *slot;
        }
        amount_add(&((struct stack_total *)*slot)->amount, group->amount);
    }
}

static void add_examples(struct descriptor_examples *examples, struct loss loss)
{
    const struct process *process = loss.process;
    for (size_t i = 0; i < process->descriptor_count && examples->count < DIGEST_MAX_EXAMPLES;
         i++) {
        const struct descriptor *open = &process->descriptors[i];
        bool is_its_own = open->stack ? open->stack == loss.group->stack
                                      : !open->is_inherited && loss.group->stack->frame_count == 0;
        if (is_its_own && open->target && open->number > STDERR_FILENO)
            examples->items[examples->count++] = open;
    }
}

/* Processes end in any order, and that must not choose the stack or loop that is shown. */
static int compare_losses(const void *left, const void *right)
{
    const struct group *a = ((const struct loss *)left)->group;
    const struct group *b = ((const struct loss *)right)->group;
    int order = amount_compare(a->retained, b->retained);
    if (!order)
        order = stack_compare(a->stack, b->stack);
    if (!order)
        order = COMPARE(a->kind, b->kind);
    return order || !a->cycle ? order : COMPARE(a->cycle->shape, b->cycle->shape);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = *(struct finding *const *)left, *b = *(struct finding *const *)right;
    int order = COMPARE(category_of(a->root.kind), category_of(b->root.kind));
    if (!order)
        order = COMPARE(b->fails_verdict, a->fails_verdict);
    if (!order)
        order = COMPARE(a->change, b->change);
    if (!order)
        order = COMPARE(a->group->judgement.standing, b->group->judgement.standing);
    if (!order)
        order = amount_compare(a->root.retained, b->root.retained);
    return order ? order : COMPARE(a->number, b->number);
}

static void sort_findings(struct digest *digest)
{
    if (digest->finding_count > 1)
        qsort(digest->findings, digest->finding_count, sizeof(struct finding *), compare_findings);
    for (size_t i = 0; i < digest->finding_count; i++)
        digest->findings[i]->number = i + 1;
}

/* In the order of their code, since their sizes may change places. */
static int compare_stacks(const void *left, const void *right)
{
    const struct finding *a = *(struct finding *const *)left, *b = *(struct finding *const *)right;
    int order = COMPARE(a->fingerprint, b->fingerprint);
    if (!order)
        order = stack_compare(a->group->stack, b->group->stack);
    return order ? order : COMPARE(a->number, b->number);
}

static const char *identity_of(struct pool *pool, uint32_t hash, size_t serial)
{
    return pool_format(pool, "%08" PRIx32 ":%zu", hash, serial);
}

static void identify_findings(struct digest *digest)
{
    struct finding **findings = digest->findings;
    if (digest->finding_count > 1)
        qsort(findings, digest->finding_count, sizeof(struct finding *), compare_stacks);
    for (size_t i = 0, serial = 0; i < digest->finding_count; i++) {
        serial = i > 0 && findings[i - 1]->fingerprint == findings[i]->fingerprint ? serial + 1 : 1;
        findings[i]->identity = identity_of(digest->pool, findings[i]->fingerprint, serial);
    }
}

static void gather_findings(struct builder *builder)
{
    struct digest *digest = builder->digest;
    struct loss *losses = NULL;
    size_t count = 0;
    for (size_t p = 0; p < digest->report->process_count; p++) {
        const struct process *process = digest->report->processes[p];
        for (size_t i = 0; i < process->finding_count; i++)
            POOL_APPEND(digest->pool, losses, count) =
                (struct loss){ process, process->findings[i] };
    }
    if (count > 1)
        qsort(losses, count, sizeof *losses, compare_losses);
    for (size_t i = 0; i < count; i++) {
        progress_show("folding findings", i, count);
        struct finding *finding = finding_for(builder, losses[i]);
        *table_slot_of(digest->finding_of_group, losses[i].group) = finding;
        add_affected(builder, &finding->affected, losses[i].process);
        fold_groups(digest, builder->branches, finding, losses[i].group);
        add_stack_totals(builder, losses[i].group);
        if (losses[i].group->kind == RECORD_DESCRIPTOR)
            add_examples(&finding->examples, losses[i]);
    }
    for (size_t i = 0; i < digest->finding_count; i++) {
        fold_finish(&digest->findings[i]->root);
        sort_affected(&digest->findings[i]->affected);
    }
    identify_findings(digest);
    sort_findings(digest);
    progress_end();
}

static void add_notice(struct builder *builder, const struct process *process,
                       const struct note *note)
{
    struct digest *digest = builder->digest;
    if (note->judgement.standing == STANDING_SUPPRESSED)
        return;
    const char *key =
        pool_format(digest->pool, "%d %d %p %p %s", note->kind, note->judgement.standing,
                    (void *)note->stack, (void *)note->other_stack, note->text ? note->text : "");
    void **slot = table_slot(builder->notices, key, strlen(key));
    if (!*slot) {
        struct notice notice = {
            .kind = note->kind,
            .text = note->text ? printable(digest->pool, note->text) : NULL,
            .calls = call_list_of(digest->labeller, note->stack),
            .other_calls = call_list_of(digest->labeller, note->other_stack),
            .path = note->path,
            .judgement = note->judgement,
        };
        *slot = pool_copy(digest->pool, &notice, sizeof notice);
        POOL_APPEND(digest->pool, digest->notices, digest->notice_count) = *slot;
    }
    struct notice *notice = *slot;
    notice->count += note->count;
    add_affected(builder, &notice->affected, process);
}

static int compare_calls(const struct call_list *a, const struct call_list *b)
{
    return stack_compare(a ? a->stack : NULL, b ? b->stack : NULL);
}

static int compare_notices(const void *left, const void *right)
{
    const struct notice *a = *(struct notice *const *)left, *b = *(struct notice *const *)right;
    int order = COMPARE(a->judgement.standing, b->judgement.standing);
    if (!order)
        order = COMPARE(a->kind, b->kind);
    if (!order)
        order = compare_calls(a->calls, b->calls);
    if (!order)
        order = compare_calls(a->other_calls, b->other_calls);
    return order ? order : strcmp(a->text ? a->text : "", b->text ? b->text : "");
}

static void identify_notices(struct digest *digest)
{
    struct table *serials = table_new(digest->pool);
    for (size_t i = 0; i < digest->notice_count; i++) {
        struct notice *notice = digest->notices[i];
        if (!notice->calls)
            continue;
        uint32_t hash = fingerprint(CATEGORIES + notice->kind, notice->calls, notice);
        size_t **serial = (size_t **)table_slot(serials, &hash, sizeof hash);
        if (!*serial)
            *serial = POOL_NEW(digest->pool, size_t, 1);
        notice->identity = identity_of(digest->pool, hash, ++**serial);
    }
}

static void gather_notices(struct builder *builder)
{
    struct digest *digest = builder->digest;
    for (size_t p = 0; p < digest->report->process_count; p++) {
        const struct process *process = digest->report->processes[p];
        for (size_t i = 0; i < process->note_count; i++)
            add_notice(builder, process, &process->notes[i]);
        if (process->unchecked)
            add_notice(builder, process,
                       &(struct note){ .kind = RECORD_NOT_CHECKED,
                                       .text = process->unchecked,
                                       .judgement = process->judgement });
    }
    for (size_t i = 0; i < digest->notice_count; i++)
        sort_affected(&digest->notices[i]->affected);
    if (digest->notice_count > 1)
        qsort(digest->notices, digest->notice_count, sizeof(struct notice *), compare_notices);
    identify_notices(digest);
}

bool digest_leaves_out(const struct digest *digest, const struct judgement *judgement)
{
    return digest->report->has_verdict && judgement->standing == STANDING_SYSTEM;
}

void summary_add(struct summary *summary, const struct process *process)
{
    const struct record_collector *collector = &process->collector;
    summary->unchecked += process->unchecked != NULL;
    summary->checked += process->unchecked == NULL;
    summary->blocks_checked += process->totals.reachable.blocks;
    for (size_t i = 0; i < process->group_count; i++)
        if (process->groups[i].kind != RECORD_REACHABLE)
            summary->blocks_checked += process->groups[i].amount.blocks;
    for (size_t kind = 0; kind < RECORD_KINDS; kind++)
        amount_add(&summary->by_kind[kind], process->by_kind[kind]);
    amount_add(&summary->lost, process->lost);
    if (process->has_unknown_roots)
        amount_add(&summary->probably_lost, process->by_kind[RECORD_POSSIBLE]);
    amount_add(&summary->suppressed, process->suppressed);
    summary->cycle_count += process->cycle_count;

    for (size_t trigger = 0; trigger < RECORD_TRIGGERS; trigger++) {
        summary->collections += collector->collections[trigger];
        summary->by_trigger[trigger] += collector->collections[trigger];
    }
    summary->streams_closed += collector->streams_closed;
    amount_add(&summary->reclaimed, collector->reclaimed);
    summary->spilled_bytes += collector->spilled.bytes;
    summary->dropped_bytes += collector->let_go.bytes;
    if (process->about.mode == RECORD_RECLAIMING)
        summary->freed_bytes +=
            collector->reclaimed.bytes - collector->spilled.bytes - collector->let_go.bytes;
    summary->cold_bytes += collector->cold_bytes;
    summary->disk_bytes += collector->disk_bytes;
    summary->total_pause_ns += collector->total_pause_ns;
    if (collector->max_pause_ns > summary->max_pause_ns)
        summary->max_pause_ns = collector->max_pause_ns;
    if (process->about.mode > summary->mode)
        summary->mode = process->about.mode;
}

static struct digest *digest_alone(struct pool *pool, const struct report *report)
{
    struct digest *digest = POOL_NEW(pool, struct digest, 1);
    *digest = (struct digest){ .pool = pool,
                               .report = report,
                               .labeller = labeller_new(pool),
                               .finding_of_group = table_new(pool) };
    struct builder builder = { digest,          table_new(pool), table_new(pool), table_new(pool),
                               table_new(pool), table_new(pool), table_new(pool) };
    gather_findings(&builder);
    gather_notices(&builder);
    for (size_t i = 0; i < report->process_count; i++)
        summary_add(&digest->summary, report->processes[i]);
    return digest;
}

struct digest *digest_new(struct pool *pool, const struct report *report)
{
    struct digest *digest = digest_alone(pool, report);
    if (report->earlier) {
        compare_digests(digest, digest_alone(pool, report->earlier));
        sort_findings(digest);
    }
    return digest;
}

const struct finding *digest_finding_of(const struct digest *digest, const struct group *group)
{
    return *table_slot_of(digest->finding_of_group, group);
}
