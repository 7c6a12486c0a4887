#include "report/suppressions/suppressions.h"

#include "text/text.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static struct pool *pool;
static struct failure failure;

static void set_up(void)
{
    pool = pool_new();
}

static void tear_down(void)
{
    pool_free(pool);
}

TestSuite(lsan_rules, .init = set_up, .fini = tear_down);
TestSuite(valgrind_rules, .init = set_up, .fini = tear_down);
TestSuite(rule_files, .init = set_up, .fini = tear_down);

static struct suppressions *parse_limited(const char *text, size_t frame_limit)
{
    struct suppressions *set = POOL_NEW(pool, struct suppressions, 1);
    *set = (struct suppressions){ .pool = pool, .view.callers = frame_limit };
    struct lines lines;
    bool parsed = lines_open(&lines, pool, "f.supp", text, strlen(text), &failure) &&
                  suppressions_parse(set, &lines);
    return parsed ? set : NULL;
}

static struct suppressions *parse(const char *text)
{
    struct suppressions *set = parse_limited(text, 0);
    cr_assert(set, "%s", failure.text);
    return set;
}

static void assert_refused(const char *text, const char *start_of_error)
{
    cr_assert_null(parse_limited(text, 0), "%s", text);
    cr_assert(text_after(failure.text, start_of_error), "%s", failure.text);
}

static struct module program = { .path = "/home/u/prog", .name = "prog", .is_users = true };
static struct module library = { .path = "/opt/lib/libwidget.so.1", .name = "libwidget.so.1" };

static void push(struct stack *stack, struct module *module, struct place place)
{
    struct frame *frame = POOL_NEW(pool, struct frame, 1);
    frame->module = module;
    place.symbol = place.symbol ?: place.function;
    POOL_APPEND(pool, frame->places, frame->place_count) = place;
    POOL_APPEND(pool, stack->frames, stack->frame_count) = frame;
    stack->site_frame = stack->frames[0];
    stack->site = stack->frames[0]->places;
}

/* calloc < grow (inlined) < ab_x_ab < ns::run(int) < a frame without a name < one in no module <
 * main */
static struct stack *sample(void)
{
    struct stack *stack = POOL_NEW(pool, struct stack, 1);
    stack->allocator = RECORD_CALLOC;
    push(stack, &program, (struct place){ .function = "grow", .file = "/src/vec.h", .line = 7 });
    POOL_APPEND(pool, stack->frames[0]->places, stack->frames[0]->place_count) = (struct place){
        .function = "ab_x_ab", .symbol = "ab_x_ab", .file = "/src/table.c", .line = 88
    };
    push(stack, &program, (struct place){ .function = "ns::run(int)", .symbol = "_ZN2ns3runEi" });
    push(stack, &library, (struct place){ 0 });
    push(stack, NULL, (struct place){ 0 });
    push(stack, &program, (struct place){ .function = "main" });
    return stack;
}

static bool hides(const char *text)
{
    return suppressions_match(parse(text), sample(), LEAK_DEFINITE) != NULL;
}

static const char *entry(const char *lines)
{
    return pool_format(pool, "{\nname\nMemcheck:Leak\n%s\n}\n", lines);
}

Test(lsan_rules, blanks_and_comments_are_skipped)
{
    cr_assert(hides("\n  # a comment\n\t leak:^grow$ \t\r\n"));
    cr_assert_eq(parse("# leak:grow\n\n")->count, 0);
}

Test(lsan_rules, later_hashes_and_spaces_belong_to_the_pattern)
{
    cr_assert_not(hides("leak:grow # why"));
    cr_assert_not(hides("leak: grow"));
}

Test(lsan_rules, leak_is_the_only_type)
{
    assert_refused("leak:a\nrace:x\n", "f.supp:2: expected leak:PATTERN");
    assert_refused("Leak:a", "f.supp:1:");
}

Test(lsan_rules, patterns_match_anywhere_and_mind_case)
{
    cr_assert(hides("leak:b_x"));
    cr_assert_not(hides("leak:GROW"));
}

