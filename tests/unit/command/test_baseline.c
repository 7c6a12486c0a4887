#include "report/policy/baseline_similar.h"

#include "report/support/file.h"
#include "report/symbols/short_name.h"
#include "text/text.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct pool *pool;
static struct failure failure;
static char path[] = "/tmp/bilge-baseline-XXXXXX";

static void set_up(void)
{
    pool = pool_new();
    int fd = mkstemp(path);
    cr_assert(fd >= 0 && close(fd) == 0);
}

static void tear_down(void)
{
    unlink(path);
    pool_free(pool);
}

TestSuite(baseline, .init = set_up, .fini = tear_down);

static struct baseline *parse(const char *text)
{
    struct baseline *baseline = baseline_new(pool);
    struct lines lines;
    bool parsed = lines_open(&lines, pool, "known", text, strlen(text), &failure) &&
                  baseline_parse(baseline, &lines);
    return parsed ? baseline : NULL;
}

static struct module program = { .name = "prog", .is_users = true };
static struct frame frame = { .module = &program };
static struct stack stack = { .frames = (struct frame *[]){ &frame }, .frame_count = 1 };

/* Names with blanks between them. Before a name, ~ says that frames may be missing below it, and !
 * that it is a test. After one, =LINE makes it the keeper. */
static struct sighting seen(const char *names, uint64_t blocks, uint64_t bytes)
{
    struct chain chain = { .stack = &stack,
                           .module = "[prog]",
                           .has_lines = true,
                           .is_kept_below_test = strchr(names, '=') };
    char *rest = pool_string(pool, names);
    for (char *name; (name = strsep(&rest, " "));) {
        char *line = strchr(name, '=');
        if (line) {
            *line = '\0';
            struct place keeper = { .line = (uint32_t)strtoul(line + 1, NULL, 10) };
            chain.keeper = pool_copy(pool, &keeper, sizeof keeper);
            chain.keeper_index = chain.count;
        }
        chain.below_test = *name == '!' ? chain.count : chain.below_test;
        POOL_APPEND(pool, chain.links, chain.count) =
            (struct chain_link){ name + strspn(name, "~!"), .may_hide = *name == '~' };
    }
    return (struct sighting){ GATE_LEAKS, chain, .amount = { blocks, bytes } };
}

static bool is_gone(void *context, const struct stack *where, const char *name)
{
    return !context && where && text_after(name, "gone");
}

static const struct program_names names = { is_gone, NULL };

/* A letter for each sighting of one process: new, known or grown. */
static const char *answers(struct baseline *baseline, struct sighting *sightings, size_t count)
{
    cr_assert(baseline, "%s", failure.text);
    baseline_match(baseline, sightings, count, &names);
    char *letters = POOL_NEW(pool, char, count + 1);
    for (size_t i = 0; i < count; i++)
        letters[i] = "?nkg"[sightings[i].answer.state];
    return letters;
}

#define EXPECT_OF(letters, baseline, ...)                                                          \
    do {                                                                                           \
        struct sighting all[] = { __VA_ARGS__ };                                                   \
        const char *found = answers(baseline, all, sizeof all / sizeof *all);                      \
        cr_expect_str_eq(found, letters);                                                          \
    } while (0)

#define EXPECT(letters, text, ...) EXPECT_OF(letters, parse(text), __VA_ARGS__)

#define FORMAT_1                                                                                   \
    "# Known leaks, for bilge. FUNCTION < ITS CALLER < ...: the most lost in one process\n"

Test(baseline, the_whole_chain_decides)
{
    const char *known = "a < b < c < d < main: 1 block, 8 bytes";
    EXPECT("k", known, seen("a b c d main", 1, 8));
    EXPECT("n", known, seen("a b c e main", 1, 8));
    EXPECT("n", known, seen("e b c d main", 1, 8));
    EXPECT("n", known, seen("a b c new d main", 1, 8));
    EXPECT("n", known, seen("a b main", 1, 8));
}

Test(baseline, more_blocks_or_over_twice_the_bytes_are_growth)
{
    EXPECT("k", "a < main: 2 blocks, 8 bytes", seen("a main", 1, 16));
    EXPECT("g", "a < main: 2 blocks, 8 bytes", seen("a main", 1, 17));
    EXPECT("gg", "a < main: 2 blocks, 8 bytes", seen("a main", 2, 4), seen("a main", 1, 4));
    EXPECT("kkk", "a: *\nb: * blocks, * bytes\nc: * blocks, 8 bytes", seen("a", 9, 99),
           seen("b", 9, 99), seen("c", 9, 99));
}

