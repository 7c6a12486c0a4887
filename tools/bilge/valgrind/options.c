#include "tools/bilge/valgrind/options.h"

#include "options/memcheck.h"
#include "options/settings.h"
#include "text/text.h"
#include "tools/bilge/session/session.h"
#include "tools/bilge/valgrind/other_options.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define VARIABLE "VALGRIND_OPTS"
#define RC_FILE ".valgrindrc"

const char valgrind_help[] =
    "Usage: bilge-valgrind [OPTION...] PROGRAM [ARGUMENT...]\n"
    "Stands in for Valgrind's Memcheck. It checks leaks and frees, not accesses.\n"
    "\n"
    "  -q, --quiet    -v, --verbose    -s, --show-error-list=no|yes\n"
    "  --leak-check=no|summary|full    --leak-resolution=low|med|high\n"
    "  --show-leak-kinds=KINDS         --errors-for-leak-kinds=KINDS\n"
    "  --show-reachable=no|yes         --show-possibly-lost=no|yes\n"
    "  --leak-check-heuristics=LIST    --track-fds=no|yes|all\n"
    "  --run-libc-freeres=yes|no       --run-cxx-freeres=yes|no\n"
    "  --error-exitcode=STATUS         --exit-on-first-error=no|yes\n"
    "  --suppressions=FILE             --gen-suppressions=no|all\n"
    "  --default-suppressions=yes|no   --error-markers=BEGIN,END\n"
    "  --log-file=FILE                 --log-fd=NUMBER  --log-socket=IP:PORT\n"
    "  --xml=yes  --xml-file=FILE      --xml-fd=NUMBER  --xml-socket=IP:PORT\n"
    "  --xml-user-comment=TEXT         --time-stamp=no|yes\n"
    "  --num-callers=COUNT             --show-below-main=no|yes\n"
    "  --demangle=yes|no               --fullpath-after=TEXT\n"
    "  --read-inline-info=yes|no       --keep-debuginfo=no|yes\n"
    "  --extra-debuginfo-path=DIR      --main-stacksize=BYTES\n"
    "  --trace-children=no|yes         --child-silent-after-fork=no|yes\n"
    "  --trace-children-skip=GLOB,...  --trace-children-skip-by-arg=GLOB,...\n"
    "  --tool=memcheck                 --command-line-only=no|yes\n"
    "\n"
    "KINDS is all, none, or some of definite,indirect,possible,reachable. In a\n"
    "file's name, %p is the pid, %n a count of processes and %q{NAME} a variable.\n"
    "Options that tune Valgrind itself, or its other checks, have no effect.\n"
    "The rest are refused, each with its reason.\n"
    "\n"
    "Example: bilge-valgrind -q --leak-check=full --error-exitcode=1 ./test\n";

enum outcome { BAD_VALUE, ACCEPTED, UNKNOWN };

