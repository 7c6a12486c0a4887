/* Records made at random, through the reader, the model and every format. */
#include "report/formats/formats.h"
#include "report/load/load.h"
#include "report/support/capture.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { FRAMES = 12, STACKS = 9, GROUPS = 60, SEEDS = 100 };

static const char strings[] = "\0/nowhere/program";

struct forest {
    struct record_frame frames[FRAMES];
    struct record_stack stacks[STACKS];
    struct record_group groups[GROUPS];
    struct record_cycle cycles[GROUPS];
    struct record_edge edges[GROUPS];
    size_t cycle_count;
    struct record_amount lost;
};

struct bytes {
    char *data;
    size_t size;
};

static struct pool *pool;

static void set_up(void)
{
    pool = pool_new();
}

static void tear_down(void)
{
    pool_free(pool);
}

TestSuite(report, .init = set_up, .fini = tear_down);

static uint32_t below(size_t limit)
{
    return (uint32_t)((size_t)random() % limit);
}

static void add_cycle(struct forest *forest, uint32_t group)
{
    uint32_t index = (uint32_t)forest->cycle_count++;
    forest->groups[group].cycle = index;
    forest->cycles[index] =
        (struct record_cycle){ group, below(RECORD_SHAPES), 1, 2, 5, 2, index, 1 };
    forest->edges[index] = (struct record_edge){ 8, 32, forest->groups[group].stack, 0 };
}

static struct forest random_forest(unsigned seed)
{
    struct forest forest = { 0 };
    srandom(seed);
    for (uint32_t i = 0; i < FRAMES; i++)
        forest.frames[i] = (struct record_frame){ 0x1000 + 16 * (i % 5), 0, 0 };
    for (uint32_t i = 0; i < STACKS; i++)
        forest.stacks[i] = (struct record_stack){ i, below(4), RECORD_MALLOC };
    for (uint32_t i = 0; i < GROUPS; i++) {
        bool is_root = i == 0 || below(8) == 0;
        struct record_group *group = &forest.groups[i];
        group->owner = is_root ? RECORD_NONE : i - 1 - below(i < 3 ? i : 3);
        group->stack = below(STACKS);
        group->kind = below(4) == 0 ? RECORD_CYCLE : is_root ? RECORD_DIRECT : RECORD_INDIRECT;
        group->amount = (struct record_amount){ 1 + below(9), 100 * below(1000) + i };
        amount_add(&forest.lost, group->amount);
        if (group->kind == RECORD_CYCLE)
            add_cycle(&forest, i);
    }
    return forest;
}

/* The same forest, with its groups in another order in which owners still come first. */
static struct forest shuffled(const struct forest *forest)
{
    struct forest other = *forest;
    uint32_t moved[GROUPS];
    memset(moved, 0xff, sizeof moved);
    for (uint32_t placed = 0; placed < GROUPS;) {
        uint32_t i = below(GROUPS), owner = forest->groups[i].owner;
        if (moved[i] != RECORD_NONE || (owner != RECORD_NONE && moved[owner] == RECORD_NONE))
            continue;
        other.groups[placed] = forest->groups[i];
        other.groups[placed].owner = owner == RECORD_NONE ? owner : moved[owner];
        moved[i] = placed++;
    }
    for (size_t i = 0; i < forest->cycle_count; i++)
        other.cycles[i].group = moved[forest->cycles[i].group];
    return other;
}

static bool write_to(void *stream, const void *bytes, size_t size)
{
    return fwrite(bytes, 1, size, stream) == size;
}

static struct bytes finish(struct capture *capture)
{
    const char *data = capture_end(capture, pool);
    return (struct bytes){ (char *)data, capture->size };
}

