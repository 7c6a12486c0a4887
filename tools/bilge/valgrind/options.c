#include "tools/bilge/valgrind/options.h"

#include "options/settings.h"
#include "report/suppressions/suppressions.h"
#include "report/suppressions/valgrind_frames.h"
#include "text/glob.h"
#include "text/text.h"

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
    "  --tool=memcheck                 -q, --quiet\n"
    "  --leak-check=no|summary|full    --error-exitcode=STATUS\n"
    "  --show-leak-kinds=KINDS         --errors-for-leak-kinds=KINDS\n"
    "  --show-reachable=no|yes         --show-possibly-lost=no|yes\n"
    "  --num-callers=COUNT             --leak-resolution=low|med|high\n"
    "  --suppressions=FILE             --gen-suppressions=no|all\n"
    "  --log-file=FILE                 --log-fd=NUMBER\n"
    "  --trace-children=no|yes         --trace-children-skip=GLOB,...\n"
    "  --child-silent-after-fork=no|yes\n"
    "\n"
    "KINDS is all, none, or some of definite,indirect,possible,reachable. Reachable\n"
    "blocks are only counted. In a log's name, %p is the pid and %q{NAME} a variable.\n"
    "Options that tune Valgrind's other checks are accepted, and have no effect.\n"
    "\n"
    "Example: bilge-valgrind -q --leak-check=full --error-exitcode=1 ./test\n";

/* Each is followed by a blank. None bears on leaks. */
static const char WITHOUT_EFFECT[] =
    " alignment allow-mismatched-debuginfo aspace-minaddr avg-transtab-entry-size db-attach"
    " default-suppressions demangle dsymutil enable-debuginfod error-limit error-markers"
    " exit-on-first-error expensive-definedness-checks extra-debuginfo-path fair-sched free-fill"
    " freelist-big-blocks freelist-vol fullpath-after ignore-range-below-sp ignore-ranges input-fd"
    " keep-debuginfo keep-stacktraces kernel-variant leak-check-heuristics main-stacksize"
    " malloc-fill max-stackframe max-threads merge-recursive-frames modify-fds"
    " num-transtab-sectors partial-loads-ok px-default px-file-backed read-inline-info"
    " read-var-info realloc-zero-bytes-frees redzone-size run-cxx-freeres run-libc-freeres"
    " show-below-main show-emwarns show-error-list show-mismatched-frees show-realloc-size-zero"
    " sigill-diagnostics sim-hints smc-check soname-synonyms time-stamp trace-children-skip-by-arg"
    " track-fds track-origins undef-value-errors unw-stack-scan-frames unw-stack-scan-thresh"
    " valgrind-stacksize vex-iropt-register-updates vgdb vgdb-error vgdb-poll vgdb-prefix"
    " vgdb-stop-at workaround-gcc296-bugs xml-user-comment ";