static bool is(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

static bool set_flag(const char *value, bool *flag)
{
    *flag = is(value, "yes");
    return *flag || is(value, "no");
}

static bool set_opposite(const char *value, bool *flag)
{
    *flag = is(value, "no");
    return *flag || is(value, "yes");
}

static bool set_number(const char *value, size_t least, size_t most, size_t *field)
{
    uint64_t number = 0;
    bool valid = setting_parse_number(value, NULL, &number) && number >= least && number <= most;
    *field = number;
    return valid;
}

static bool set_bits(const char *value, unsigned if_yes, unsigned unless_no, unsigned *bits)
{
    bool yes;
    bool valid = set_flag(value, &yes);
    *bits = yes ? *bits | if_yes : *bits & ~unless_no;
    return valid;
}

static bool set_status(const char *value, int *status)
{
    size_t size;
    bool valid = set_number(value + (*value == '-'), 0, INT_MAX, &size);
    *status = *value == '-' ? -(int)size : (int)size;
    return valid;
}

static bool set_heuristics(struct valgrind_options *options, const char *value)
{
    options->request &= ~(unsigned)MEMCHECK_HEURISTICS;
    char *rest = pool_string(options->pool, value);
    for (const char *word; (word = strsep(&rest, ","));) {
        unsigned bits = is(word, "all")                   ? MEMCHECK_HEURISTICS
                        : is(word, "stdstring")           ? MEMCHECK_STD_STRING
                        : is(word, "length64")            ? MEMCHECK_LENGTH_64
                        : is(word, "newarray")            ? MEMCHECK_NEW_ARRAY
                        : is(word, "multipleinheritance") ? MEMCHECK_MULTIPLE_INHERITANCE
                                                          : 0;
        if (!bits && !is(value, "none"))
            return false;
        options->request |= bits;
    }
    return true;
}

static enum outcome set_check_option(struct valgrind_options *options, const char *name,
                                     const char *value)
{
    struct memcheck_settings *memcheck = &options->memcheck;
    if (is(name, "leak-check")) {
        bool full = is(value, "yes") || is(value, "full"), none = is(value, "no");
        memcheck->leak_check = full ? LEAK_CHECK_FULL : none ? LEAK_CHECK_NO : LEAK_CHECK_SUMMARY;
        return full || none || is(value, "summary");
    }
    if (is(name, "leak-resolution")) {
        memcheck->resolution = is(value, "low") ? 2 : is(value, "med") ? 4 : SIZE_MAX;
        return memcheck->resolution != SIZE_MAX || is(value, "high");
    }
    if (is(name, "show-leak-kinds"))
        return leak_kinds_parse(value, &memcheck->shown_kinds);
    if (is(name, "errors-for-leak-kinds"))
        return leak_kinds_parse(value, &memcheck->error_kinds);
    if (is(name, "show-reachable"))
        return set_bits(value, LEAK_ALL, LEAK_REACHABLE, &memcheck->shown_kinds);
    if (is(name, "show-possibly-lost"))
        return set_bits(value, LEAK_POSSIBLE, LEAK_POSSIBLE, &memcheck->shown_kinds);
    if (is(name, "leak-check-heuristics"))
        return set_heuristics(options, value);
    if (is(name, "run-libc-freeres"))
        return set_bits(value, MEMCHECK_RELEASE_LIBC, MEMCHECK_RELEASE_LIBC, &options->request);
    if (is(name, "run-cxx-freeres"))
        return set_bits(value, MEMCHECK_RELEASE_CXX, MEMCHECK_RELEASE_CXX, &options->request);
    if (is(name, "error-exitcode"))
        return set_status(value, &options->error_exitcode);
    if (is(name, "exit-on-first-error"))
        return set_flag(value, &memcheck->stops_at_first_error);
    if (is(name, "default-suppressions"))
        return set_flag(value, &options->default_suppressions);
    if (is(name, "suppressions")) {
        POOL_APPEND(options->pool, options->suppressions, options->suppression_count) = value;
        return *value != '\0';
    }
    if (is(name, "track-fds")) {
        memcheck->descriptors = is(value, "all")   ? TRACK_FDS_ALL
                                : is(value, "yes") ? TRACK_FDS_YES
                                                   : TRACK_FDS_NO;
        return memcheck->descriptors != TRACK_FDS_NO || is(value, "no");
    }
    return UNKNOWN;
}

static enum outcome set_stack_option(struct valgrind_options *options, const char *name,
                                     const char *value)
{
    struct memcheck_settings *memcheck = &options->memcheck;
    if (is(name, "num-callers"))
        return set_number(value, 1, VALGRIND_MAX_FRAMES, &memcheck->view.callers);
    if (is(name, "show-below-main"))
        return set_flag(value, &memcheck->view.shows_below_main);
    if (is(name, "read-inline-info"))
        return set_opposite(value, &memcheck->view.hides_inlined);
    if (is(name, "keep-debuginfo"))
        return set_flag(value, &memcheck->view.keeps_debug_info);
    if (is(name, "demangle"))
        return set_opposite(value, &memcheck->keeps_mangled);
    if (is(name, "fullpath-after"))
        POOL_APPEND(options->pool, memcheck->path_prefixes, memcheck->path_prefix_count) = value;
    else if (is(name, "extra-debuginfo-path"))
        options->debug_folder = value;
    else
        return UNKNOWN;
    return ACCEPTED;
}

static enum outcome set_destination(struct destination *destination, const char *name,
                                    const char *value)
{
    const char *type = strchr(name, '-') + 1;
    if (!is(type, "fd") && !is(type, "file") && !is(type, "socket"))
        return UNKNOWN;
    *destination = (struct destination){ is(type, "fd")     ? TO_DESCRIPTOR
                                         : is(type, "file") ? TO_FILE
                                                            : TO_SOCKET,
                                         name, .value = value };
    return *value != '\0';
}

static enum outcome set_output_option(struct valgrind_options *options, const char *name,
                                      const char *value)
{
    struct memcheck_settings *memcheck = &options->memcheck;
    if (is(name, "xml"))
        return set_flag(value, &options->writes_xml);
    if (is(name, "time-stamp"))
        return set_flag(value, &memcheck->has_time_stamps);
    if (is(name, "gen-suppressions"))
        return set_flag(is(value, "all") ? "yes" : value, &memcheck->ready_rules);
    if (is(name, "show-error-list"))
        return set_flag(is(value, "all") ? "yes" : value, &memcheck->lists_errors);
    if (is(name, "xml-user-comment")) {
        options->xml_comment = value;
        return ACCEPTED;
    }
    if (is(name, "error-markers")) {
        char *rest = pool_string(options->pool, value);
        memcheck->begin_marker = strsep(&rest, ",");
        memcheck->end_marker = rest;
        return ACCEPTED;
    }
    return text_after(name, "log-")   ? set_destination(&options->log, name, value)
           : text_after(name, "xml-") ? set_destination(&options->xml, name, value)
                                      : UNKNOWN;
}

static enum outcome set_process_option(struct valgrind_options *options, const char *name,
                                       const char *value)
{
    if (is(name, "trace-children"))
        return set_bits(value, MEMCHECK_TRACE_CHILDREN, MEMCHECK_TRACE_CHILDREN, &options->request);
    if (is(name, "child-silent-after-fork"))
        return set_flag(value, &options->silent_after_fork);
    if (is(name, "main-stacksize"))
        return set_number(value, 0, SIZE_MAX, &options->stack_size);
    if (is(name, "command-line-only"))
        return set_flag(value, &(bool){ false }); /* it has been looked for already */
    if (is(name, "trace-children-skip"))
        options->skipped_programs = value;
    else if (is(name, "trace-children-skip-by-arg"))
        options->skipped_arguments = value;
    else
        return UNKNOWN;
    return ACCEPTED;
}

static enum outcome set_option(struct valgrind_options *options, const char *name,
                               const char *value)
{
    static enum outcome (*const setters[])(struct valgrind_options *, const char *,
                                           const char *) = { set_check_option, set_stack_option,
                                                             set_output_option,
                                                             set_process_option };
    const char **idle = &options->memcheck.idle_options;
    if (option_tunes_other_check(name) && !is(value, "no"))
        *idle = pool_format(options->pool, "%s --%s=%s", *idle ?: "", name, value);
    enum outcome outcome =
        option_tunes_other_check(name) || option_has_no_bearing(name, value) ? ACCEPTED : UNKNOWN;
    for (size_t i = 0; i < sizeof setters / sizeof *setters && outcome == UNKNOWN; i++)
        outcome = setters[i](options, name, value);
    return outcome;
}

static bool set_switch(struct valgrind_options *options, const char *word)
{
    if (is(word, "-q") || is(word, "--quiet"))
        options->memcheck.verbosity--;
    else if (is(word, "-v") || is(word, "--verbose"))
        options->memcheck.verbosity++;
    else if (is(word, "-s"))
        options->memcheck.lists_errors = true;
    else if (is(word, "-h") || is(word, "--help") || is(word, "--help-debug") ||
             is(word, "--help-dyn-options"))
        options->wants_help = true;
    else if (is(word, "--version"))
        options->wants_version = true;
    else
        return is(word, "-d");
    return true;
}

/* `source` starts the message. */
static bool apply(struct valgrind_options *options, const char *word, const char *source,
                  struct failure *failure)
{
    POOL_APPEND(options->pool, options->words, options->word_count) = word;
    if (set_switch(options, word))
        return true;
    char *value = pool_string(options->pool, text_after(word, "--") ?: "");
    const char *name = strsep(&value, "=");
    if (strchr(name, ':') && !text_after(name, "memcheck:"))
        return true; /* it is for another tool */
    name = text_after(name, "memcheck:") ?: name;
    enum outcome outcome = value ? set_option(options, name, value) : UNKNOWN;
    if (outcome != ACCEPTED && value && option_refusal(name))
        return fail(failure, "%s'%s': %s", source, word, option_refusal(name));
    return outcome == ACCEPTED ||
           fail(failure, "%s%s '%s'; see `bilge-valgrind --help`", source,
                outcome == UNKNOWN ? "unknown option" : "bad value in", word);
}

static bool apply_text(struct valgrind_options *options, const char *text, const char *source,
                       struct failure *failure)
{
    char *rest = pool_string(options->pool, text);
    for (const char *word; (word = strsep(&rest, " \t\r\n"));)
        if (*word && !apply(options, word, source, failure))
            return false;
    return true;
}

/* A file that someone else could have written is not obeyed. */
static bool apply_file(struct valgrind_options *options, const char *folder,
                       struct failure *failure)
{
    const char *path = pool_format(options->pool, "%s/" RC_FILE, folder);
    struct stat file;
    if (stat(path, &file) != 0)
        return true;
    if (!S_ISREG(file.st_mode) || file.st_uid != geteuid() || (file.st_mode & S_IWOTH)) {
        complain("%s is not read: it must be a file of yours that others cannot write", path);
        return true;
    }
    struct lines lines;
    if (!lines_open_file(&lines, options->pool, path, failure))
        return false;
    for (const char *line; (line = lines_next(&lines));) {
        const char *source = pool_format(options->pool, "%s:%zu: ", path, lines.number);
        if (*line != '#' && !apply_text(options, line, source, failure))
            return false;
    }
    return true;
}

static bool is_here(const char *folder)
{
    struct stat here, there;
    return folder && stat(".", &here) == 0 && stat(folder, &there) == 0 &&
           here.st_dev == there.st_dev && here.st_ino == there.st_ino;
}

static bool apply_surroundings(struct valgrind_options *options, struct failure *failure)
{
    const char *home = getenv("HOME");
    return (!home || apply_file(options, home, failure)) &&
           apply_text(options, getenv(VARIABLE) ?: "", VARIABLE ": ", failure) &&
           (is_here(home) || apply_file(options, ".", failure));
}

static bool is_command_line_only(char **words)
{
    bool only = false;
    for (; *words && **words == '-' && !is(*words, "--"); words++)
        if (text_after(*words, "--command-line-only="))
            only = is(*words, "--command-line-only=yes");
    return only;
}

static bool settle(struct valgrind_options *options, struct failure *failure)
{
    if (options->writes_xml && options->xml.type == TO_NOWHERE)
        return fail(failure, "--xml=yes needs --xml-file, --xml-fd or --xml-socket");
    if (options->memcheck.stops_at_first_error && !options->error_exitcode)
        return fail(failure, "--exit-on-first-error=yes needs --error-exitcode");
    if (options->writes_xml)
        options->memcheck.leak_check = LEAK_CHECK_FULL;
    return true;
}

char **valgrind_options_read(struct valgrind_options *options, struct pool *pool, char **argv,
                             struct failure *failure)
{
    *options = (struct valgrind_options){
        .pool = pool,
        .log = { .type = TO_DESCRIPTOR, .option = "log-fd", .value = "2" },
        .request = MEMCHECK_LIST_REACHABLE | MEMCHECK_HEURISTICS | MEMCHECK_RELEASE_LIBC |
                   MEMCHECK_RELEASE_CXX,
        .default_suppressions = true,
        .memcheck = { .verbosity = 1,
                      .leak_check = LEAK_CHECK_SUMMARY,
                      .shown_kinds = LEAK_DEFINITE | LEAK_POSSIBLE,
                      .error_kinds = LEAK_DEFINITE | LEAK_POSSIBLE,
                      .resolution = SIZE_MAX,
                      .view.callers = 12 },
    };
    POOL_APPEND(pool, options->words, options->word_count) = *argv ?: "bilge-valgrind";
    char **words = argv + (*argv != NULL);
    if (!is_command_line_only(words) && !apply_surroundings(options, failure))
        return NULL;
    for (; *words && **words == '-' && !is(*words, "--"); words++)
        if (!apply(options, *words, "", failure))
            return NULL;
    return settle(options, failure) ? words + (*words && is(*words, "--")) : NULL;
}