Test(lsan_rules, a_star_is_any_run_and_a_question_mark_is_itself)
{
    cr_assert(hides("leak:gr*ow"));
    cr_assert(hides("leak:ab*_ab"));
    cr_assert_not(hides("leak:ow*gr"));
    cr_assert_not(hides("leak:gr?w"));
    cr_assert(lsan_pattern_matches("a?\\b", "xa?\\b"));
}

Test(lsan_rules, anchors)
{
    cr_assert(lsan_pattern_matches("^ab", "abc"));
    cr_assert_not(lsan_pattern_matches("^bc", "abc"));
    cr_assert(lsan_pattern_matches("^*bc", "abc"));
    cr_assert(lsan_pattern_matches("a^b", "a^b"));
    cr_assert_not(lsan_pattern_matches("ab$", "abc"));
    cr_assert(lsan_pattern_matches("ab*$", "abc"));
    cr_assert(hides("leak:grow$and the rest is ignored"));
}

Test(lsan_rules, a_piece_binds_to_its_first_occurrence)
{
    cr_assert(hides("leak:_ab$"));
    cr_assert_not(hides("leak:ab$"));
}

Test(lsan_rules, the_empty_pattern_matches_all_but_the_empty_subject)
{
    cr_assert(hides("leak:"));
    cr_assert_not(lsan_pattern_matches("", ""));
    cr_assert_not(lsan_pattern_matches("*", ""));
}

Test(lsan_rules, subjects_of_any_frame)
{
    const char *const subjects[] = { "calloc",           "/opt/lib/libwidget.so.1",
                                     "<unknown module>", "ns::run(int)",
                                     "/src/vec.h",       "grow",
                                     "/src/table.c",     "main" };
    for (size_t i = 0; i < sizeof subjects / sizeof *subjects; i++)
        cr_assert(hides(pool_format(pool, "leak:^%s$", subjects[i])), "%s", subjects[i]);
    cr_assert_not(hides("leak:_ZN2ns3runEi"));
    cr_assert_not(hides("leak:table.c:88"));
    cr_assert_not(hides("leak:malloc"));
}

Test(lsan_rules, the_first_matching_rule_takes_the_credit)
{
    struct suppressions *set = parse("leak:nothing\nleak:main\nleak:grow\n");
    cr_assert_eq(suppressions_match(set, sample(), LEAK_DEFINITE)->line, 2);
}

Test(valgrind_rules, layout_is_free_but_braces_have_their_own_lines)
{
    cr_assert(hides("# c\n  {\n\n a {name}\n # c\n\tMemcheck:Leak\n fun:calloc\n  }"));
    assert_refused("{ name\nMemcheck:Leak\nfun:calloc\n}", "f.supp:1:");
    assert_refused("{\nname\nMemcheck:Leak\nfun:calloc }", "f.supp:4: expected fun:NAME");
    assert_refused("{\nMemcheck:Leak\nfun:calloc\n}", "f.supp:3: expected a name, then TOOL:KIND");
}

Test(valgrind_rules, other_tools_and_errors_are_stepped_over)
{
    const char *const kinds[] = { "Helgrind:Race",    "drd:Leak",
                                  "Memcheck:Cond",    "Memcheck:Value8",
                                  "Memcheck:Addr16",  "Memcheck:Jump",
                                  "Memcheck:Overlap", "Memcheck:Param\nwrite(buf)" };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        const char *other = pool_format(pool, "{\nname\n%s\nfun:calloc\n}\n", kinds[i]);
        cr_assert_not(hides(other));
        cr_assert(hides(pool_format(pool, "%s%s", other, entry("fun:calloc"))));
    }
    cr_assert(hides("{\nname\nAddrcheck,Memcheck:Leak\nfun:calloc\n}"));
    assert_refused("{\nname\nMemcheck: Leak\nfun:calloc\n}", "f.supp:3:");
    assert_refused("{\nname\nMemcheck:leak\nfun:calloc\n}", "f.supp:3: expected a kind");
    assert_refused("{\nname\nMemcheck:Cond\nfun:f\n{\n", "f.supp:5: expected '}'");
}