Test(baseline, a_second_line_of_a_listed_function_is_growth_in_any_process)
{
    struct baseline *baseline = parse("a < main: 1 block, 8 bytes");
    EXPECT_OF("k", baseline, seen("a=10 main", 1, 8));
    EXPECT_OF("g", baseline, seen("a=20 !test_new main", 1, 8));
    baseline = parse("a < main: 1 block, 8 bytes, 2 places");
    EXPECT_OF("k", baseline, seen("a=10 main", 1, 8));
    EXPECT_OF("k", baseline, seen("a=20 main", 1, 8));
    EXPECT_OF("g", baseline, seen("a=30 main", 1, 8));
}

Test(baseline, twice_as_many_commands_are_growth)
{
    struct baseline *baseline = parse("a < main: 1 block, 8 bytes, 2 commands");
    struct sighting sighting = seen("a main", 1, 8);
    for (; sighting.command < 4; sighting.command++)
        EXPECT_OF(sighting.command < 3 ? "k" : "g", baseline, sighting);
}

Test(baseline, commands_count_in_another_build_too)
{
    struct baseline *baseline =
        parse("a < c < main: 1 block, 8 bytes\nb < c < main: 1 block, 8 bytes");
    struct sighting sighting = seen("c main", 1, 8);
    for (; sighting.command < 3; sighting.command++)
        EXPECT_OF(sighting.command < 2 ? "k" : "g", baseline, sighting);
}

