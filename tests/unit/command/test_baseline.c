#include "report/policy/baseline.h"

#include "report/support/file.h"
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

/* Names with blanks between them. One may start with its signature: * returns a pointer, & takes
 * pointers, # takes numbers, ! is closed. */
static struct sighting seen(const char *names, uint64_t blocks, uint64_t bytes)
{
    static const char marks[] = "*&#!";
    struct sighting sighting = { .site.module = "[prog]", .amount = { blocks, bytes } };
    char *rest = pool_string(pool, names);
    for (const char *name; (name = strsep(&rest, " "));) {
        const char *mark = strchr(marks, *name);
        if (mark)
            sighting.site.signatures[sighting.site.count] =
                SIGNATURE_RETURNS_POINTER + (mark - marks);
        sighting.site.names[sighting.site.count++] = name + (mark != NULL);
    }
    return sighting;
}

/* A letter for each sighting: k for known, n for new. */
static const char *verdicts(const char *text, struct sighting *sightings, size_t count)
{
    struct baseline *baseline = parse(text);
    cr_assert(baseline, "%s", failure.text);
    baseline_match(baseline, sightings, count);
    char *letters = POOL_NEW(pool, char, count + 1);
    for (size_t i = 0; i < count; i++)
        letters[i] = sightings[i].entry ? 'k' : 'n';
    return letters;
}

#define EXPECT(letters, text, ...)                                                                 \
    do {                                                                                           \
        struct sighting all[] = { __VA_ARGS__ };                                                   \
        const char *found = verdicts(text, all, sizeof all / sizeof *all);                         \
        cr_expect_str_eq(found, letters);                                                          \
    } while (0)

Test(baseline, three_names_decide)
{
    EXPECT("kknn", "a < b < c < d: 1 block, 8 bytes", seen("a b c d", 1, 8), seen("a b c e", 5, 99),
           seen("a b e d", 1, 8), seen("e b c d", 1, 8));
}

Test(baseline, a_shortened_entry_covers_every_caller)
{
    EXPECT("kn", "a: 1 block, 8 bytes", seen("*a b c", 2, 50), seen("b a c", 2, 50));
}

Test(baseline, callers_of_a_function_that_keeps_the_block_to_itself_do_not_matter)
{
    EXPECT("kk", "a < b < main: 1 block, 8 bytes", seen("!a b main", 1, 8), seen("!a c d", 1, 30));
    EXPECT("kkn", "a < b < main: 1 block, 8 bytes", seen("#a b main", 1, 8), seen("#a c d", 1, 8),
           seen("#a e main", 1, 30));
}

Test(baseline, a_new_caller_that_is_handed_the_block_is_a_new_site)
{
    EXPECT("knn", "a < b < main: 1 block, 8 bytes", seen("*a b main", 1, 8),
           seen("*a c main", 1, 8), seen("*a test_c main", 1, 8));
    EXPECT("n", "a < b < main: 1 block, 8 bytes", seen("&a c main", 1, 9));
}

Test(baseline, any_test_may_reach_an_old_leak)
{
    EXPECT("kk", "a < test_b < main: 1 block, 8 bytes", seen("&a test_c main", 1, 9),
           seen("&a main@t.c", 1, 10));
    EXPECT("k", "a < b < main: 1 block, 8 bytes", seen("*a *b test_c main", 1, 9));
}

Test(baseline, each_program_has_its_own_main)
{
    EXPECT("k", "main@a.c: 1 block, 8 bytes", seen("main@a.c", 3, 90));
    EXPECT("n", "main@a.c: 1 block, 8 bytes", seen("main@b.c", 1, 9));
    EXPECT("k", "main@a.c: 1 block, 8 bytes", seen("main", 1, 8));
    EXPECT("n", "f < main@a.c: 1 block, 8 bytes", seen("main@b.c", 1, 8));
}

Test(baseline, this_build_dropped_frames)
{
    const char *known = "a < b < c < main: 2 blocks, 16 bytes";
    EXPECT("k", known, seen("c main", 2, 16));
    EXPECT("k", known, seen("a main", 1, 8));
    EXPECT("k", known, seen("main", 5, 40));
    EXPECT("n", known, seen("c main", 2, 18));
    EXPECT("kk", known, seen("!c main", 2, 16), seen("!c d main", 2, 16));
    EXPECT("nk", known, seen("c main", 2, 16), seen("a b c main", 2, 16));
}

