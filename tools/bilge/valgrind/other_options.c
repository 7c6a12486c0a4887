#include "tools/bilge/valgrind/other_options.h"

#include <string.h>

/* Each word of a list has a blank on both sides. */
static const char MACHINERY[] =
    " aspace-minaddr avg-transtab-entry-size core-redzone-size db-command dsymutil dump-error"
    " enable-debuginfod error-limit fair-sched input-fd keep-stacktraces kernel-variant"
    " max-threads num-transtab-sectors profile-interval px-default px-file-backed resync-filter"
    " sanity-level scheduling-quantum show-emwarns sigill-diagnostics sim-hints smc-check"
    " soname-synonyms trace-notabove trace-notbelow trace-symtab-patt unw-stack-scan-frames"
    " unw-stack-scan-thresh valgrind-stacksize vex-guest-chase vex-guest-chase-cond"
    " vex-guest-chase-thresh vex-guest-max-insns vex-iropt-level vex-iropt-register-updates"
    " vex-iropt-unroll-thresh vex-regalloc-version vgdb vgdb-poll vgdb-prefix vgdb-shadow-registers"
    " xtree-compress-strings xtree-leak-file xtree-memory-file ";

static const char OTHER_CHECKS[] =
    " expensive-definedness-checks free-fill freelist-big-blocks freelist-vol"
    " ignore-range-below-sp ignore-ranges malloc-fill max-stackframe partial-loads-ok"
    " read-var-info redzone-size show-mismatched-frees show-realloc-size-zero track-origins"
    " undef-value-errors workaround-gcc296-bugs ";

static const struct refusal {
    const char *names, *harmless_values, *reason;
} REFUSALS[] = {
    { " tool ", " memcheck ", "bilge stands in for memcheck alone" },
    { " vgdb-error vgdb-stop-at db-attach wait-for-gdb ", " no none 999999999 ",
      "bilge cannot stop the program for a debugger" },
    { " xtree-memory xtree-leak ", " no none ",
      "bilge writes no xtree; `bilge run --output=FILE.pprof` writes a profile" },
    { " alignment ", " 8 16 ", "bilge's malloc aligns to 16 bytes" },
    { " realloc-zero-bytes-frees ", " yes ", "bilge's realloc frees at size 0, as glibc's does" },
    { " track-fds ", "",
      "bilge lists open descriptors (yes or all), and does not check their use" },
    { " modify-fds ", " no ", "bilge leaves the numbers of descriptors as they are" },
    { " merge-recursive-frames ", " 0 ", "bilge keeps every frame; `...` in a rule skips some" },
    { " debuginfo-server allow-mismatched-debuginfo ", " no ",
      "bilge reads only debug files that match; see --extra-debuginfo-path" },
    { " require-text-symbol ", "", "bilge wraps no functions by name, so it requires none" },
    { " debug-dump profile-flags profile-heap progress-interval stats sym-offsets trace-cfi"
      " trace-flags trace-malloc trace-redir trace-sched trace-signals trace-symtab trace-syscalls"
      " vex-iropt-verbosity ",
      " no 0 00000000 ", "it asks for output from inside Valgrind, which bilge does not have" },
};

static bool has_word(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at, word)); at++)
        if (at > list && at[-1] == ' ' && at[length] == ' ' && !strchr(word, ' '))
            return true;
    return false;
}

static const struct refusal *find_refusal(const char *name)
{
    for (size_t i = 0; i < sizeof REFUSALS / sizeof *REFUSALS; i++)
        if (has_word(REFUSALS[i].names, name))
            return &REFUSALS[i];
    return NULL;
}

bool option_has_no_bearing(const char *name, const char *value)
{
    const struct refusal *refusal = find_refusal(name);
    return refusal ? has_word(refusal->harmless_values, value) : has_word(MACHINERY, name);
}

bool option_tunes_other_check(const char *name)
{
    return has_word(OTHER_CHECKS, name);
}

const char *option_refusal(const char *name)
{
    const struct refusal *refusal = find_refusal(name);
    return refusal ? refusal->reason : NULL;
}