static struct bytes record_of(const struct forest *forest)
{
    struct record_process process = { .pid = 7 };
    struct record_totals totals = { 0 };
    struct record_module module = { .path = 1 };
    struct capture capture;
    struct record_sink sink = { write_to, .destination = capture_start(&capture) };
    record_write_header(&sink, RECORD_FINAL);
    record_write_part(&sink, RECORD_PART(RECORD_STRINGS, strings, sizeof strings));
    record_write_part(&sink, RECORD_PART(RECORD_PROCESS, &process, 1));
    record_write_part(&sink, RECORD_PART(RECORD_TOTALS, &totals, 1));
    record_write_part(&sink, RECORD_PART(RECORD_MODULES, &module, 1));
    record_write_part(&sink, RECORD_PART(RECORD_FIRST_SAVED_SECTION - 1, "unknown", 7));
    record_write_part(&sink, RECORD_PART(RECORD_FRAMES, forest->frames, FRAMES));
    record_write_part(&sink, RECORD_PART(RECORD_STACKS, forest->stacks, STACKS));
    record_write_part(&sink, RECORD_PART(RECORD_GROUPS, forest->groups, GROUPS));
    record_write_part(&sink, RECORD_PART(RECORD_CYCLES, forest->cycles, forest->cycle_count));
    record_write_part(&sink, RECORD_PART(RECORD_EDGES, forest->edges, forest->cycle_count));
    cr_assert(record_write_end(&sink));
    return finish(&capture);
}

static struct report *load(struct bytes record)
{
    struct failure failure;
    struct report *report = report_new(&(struct report_settings){ 0 });
    cr_assert(report_load_bytes(report, record.data, record.size, &failure), "%s", failure.text);
    return report;
}

static struct bytes render(const struct report *report,
                           void (*write)(FILE *, const struct digest *))
{
    struct capture capture;
    write(capture_start(&capture), digest_new(pool, report));
    return finish(&capture);
}

static struct bytes convert(struct bytes record, void (*write)(FILE *, const struct digest *))
{
    struct report *report = load(record);
    struct bytes output = render(report, write);
    report_free(report);
    return output;
}

static const char *refusal(struct bytes record)
{
    static struct failure failure;
    struct report *report = report_new(&(struct report_settings){ 0 });
    bool loaded = report_load_bytes(report, record.data, record.size, &failure);
    report_free(report);
    return loaded ? "" : failure.text;
}

static uint64_t own_bytes(const struct branch *branch, int depth)
{
    uint64_t bytes = branch->own.bytes;
    cr_assert_leq(depth, DIGEST_MAX_DEPTH);
    for (size_t i = 0; i < branch->branch_count; i++)
        bytes += own_bytes(branch->branches[i], depth + 1);
    cr_assert_eq(bytes, branch->retained.bytes);
    return bytes;
}

static void expect_total(const struct report *report, uint64_t bytes)
{
    const struct digest *digest = digest_new(pool, report);
    uint64_t in_findings = 0, in_samples = 0;
    for (size_t i = 0; i < digest->finding_count; i++)
        in_findings += own_bytes(&digest->findings[i]->root, 0);
    for (size_t i = 0; i < digest->stack_total_count; i++)
        in_samples += digest->stack_totals[i]->amount.bytes;
    cr_assert_eq(digest->summary.lost.bytes, bytes);
    cr_assert_eq(in_findings, bytes);
    cr_assert_eq(in_samples, bytes);
}

Test(report, folding_counts_every_byte_once_and_none_that_is_suppressed)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct forest forest = random_forest(seed);
        struct report *report = load(record_of(&forest));
        expect_total(report, forest.lost.bytes);

        struct process *process = report->processes[0];
        struct group *group = &process->groups[below(GROUPS)];
        uint64_t hidden = seed % 2 ? group->retained.bytes : group->amount.bytes;
        group_suppress(group, "rule", seed % 2);
        process_settle(report, process);
        expect_total(report, forest.lost.bytes - hidden);
        cr_assert_eq(process->suppressed.bytes, hidden);
        report_free(report);
    }
}

Test(report, text_does_not_depend_on_the_order_of_groups)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct forest forest = random_forest(seed), other = shuffled(&forest);
        cr_assert_str_eq(convert(record_of(&forest), write_text).data,
                         convert(record_of(&other), write_text).data);
    }
}

