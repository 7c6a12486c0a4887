/* What Memcheck would say of a process, for its log and its XML alike. */
#ifndef BILGE_REPORT_LOGS_MEMCHECK_ERRORS_H
#define BILGE_REPORT_LOGS_MEMCHECK_ERRORS_H

#include "report/logs/losses.h"
#include "report/suppressions/valgrind_frames.h"

#define MEMCHECK_BANNER "bilge, in place of Memcheck: it checks leaks and frees, not accesses"

enum memcheck_leak_check { LEAK_CHECK_NO, LEAK_CHECK_SUMMARY, LEAK_CHECK_FULL };
enum memcheck_descriptors { TRACK_FDS_NO, TRACK_FDS_YES, TRACK_FDS_ALL };

struct memcheck_settings {
    int verbosity; /* 1 by default */
    enum memcheck_leak_check leak_check;
    unsigned shown_kinds, error_kinds; /* sets of enum leak_kinds */
    size_t resolution;                 /* frames that tell records apart, with the allocator's */
    struct valgrind_view view;
    enum memcheck_descriptors descriptors;
    bool ready_rules; /* --gen-suppressions */
    bool stops_at_first_error, lists_errors, has_time_stamps, keeps_mangled;
    const char *begin_marker, *end_marker; /* or NULL */
    const char **path_prefixes;            /* --fullpath-after */
    size_t path_prefix_count;
    const char *idle_options; /* those given that tune checks which bilge does not make, or NULL */
    const struct suppressions *rules; /* from --suppressions */
};

/* Or a loss record that is shown, which need not count as an error. */
struct memcheck_error {
    const char *kind; /* as in the XML */
    const char *text;
    const struct stack *stack;      /* or NULL */
    const char *detail;             /* or NULL */
    const struct stack *allocation; /* of the block in a bad free, or NULL */
    const char *rules;              /* with --gen-suppressions; more than one for a cycle */
    struct record_amount leaked;    /* with what it owns */
    uint64_t count;
};

struct rule_use {
    const char *name;
    const struct suppression *rule; /* NULL unless it is from --suppressions */
    uint64_t count;
    struct record_amount amount;
};

struct memcheck_result {
    const struct process *process;
    struct memcheck_error *errors; /* first those of the run, then the loss records */
    size_t count, first_loss;
    bool is_cut_short; /* by --exit-on-first-error, for which any record that is shown is one */
    uint64_t error_count, context_count, suppressed_count;
    struct record_amount in_use, suppressed;
    struct record_amount by_kind[LEAK_REACHABLE + 1];
    struct rule_use *uses;
    size_t use_count;
};

/* Not being checked is an error. */
struct memcheck_result memcheck_examine(struct report *report, const struct process *process,
                                        const struct memcheck_settings *settings);

/* These are printable. The function is NULL if it is not known. */
const char *memcheck_function(struct pool *pool, const struct valgrind_frame *frame,
                              const struct memcheck_settings *settings);
const char *memcheck_object(struct pool *pool, const struct valgrind_frame *frame);
const char *memcheck_command(struct pool *pool, const char *const *words, size_t count);

/* The address of the call, within its module. */
uint64_t memcheck_address(const struct valgrind_frame *frame);

/* "00:00:00:01.250" */
const char *memcheck_time(struct pool *pool, uint64_t nanoseconds);
uint64_t memcheck_duration(const struct process *process);

#endif
