#include "options/options.h"
#include "protocol/environment.h"
#include "text/glob.h"

#include <criterion/criterion.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static char *random_text(char *text, size_t longest, const char *alphabet, unsigned *seed)
{
    size_t length = 1 + (size_t)rand_r(seed) % longest;
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[(size_t)rand_r(seed) % strlen(alphabet)];
    text[length] = '\0';
    return text;
}

Test(options, any_value_survives_the_environment)
{
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        char values[3][9], bytes[256], message[OPTIONS_MAX_ERROR];
        struct options given = OPTIONS_DEFAULT, read = OPTIONS_DEFAULT;
        for (size_t i = 0; i < 3; i++)
            given.outputs.items[given.outputs.count++] =
                random_text(values[i], 8, "a:='\" \n", &seed);
        given.threshold = (uint64_t)rand_r(&seed) << 20;
        given.detect_leaks = round % 2;

        struct text_buffer text = TEXT_BUFFER(bytes), error = TEXT_BUFFER(message);
        options_format(&given, &text);
        cr_assert(options_parse(&read, bytes, &error), "%s", message);
        cr_assert(read.threshold == given.threshold && read.detect_leaks == given.detect_leaks);
        cr_assert_eq(read.outputs.count, 3);
        for (size_t i = 0; i < 3; i++)
            cr_assert_str_eq(read.outputs.items[i], values[i]);
    }
}

Test(options, sizes_have_binary_units)
{
    static const struct {
        const char *text;
        uint64_t bytes; /* 0 if refused */
    } sizes[] = { { "7", 7 }, { "64K", 65536 }, { "2mb", 2 << 20 }, { "1GiB", 1 << 30 },
                  { "M", 0 }, { "-1", 0 },      { "2 M", 0 },       { "16777216T", 0 } };
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        char message[OPTIONS_MAX_ERROR];
        struct text_buffer error = TEXT_BUFFER(message);
        struct options options = OPTIONS_DEFAULT;
        bool good = option_set(&options, option_find("threshold", &error), sizes[i].text, &error);
        cr_assert_eq(good ? options.threshold : 0, sizes[i].bytes, "%s", sizes[i].text);
    }
}

Test(scope, globs_agree_with_fnmatch)
{
    unsigned seed = 2;
    for (int round = 0; round < 20000; round++) {
        char pattern[7], text[9];
        random_text(pattern, 6, "ab/*?", &seed);
        random_text(text, 8, "ab/", &seed);
        cr_assert_eq(glob_matches(pattern, text), fnmatch(pattern, text, 0) == 0);
    }
}

Test(scope, options_move_the_line)
{
    struct scope scope = { 0 };
    cr_assert(scope_is_users(&scope, "/usr/local/bin/app") && scope_is_users(&scope, "/library/a"));
    cr_assert_not(scope_is_users(&scope, "/usr/bin/perl") ||
                  scope_is_users(&scope, "/lib64/ld.so"));
    scope = (struct scope){ .skip = { 1, { "vendor/*" } }, .system = true };
    cr_assert(scope_is_users(&scope, "/usr/bin/perl") && scope_is_users(&scope, "/myvendor/a.so"));
    cr_assert_not(scope_is_users(&scope, "/src/vendor/z/libz.so"));
    scope.only = (struct text_list){ 1, { "libz*" } };
    cr_assert(scope_is_users(&scope, "/usr/lib/libz.so.1"));
    cr_assert_not(scope_is_users(&scope, "/src/app") || scope_is_users(&scope, "/vendor/libz.so"));
}

Test(environment, hiding_undoes_adding)
{
    static char *const choices[] = { "A=1",
                                     "LD_PRELOAD=",
                                     "LD_PRELOAD=a.so b.so",
                                     "odd",
                                     "LD_PRELOAD=a.so:/x/libbilge.so",
                                     "LD_PRELOADED=1",
                                     "GLIBC_TUNABLES=",
                                     "GLIBC_TUNABLES=a=1:glibc.rtld.optional_static_tls=0x800" };
    unsigned seed = 3;
    for (int round = 0; round < 2000; round++) {
        const struct inheritance inheritance = { "/lib/libbilge.so", "collect=1", round % 3 };
        char *entries[5] = { 0 };
        for (int i = rand_r(&seed) % 5; i-- > 0;)
            entries[i] = choices[(size_t)rand_r(&seed) % (sizeof choices / sizeof *choices)];
        void *room = malloc(environment_room(entries, &inheritance));

        const char *preload =
            environment_get(environment_for_child(entries, NULL, room), "LD_PRELOAD");
        cr_assert(!preload || !strstr(preload, "libbilge"));

        char **child = environment_for_child(entries, &inheritance, room);
        const char *options = environment_get(child, PARENT_VARIABLE);
        cr_assert(strstr(environment_get(child, "LD_PRELOAD"), "libbilge"));
        cr_assert(strstr(options, "collect=1"));
        child = environment_hide(child, strstr(options, "hide-preload=1"), round % 2);
        for (size_t i = 0; i == 0 || entries[i - 1]; i++)
            cr_assert_eq(child[i], entries[i]);
        free(room);
    }
}