Test(baseline, names_of_cxx_are_short_and_distinct)
{
    const char *const cases[][2] = {
        { "parse", "parse" },
        { "operator_of", "operator_of" },
        { "a::S::operator<<(int)", "a::S::operator<<(int)" },
        { "S::operator[](unsigned long) const", "S::operator[](unsigned_long)_const" },
        { "bool operator< <int>(V<int>, V<int>)", "operator<" },
        { "S::operator std::__1::basic_string<char>()", "S::operator_basic_string()" },
        { "f[abi:cxx11](std::map<int, a::B> const&, void (*)(int))",
          "f(map_const&,void_(*)(int))" },
        { "(anonymous namespace)::f((anonymous namespace)::T*)", "f(T*)" },
        { "S::f(int) const::{lambda(a::B)#2}::operator()(a::B) const", "S::f::operator()" },
        { "S::f(int) const::$_12::operator()(a::B) const", "S::f::operator()" },
        { "void run<main::{lambda()#1}>(main::{lambda()#1})", "run" },
        { "decltype ({parm#1}+{parm#2}) add<int>(int, int)", "add" },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_expect_str_eq(short_name(pool, cases[i][0]), cases[i][1]);
    const char *known = "S::f(int) < main: 1 block, 8 bytes";
    EXPECT("k", known, seen("f main", 1, 8));
    EXPECT("n", known, seen("S::f(long) main", 1, 8));
    EXPECT("n", known, seen("T::f(int) main", 1, 8));
}

Test(baseline, a_shortened_entry_covers_every_caller)
{
    EXPECT("kkn", "a: 4 blocks, 100 bytes", seen("a b c", 2, 50), seen("a d", 2, 50),
           seen("b a c", 2, 50));
}

Test(baseline, each_kind_has_its_own_entries)
{
    struct sighting stream = seen("a main", 1, 0);
    stream.kind = GATE_STREAMS;
    EXPECT("kn", "a < main: 1 stream", stream, seen("a main", 1, 0));
    EXPECT("n", "a < main: 1 block, 0 bytes", stream);
}

Test(baseline, any_test_may_reach_an_old_leak)
{
    EXPECT("kkn", "a < b < test_old < main: 1 block, 8 bytes", seen("a b !test_old main", 1, 8),
           seen("a b !test_new main", 5, 90), seen("a c !test_new main", 1, 8));
    EXPECT("kn", "a < b < main: 1 block, 8 bytes", seen("a=1 !test_new main", 1, 8),
           seen("a !test_other main", 1, 8));
    EXPECT("g", "a < test_old < main: 1 block, 8 bytes", seen("a !test_old main", 2, 16));
}

Test(baseline, a_rename_needs_the_old_name_to_be_gone)
{
    EXPECT("k", "a < gone < main: 1 block, 8 bytes", seen("a new main", 1, 9));
    EXPECT("k", "gone < main: 1 block, 8 bytes", seen("new main", 1, 8));
    EXPECT("n", "gone < main: 1 block, 8 bytes", seen("new main", 1, 9));
    EXPECT("n", "a < old < main: 1 block, 8 bytes", seen("a new main", 1, 8));
    EXPECT("kn", "a < gone < main: 1 block, 8 bytes", seen("a b main", 1, 8),
           seen("a c main", 1, 8));
}

Test(baseline, each_program_has_its_own_main)
{
    EXPECT("n", "main@a.c: 1 block, 8 bytes", seen("main@b.c", 1, 8));
    EXPECT("k", "main@a.c: 1 block, 8 bytes", seen("main", 1, 8));
    EXPECT("n", "f < main@a.c: 1 block, 8 bytes", seen("main@b.c", 1, 8));
}

Test(baseline, this_build_dropped_frames)
{
    const char *known = "a < b < c < main: 2 blocks, 16 bytes";
    EXPECT("k", known, seen("c main", 2, 16));
    EXPECT("k", known, seen("a ~main", 1, 9));
    EXPECT("n", known, seen("c main", 2, 18));
    EXPECT("n", known, seen("c main", 3, 24));
    EXPECT("nk", known, seen("c main", 2, 16), seen("a b c main", 2, 16));
    EXPECT("kk", "a < c < main: 1 block, 8 bytes\nc < main: 1 block, 5 bytes", seen("c main", 1, 8),
           seen("c main", 1, 5));
}

Test(baseline, an_entry_that_another_process_fills_excuses_no_lookalike)
{
    struct baseline *baseline = parse("a < c < main: 1 block, 8 bytes");
    EXPECT_OF("k", baseline, seen("a c main", 1, 8));
    EXPECT_OF("n", baseline, seen("c main", 1, 8));
}

Test(baseline, the_baselines_build_dropped_frames)
{
    const char *known = "c << main: 2 blocks, 24 bytes";
    EXPECT("k", known, seen("a b c d main", 2, 24));
    EXPECT("kk", known, seen("a c main", 1, 8), seen("b c main", 1, 16));
    EXPECT("knk", known, seen("a c main", 1, 8), seen("new c main", 1, 5), seen("b c main", 1, 16));
    EXPECT("nk", known, seen("new c main", 1, 12), seen("c main", 2, 24));
    EXPECT("nk", known, seen("new c main", 1, 7), seen("a c main", 2, 24));
}

Test(baseline, either_build_may_be_stripped)
{
    EXPECT("kn", "a < main: 1 block, 8 bytes", seen("[prog]", 1, 8), seen("[prog]", 1, 9));
    EXPECT("kk", "[prog]: 2 blocks, 17 bytes", seen("a main", 1, 8), seen("b main", 1, 9));
}

Test(baseline, in_the_first_format_three_names_and_the_blocks_decide)
{
    const char *known = FORMAT_1 "a < b < c < d: 2 blocks, 8 bytes";
    EXPECT("kkn", known, seen("a b c d", 1, 8), seen("a b c e", 1, 99), seen("a b e d", 1, 8));
    EXPECT("g", known, seen("a b c e", 3, 8));
}

Test(baseline, a_near_miss_says_how_it_differs)
{
    const char *const cases[][2] = {
        { "a b echo main", "not in the baseline, whose line 2 has c < d where this has echo" },
        { "a b c new d main", "not in the baseline, whose line 2 is the same but without new" },
        { "other main", "not in the baseline" },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct sighting sighting = seen(cases[i][0], 1, 8);
        answers(parse("a < z: 1 block, 8 bytes\na < b < c < d < main: 1 block, 8 bytes"), &sighting,
                1);
        cr_expect_str_eq(sighting.answer.detail, cases[i][1]);
    }
}

static size_t questions;

static bool count_question(void *context, const struct stack *where, const char *name)
{
    questions++;
    return is_gone(context, where, name);
}

Test(baseline, the_work_for_a_finding_does_not_grow_with_the_entries)
{
    enum { COUNT = 4000 };
    struct baseline *baseline = parse("");
    struct sighting *sightings = POOL_NEW(pool, struct sighting, COUNT);
    for (int i = 0; i < COUNT; i++) {
        struct sighting old = seen(pool_format(pool, "a old%d main", i), 1, 8);
        baseline_learn(baseline, &old, 1);
        sightings[i] = seen(pool_format(pool, "a new%d main", i), 1, 8);
    }
    baseline_match(baseline, sightings, COUNT, &(struct program_names){ count_question, NULL });
    cr_assert_eq(questions, (size_t)COUNT * MAX_NEIGHBOURS);
}

Test(baseline, a_bad_line_is_named)
{
    const char *const lines[] = { "a < b",
                                  "a b: 1 block, 8 bytes",
                                  "a <: 1 block, 8 bytes",
                                  ": 1 block, 8 bytes",
                                  "a: 0 blocks, 0 bytes",
                                  "a: -1 blocks, 8 bytes",
                                  "a: 99999999999999999999 blocks, 8 bytes",
                                  "a: 1 block, 8 bytes and more",
                                  "a: 1 block",
                                  "a: 1 stream, 8 bytes",
                                  "a: 2",
                                  "a <<< b: *",
                                  "<<<<<<< HEAD" };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        cr_assert_null(parse(pool_format(pool, "# c\n%s\n", lines[i])), "%s", lines[i]);
        cr_assert(text_after(failure.text, "known:2: expected"), "%s", failure.text);
    }
}

