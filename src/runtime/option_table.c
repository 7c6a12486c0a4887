#include "runtime/options.h"

#define FIELD(name) offsetof(struct options, name)

/* The help lists options in this order. */
const struct option_spec option_table[] = {
    { "output", "FILE", OPTION_PATHS, FOR_COMMANDS, FIELD(outputs),
      "write a report, in the format of its extension" },
    { "threshold", "SIZE", OPTION_SIZE, FOR_RUN | FOR_COLLECT | FOR_PROCESS, FIELD(threshold),
      "collect each time the heap has grown by this much" },
    { "dry-run", NULL, OPTION_FLAG, FOR_COLLECT | FOR_PROCESS, FIELD(dry_run),
      "reclaim nothing; say what reclaiming would have broken" },
    { "suppressions", "FILE", OPTION_PATHS, FOR_COMMANDS, FIELD(suppressions),
      "leaks to ignore, in LeakSanitizer's or Valgrind's syntax" },
    { "baseline", "FILE", OPTION_PATH, FOR_COMMANDS, FIELD(baseline),
      "known leaks, which do not fail the gate" },
    { "update-baseline", NULL, OPTION_FLAG, FOR_GATE | FOR_REPORT, FIELD(update_baseline),
      "add the leaks that were found to the baseline" },
    { "prune-baseline", NULL, OPTION_FLAG, FOR_GATE | FOR_REPORT, FIELD(prune_baseline),
      "remove from the baseline what was not found" },
    { "only", "GLOB", OPTION_TEXTS, FOR_COMMANDS | FOR_PROCESS, FIELD(scope.only),
      "count only these programs and libraries as yours" },
    { "skip", "GLOB", OPTION_TEXTS, FOR_COMMANDS | FOR_PROCESS, FIELD(scope.skip),
      "count these programs and libraries as the system's" },
    { "system", NULL, OPTION_FLAG, FOR_COMMANDS | FOR_PROCESS, FIELD(scope.system),
      "count those under /usr, /lib, /bin and /sbin as yours" },
    { "strict", NULL, OPTION_FLAG, FOR_GATE | FOR_REPORT, FIELD(strict),
      "also fail on what would only be listed" },
    { "show-contents", NULL, OPTION_FLAG, FOR_COMMANDS | FOR_PROCESS, FIELD(show_contents),
      "include the first bytes of lost blocks" },
    { "exec", NULL, OPTION_FLAG, FOR_RUN | FOR_COLLECT, FIELD(exec),
      "become the program, which then reports for itself" },
    { "collect", NULL, OPTION_FLAG, FOR_PROCESS, FIELD(collect),
      "reclaim lost memory, as `bilge collect` does" },
    { "detect-leaks", NULL, OPTION_FLAG, FOR_RUN | FOR_COLLECT | FOR_PROCESS, FIELD(detect_leaks),
      "with =0, make no check when a process ends" },

    { "launcher", "ADDRESS", OPTION_TEXT, FOR_PROCESS, FIELD(launcher), NULL },
    { "command-pid", "PID", OPTION_NUMBER, FOR_PROCESS, FIELD(command_pid), NULL },
    { "has-rules", NULL, OPTION_FLAG, FOR_PROCESS, FIELD(has_rules), NULL },
    { 0 },
};