Test(valgrind_rules, leak_kinds)
{
    cr_assert_eq(parse(entry("fun:f"))->rules->kinds, LEAK_ALL);
    cr_assert(hides(entry("match-leak-kinds: all\nfun:calloc")));
    cr_assert(hides(entry("match-leak-kinds:possible,definite\nfun:calloc")));
    cr_assert_not(hides(entry("match-leak-kinds: none\nfun:calloc")));
    cr_assert_not(hides(entry("match-leak-kinds: indirect,possible,reachable\nfun:calloc")));
    assert_refused(entry("match-leak-kinds: definite, possible\nfun:calloc"), "f.supp:4:");
}

Test(valgrind_rules, the_first_line_is_the_allocator_and_later_frames_are_free)
{
    cr_assert(hides(entry("fun:calloc\nfun:grow")));
    cr_assert_not(hides(entry("fun:grow")));
    cr_assert_not(hides(entry("fun:malloc\nfun:grow")));
    cr_assert_not(hides(entry("fun:calloc\n...\nfun:main\nfun:*")));
}

Test(valgrind_rules, inlined_calls_are_frames)
{
    cr_assert(hides(entry("fun:calloc\nfun:grow\nfun:ab_x_ab")));
    cr_assert_not(hides(entry("fun:calloc\nfun:ab_x_ab")));
}

Test(valgrind_rules, globs_cover_the_whole_subject)
{
    cr_assert(hides(entry("fun:*alloc\nfun:gr?w")));
    cr_assert_not(hides(entry("fun:alloc")));
    cr_assert_not(hides(entry("fun:calloc?")));
}

Test(valgrind_rules, functions_are_mangled_or_unknown)
{
    cr_assert(hides(entry("...\nfun:_ZN2ns3runEi\nfun:???\nobj:???\nfun:main")));
    cr_assert_not(hides(entry("...\nfun:ns::run*")));
    cr_assert(hides(entry("fun:calloc\nfun:grow.constprop.0")));
    cr_assert(hides(entry("fun:calloc\nfun:grow.localalias")));
    cr_assert_not(hides(entry("fun:calloc\nfun:*.part.0")));
}

Test(valgrind_rules, objects_are_whole_paths)
{
    cr_assert(hides(entry("...\nobj:/o*/libwidget.so*")));
    cr_assert(hides(entry("obj:*/vgpreload_memcheck-*.so\nobj:/home/u/prog")));
    cr_assert_not(hides(entry("...\nobj:libwidget.so.1")));
}

Test(valgrind_rules, sources_have_no_folder_and_perhaps_a_line)
{
    cr_assert(hides(entry("...\nsrc:vec.h\nsrc:tab*.c:88")));
    cr_assert_not(hides(entry("...\nsrc:table.c:89")));
    cr_assert_not(hides(entry("...\nsrc:/src/table.c")));
    assert_refused(entry("src:table.c:x"), "f.supp:4:");
}

Test(valgrind_rules, dots_are_any_number_of_frames)
{
    cr_assert(hides(entry("...\nfun:calloc\n...\nfun:grow\n...")));
    cr_assert(hides(entry("...\nobj:*/prog\nobj:*libwidget*")));
    cr_assert_not(hides(entry("...\nfun:main\n...\nfun:grow")));
}

Test(valgrind_rules, an_entry_needs_a_frame)
{
    assert_refused(entry(""), "f.supp:5: expected at least one");
    assert_refused(entry("...\n..."), "f.supp:6: expected at least one");
}

Test(valgrind_rules, lines_beyond_the_callers_are_dropped)
{
    const char *text = entry("fun:calloc\nfun:grow\nfun:other");
    cr_assert(suppressions_match(parse_limited(text, 2), sample(), LEAK_DEFINITE));
    cr_assert_null(suppressions_match(parse_limited(text, 3), sample(), LEAK_DEFINITE));
}