Test(baseline, the_baselines_build_dropped_frames)
{
    const char *known = "c < main: 2 blocks, 24 bytes";
    EXPECT("k", known, seen("a b c main", 2, 24));
    EXPECT("kk", known, seen("a c main", 1, 8), seen("b c main", 1, 16));
    EXPECT("knk", known, seen("a c main", 1, 8), seen("new c main", 1, 5), seen("b c main", 1, 16));
    EXPECT("nk", known, seen("new c main", 1, 12), seen("c main", 2, 24));
    EXPECT("nk", known, seen("new c main", 1, 7), seen("a c main", 2, 24));
}

Test(baseline, a_leak_that_replaces_an_old_one_is_new)
{
    EXPECT("n", "old < main: 1 block, 8 bytes", seen("new main", 1, 8));
    EXPECT("n", "a < old < run < main: 1 block, 8 bytes", seen("*a new run main", 1, 8));
    EXPECT("n", "a < old < main: 1 block, 8 bytes", seen("&a new main", 1, 8));
}

Test(baseline, either_build_may_be_stripped)
{
    EXPECT("kn", "a < main: 1 block, 8 bytes", seen("[prog]", 1, 8), seen("[prog]", 1, 9));
    EXPECT("kk", "[prog]: 2 blocks, 17 bytes", seen("a main", 1, 8), seen("b main", 1, 9));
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
                                  "a < b < c < d < e < f < g: 1 block, 8 bytes",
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
    struct sighting first[] = { seen("z y x w", 1, 8), seen("z y x v", 2, 16), seen("m", 1, 10) };
    struct sighting second[] = { seen("z y x w", 2, 16), seen("ns::b", 1, 1) };
    baseline_learn(baseline, first, 3);
    baseline_learn(baseline, second, 2);
    assert_saved("\xef\xbb\xbfo: 1 block, 2 bytes\r\n# why\r\nm: 4 blocks, 40 bytes\r\n"
                 "m:9 blocks,90 bytes\r\n# end",
                 baseline, false,
                 "# why\nm: 9 blocks, 90 bytes\nns::b: 1 block, 1 byte\no: 1 block, 2 bytes\n"
                 "z < y < x < v: 3 blocks, 24 bytes\n# end\n");
}

Test(baseline, pruning_spares_what_was_seen_or_added_meanwhile)
{
    struct baseline *baseline = parse("gone: 1 block, 8 bytes\nkept: 2 blocks, 8 bytes");
    struct sighting sighting = seen("kept", 1, 4);
    baseline_match(baseline, &sighting, 1);
    assert_saved("# fixed soon\ngone: 1 block, 8 bytes\nkept: 2 blocks, 8 bytes\n"
                 "later: 1 block, 8 bytes",
                 baseline, true, "kept: 2 blocks, 8 bytes\nlater: 1 block, 8 bytes\n");
}

Test(baseline, a_leak_is_known_with_any_frames_dropped_on_either_side)
{
    unsigned seed = 3;
    for (int round = 0; round < 500; round++) {
        const char *whole = "main", *part = "main", *whole_line = "main", *part_line = "main";
        for (int i = 0, depth = rand_r(&seed) % SITE_NAMES; i < depth; i++) {
            char mark = "*&#!"[rand_r(&seed) % 4];
            whole = pool_format(pool, "%cf%d %s", mark, i, whole);
            whole_line = pool_format(pool, "f%d < %s", i, whole_line);
            if (rand_r(&seed) % 2) {
                part = pool_format(pool, "%cf%d %s", mark, i, part);
                part_line = pool_format(pool, "f%d < %s", i, part_line);
            }
        }
        EXPECT("k", pool_format(pool, "%s: 2 blocks, 50 bytes", whole_line), seen(part, 2, 50));
        EXPECT("k", pool_format(pool, "%s: 2 blocks, 50 bytes", part_line), seen(whole, 2, 50));
    }
}