Test(report, a_saved_record_says_what_the_original_did)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct forest forest = random_forest(seed);
        struct report *report = load(record_of(&forest));
        struct process *process = report->processes[0];
        process->findings[0]->judgement = (struct judgement){ STANDING_GROWN, "reason", "rule" };
        group_suppress(&process->groups[GROUPS - 1], "rule", false);
        process_settle(report, process);
        report_add_process(report, report_unchecked_process(report, (const char *[]){ "a", NULL },
                                                            "/usr/bin/a", "it is static"));
        cr_assert_str_eq(convert(render(report, write_saved), write_json).data,
                         render(report, write_json).data);
        report_free(report);
    }
}

Test(report, a_record_cut_anywhere_is_refused)
{
    struct forest forest = random_forest(1);
    struct bytes saved = convert(record_of(&forest), write_saved);
    for (size_t size = 1; size < saved.size; size++)
        cr_assert_str_eq(refusal((struct bytes){ saved.data, size }), "the record is cut short");
}

Test(report, no_flipped_bit_goes_unnoticed)
{
    struct forest forest = random_forest(1);
    struct bytes saved = convert(record_of(&forest), write_saved);
    for (size_t at = 0; at < saved.size; at++) {
        unsigned char *byte = (unsigned char *)&saved.data[at], bit = 1U << below(8);
        *byte ^= bit;
        cr_assert_str_not_empty(refusal(saved), "byte %zu", at);
        *byte ^= bit;
    }
}

/* Version 1 has no checksum, so damage gets as far as the other checks. */
static void make_version_1(struct bytes record)
{
    for (char *at = record.data;
         (at = memmem(at, record.size - (size_t)(at - record.data), RECORD_MAGIC, 8)); at += 8)
        at[offsetof(struct record_header, version)] = 1;
}

Test(report, a_damaged_record_is_refused_or_renders_in_every_format)
{
    static void (*const json_writers[])(FILE *, const struct digest *) = { write_json,
                                                                           write_sarif };
    static void (*const others[])(FILE *, const struct digest *) = { write_text, write_junit,
                                                                     write_html, write_dot,
                                                                     write_pprof };
    size_t refused = 0, rounds = 4 * (size_t)SEEDS;
    for (unsigned seed = 0; seed < rounds; seed++) {
        struct forest forest = random_forest(seed);
        struct bytes record = convert(record_of(&forest), write_saved);
        make_version_1(record);
        for (int i = 0; i < 3; i++)
            record.data[below(record.size)] = (char)(below(2) ? below(4) : below(256));
        if (*refusal(record)) {
            refused++;
            continue;
        }
        for (size_t i = 0; i < sizeof json_writers / sizeof *json_writers; i++) {
            json_t *value = json_loads(convert(record, json_writers[i]).data, 0, NULL);
            cr_assert_not_null(value, "seed %u", seed);
            json_decref(value);
        }
        for (size_t i = 0; i < sizeof others / sizeof *others; i++)
            cr_assert_gt(convert(record, others[i]).size, 0);
        cr_assert_str_empty(refusal(convert(record, write_saved)), "seed %u", seed);
    }
    cr_assert(refused > 0 && refused < rounds);
}

Test(report, a_saved_signature_out_of_range_is_refused)
{
    struct forest forest = random_forest(1);
    struct report *report = load(record_of(&forest));
    struct process *process = report->processes[0];
    for (size_t i = 0; i < process->group_count; i++)
        if (process->groups[i].stack->frame_count > 0)
            process->groups[i].stack->frames[0]->places[0].signature = SIGNATURE_CLOSED + 1;
    cr_assert_str_eq(refusal(render(report, write_saved)), "the record's symbols are damaged");
    report_free(report);
}

Test(report, references_out_of_range_are_refused)
{
    struct forest forests[4];
    for (size_t i = 0; i < 4; i++)
        forests[i] = random_forest(1);
    forests[0].groups[3].owner = 3;
    forests[1].groups[3].stack = STACKS;
    forests[2].stacks[0] = (struct record_stack){ UINT32_MAX, 2, RECORD_MALLOC };
    forests[3].frames[0].module = 1;
    for (size_t i = 0; i < 4; i++)
        cr_assert_not_null(strstr(refusal(record_of(&forests[i])), "are damaged"));
}