Test(valgrind_rules, allocators_go_by_valgrinds_names_too)
{
    struct stack *stack = sample();
    stack->allocator = RECORD_POSIX_MEMALIGN;
    const char *const starts[] = { "fun:memalign\nfun:posix_memalign", "fun:posix_memalign" };
    for (size_t i = 0; i < 2; i++)
        cr_assert(suppressions_match(parse(entry(pool_format(pool, "%s\nfun:grow", starts[i]))),
                                     stack, LEAK_DEFINITE));
    stack->allocator = RECORD_REALLOC;
    cr_assert(suppressions_match(parse(entry("fun:malloc\nfun:grow")), stack, LEAK_DEFINITE));
}

Test(rule_files, as_windows_saves_them)
{
    cr_assert(hides("\xef\xbb\xbfleak:^grow$\r\n\r\n"));
    cr_assert(hides("\xef\xbb\xbf{\r\nname\r\nMemcheck:Leak\r\nfun:calloc\r\n}"));
    assert_refused("leak:a\r\n\r\nb\r\n", "f.supp:3:");
    struct lines lines;
    cr_assert_not(lines_open(&lines, pool, "f", "\xff\xfel\0e\0", 6, &failure));
    cr_assert(strstr(failure.text, "UTF-16"));
}

Test(rule_files, a_line_has_a_limit)
{
    cr_assert_not(hides(pool_format(pool, "leak:%0*d", LINES_MAX_LENGTH - 5, 0)));
    assert_refused(pool_format(pool, "\nleak:%0*d", LINES_MAX_LENGTH, 0),
                   "f.supp:2: the line is longer");
}

static char *random_text(unsigned *seed, const char *alphabet, int longest)
{
    int length = 1 + rand_r(seed) % longest;
    char *text = POOL_NEW(pool, char, (size_t)length + 1);
    for (int i = 0; i < length; i++)
        text[i] = alphabet[(size_t)rand_r(seed) % strlen(alphabet)];
    return text;
}

static struct stack *stack_in(const char *function)
{
    struct stack *stack = POOL_NEW(pool, struct stack, 1);
    push(stack, &program, (struct place){ .function = function });
    return stack;
}

Test(rule_files, the_index_finds_what_a_plain_search_does)
{
    unsigned seed = 1;
    const char *text = "";
    for (int i = 0; i < 300; i++) {
        const char *start = random_text(&seed, "xxxyyyzzz^", 3);
        text = pool_format(pool, "%sleak:%sxy%s\n", text, start,
                           random_text(&seed, "xxxxyyyyzzzz*$", 9));
    }
    struct suppressions *set = parse(text);
    size_t matched = 0;
    for (int i = 0; i < 2000; i++) {
        const char *name = random_text(&seed, "xyz", 14);
        struct suppression *first = NULL;
        for (size_t r = set->count; r-- > 0;)
            if (lsan_pattern_matches(set->rules[r].patterns->text, name))
                first = &set->rules[r];
        cr_assert_eq(suppressions_match(set, stack_in(name), LEAK_DEFINITE), first, "%s", name);
        matched += first != NULL;
    }
    cr_assert(matched > 200 && matched < 1800);
}

Test(rule_files, a_ready_rule_covers_its_stack_whatever_the_name)
{
    unsigned seed = 2;
    for (int i = 0; i < 2000; i++) {
        const char *name = random_text(&seed, "aab*$^?#{}. \n\r\x01\xff", 8);
        struct stack *stack = stack_in(name);
        cr_assert(suppressions_match(parse(lsan_ready_rule(pool, stack)), stack, LEAK_DEFINITE),
                  "'%s'", name);
        const char *rule =
            valgrind_ready_rule(pool, stack, LEAK_DEFINITE, &(struct valgrind_view){ 0 });
        cr_assert(suppressions_match(parse(rule), stack, LEAK_DEFINITE), "'%s'", name);
    }
}