static void write_text(FILE *stream, void *text)
{
    fputs(text, stream);
}

/* Saves over a file that holds `current`, and compares what follows the heading. */
static void assert_saved(const char *current, struct baseline *baseline, bool prune,
                         const char *expected)
{
    struct baseline_changes changes;
    cr_assert(file_replace(path, 0644, write_text, (void *)current, &failure));
    cr_assert(baseline_save(baseline, path, prune, &changes, &failure), "%s", failure.text);
    struct lines lines;
    cr_assert(lines_open_file(&lines, pool, path, &failure));
    lines_next(&lines);
    cr_assert_str_eq(lines.rest, expected);
}

Test(baseline, an_update_keeps_the_highest_count_of_one_process_and_what_others_wrote)
{
    struct baseline *baseline = parse("m: 9 blocks, 90 bytes");
    struct sighting first[] = { seen("z=1 ~y w", 1, 8), seen("z=2 y v", 2, 16), seen("m", 1, 10) };
    struct sighting second[] = { seen("z=1 y w", 2, 6), seen("ns::b", 1, 1) };
    baseline_learn(baseline, first, 3);
    baseline_learn(baseline, second, 2);
    assert_saved("\xef\xbb\xbfo: 1 block, 2 bytes\r\n# why\r\nm: 4 blocks, 40 bytes\r\n"
                 "m:9 blocks,90 bytes\r\n# end",
                 baseline, false,
                 "# why\nm: 9 blocks, 90 bytes\nns::b: 1 block, 1 byte\no: 1 block, 2 bytes\n"
                 "z < y < v: 2 blocks, 16 bytes, 2 places\n"
                 "z << y < w: 2 blocks, 8 bytes, 2 places\n# end\n");
}

Test(baseline, an_update_replaces_the_entries_of_the_first_format_that_it_meets)
{
    const char *old = FORMAT_1 "# why\na < b < c < d: 3 blocks, 24 bytes\nz: 1 block, 8 bytes\n";
    const char *renewed = "# why\na < b < c < d < e: 1 block, 8 bytes\n";
    struct baseline *baseline = parse("");
    struct sighting sighting = seen("a b c d e", 1, 8);
    baseline_learn(baseline, &sighting, 1);
    assert_saved(old, baseline, false, pool_format(pool, "%sz: 1 block, 8 bytes\n", renewed));
    assert_saved(old, baseline, true, renewed);
}

Test(baseline, pruning_spares_what_was_seen_or_added_meanwhile)
{
    struct baseline *baseline = parse("gone: 1 block, 8 bytes\nkept: 2 blocks, 8 bytes");
    struct sighting sighting = seen("kept", 1, 4);
    baseline_match(baseline, &sighting, 1, &names);
    assert_saved("# fixed soon\ngone: 1 block, 8 bytes\nkept: 2 blocks, 8 bytes\n"
                 "later: 1 block, 8 bytes",
                 baseline, true, "kept: 2 blocks, 8 bytes\nlater: 1 block, 8 bytes\n");
}

Test(baseline, a_leak_is_known_with_any_frames_dropped_on_either_side)
{
    unsigned seed = 3;
    for (int round = 0; round < 500; round++) {
        const char *whole = "main", *part = "~main", *whole_line = "main", *part_line = "main";
        for (int i = 0, depth = rand_r(&seed) % 20; i < depth; i++) {
            whole = pool_format(pool, "f%d %s", i, whole);
            whole_line = pool_format(pool, "f%d < %s", i, whole_line);
            if (rand_r(&seed) % 2) {
                part = pool_format(pool, "~f%d %s", i, part);
                part_line = pool_format(pool, "f%d << %s", i, part_line);
            }
        }
        EXPECT("k", pool_format(pool, "%s: 2 blocks, 50 bytes", whole_line), seen(part, 2, 50));
        EXPECT("k", pool_format(pool, "%s: 2 blocks, 50 bytes", part_line), seen(whole, 2, 50));
    }
}