static bool is(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

static bool set_flag(const char *value, bool *flag)
{
    *flag = is(value, "yes");
    return *flag || is(value, "no");
}

static bool set_number(const char *value, size_t least, size_t most, size_t *field)
{
    uint64_t number = 0;
    bool valid = setting_parse_number(value, NULL, &number) && number >= least && number <= most;
    *field = number;
    return valid;
}

static bool show_kinds(const char *value, unsigned if_yes, unsigned unless_no, unsigned *kinds)
{
    bool yes;
    bool valid = set_flag(value, &yes);
    *kinds = yes ? *kinds | if_yes : *kinds & ~unless_no;
    return valid;
}

enum outcome { BAD_VALUE, ACCEPTED, UNKNOWN };

static enum outcome set_log_option(struct memcheck_settings *log, const char *name,
                                   const char *value)
{
    if (is(name, "leak-check")) {
        bool full = is(value, "yes") || is(value, "full"), none = is(value, "no");
        log->leak_check = full ? LEAK_CHECK_FULL : none ? LEAK_CHECK_NO : LEAK_CHECK_SUMMARY;
        return full || none || is(value, "summary");
    }
    if (is(name, "leak-resolution")) {
        log->resolution = is(value, "low") ? 2 : is(value, "med") ? 4 : SIZE_MAX;
        return log->resolution != SIZE_MAX || is(value, "high");
    }
    if (is(name, "show-leak-kinds"))
        return leak_kinds_parse(value, &log->shown_kinds);
    if (is(name, "errors-for-leak-kinds"))
        return leak_kinds_parse(value, &log->error_kinds);
    if (is(name, "show-reachable"))
        return show_kinds(value, LEAK_ALL, LEAK_REACHABLE | LEAK_INDIRECT, &log->shown_kinds);
    if (is(name, "show-possibly-lost"))
        return show_kinds(value, LEAK_POSSIBLE, LEAK_POSSIBLE, &log->shown_kinds);
    if (is(name, "num-callers"))
        return set_number(value, 1, VALGRIND_MAX_FRAMES, &log->callers);
    if (is(name, "gen-suppressions"))
        return set_flag(is(value, "all") ? "yes" : value, &log->ready_rules);
    return UNKNOWN;
}

static enum outcome set_option(struct valgrind_options *options, const char *name,
                               const char *value)
{
    if (is(name, "log-file")) {
        options->log_file = value;
        return *value != '\0';
    }
    if (is(name, "log-fd")) {
        options->log_file = NULL;
        return set_number(value, 0, INT_MAX, &options->log_fd);
    }
    if (is(name, "suppressions")) {
        POOL_APPEND(options->pool, options->suppressions, options->suppression_count) = value;
        return *value != '\0';
    }
    if (is(name, "trace-children-skip")) {
        options->skipped_children = value;
        return ACCEPTED;
    }
    if (is(name, "error-exitcode"))
        return set_number(value, 0, 255, &options->error_exitcode);
    if (is(name, "trace-children"))
        return set_flag(value, &options->trace_children);
    if (is(name, "child-silent-after-fork"))
        return set_flag(value, &options->silent_after_fork);
    if (strstr(WITHOUT_EFFECT, pool_format(options->pool, " %s ", name)))
        return ACCEPTED;
    return set_log_option(&options->log, name, value);
}

static bool set_switch(struct valgrind_options *options, const char *word)
{
    if (is(word, "-q") || is(word, "--quiet"))
        options->log.quiet = true;
    else if (is(word, "-v") || is(word, "--verbose"))
        options->log.quiet = false;
    else if (is(word, "-h") || is(word, "--help"))
        options->wants_help = true;
    else if (is(word, "--version"))
        options->wants_version = true;
    else
        return is(word, "-s") || is(word, "--tool=memcheck") || is(word, "--xml=no");
    return true;
}

/* `source` starts the message. */
static bool apply(struct valgrind_options *options, const char *word, const char *source,
                  struct failure *failure)
{
    if (set_switch(options, word))
        return true;
    if (text_after(word, "--tool="))
        return fail(failure, "%s'%s': bilge stands in for memcheck alone", source, word);
    if (glob_matches("--xml*", word) && !glob_matches("--xml-user-comment=*", word))
        return fail(failure, "%s'%s': bilge-valgrind writes no XML; see `bilge gate --output`",
                    source, word);
    char *value = pool_string(options->pool, text_after(word, "--") ?: "");
    const char *name = strsep(&value, "=");
    if (strchr(name, ':') && !text_after(name, "memcheck:"))
        return true; /* it is for another tool */
    enum outcome outcome =
        value ? set_option(options, text_after(name, "memcheck:") ?: name, value) : UNKNOWN;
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
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_uid != geteuid() ||
        (file.st_mode & S_IWOTH))
        return true;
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

char **valgrind_options_read(struct valgrind_options *options, struct pool *pool, char **words,
                             struct failure *failure)
{
    *options = (struct valgrind_options){
        .pool = pool,
        .log_fd = STDERR_FILENO,
        .log = { .leak_check = LEAK_CHECK_SUMMARY,
                 .shown_kinds = LEAK_DEFINITE | LEAK_POSSIBLE,
                 .error_kinds = LEAK_DEFINITE | LEAK_POSSIBLE,
                 .callers = 12,
                 .resolution = SIZE_MAX },
    };
    const char *home = getenv("HOME");
    if ((home && !apply_file(options, home, failure)) ||
        !apply_text(options, getenv(VARIABLE) ?: "", VARIABLE ": ", failure) ||
        !apply_file(options, ".", failure))
        return NULL;
    for (; *words && **words == '-'; words++) {
        if (is(*words, "--"))
            return words + 1;
        if (!apply(options, *words, "", failure))
            return NULL;
    }
    return words;
}
