/* What every format is written from: processes, their lost blocks, and stacks with symbols.
 *
 * Everything lives in the report's pool. Strings hold raw bytes (see printable.h), and are NULL
 * where nothing is known. Modules, frames and stacks are shared by all processes. */
#ifndef BILGE_REPORT_MODEL_MODEL_H
#define BILGE_REPORT_MODEL_MODEL_H

#include "record/format.h"
#include "report/model/story.h"
#include "report/model/verdict.h"
#include "report/support/pool.h"

#include <stdbool.h>
#include <stddef.h>

enum module_symbols {
    SYMBOLS_UNREAD,
    SYMBOLS_LINES,    /* functions, files and lines */
    SYMBOLS_NAMES,    /* a full symbol table */
    SYMBOLS_STRIPPED, /* exported names at most */
    SYMBOLS_GONE,     /* the file was removed or replaced, and no debug file has its build id */
};

struct module {
    const char *path;
    const char *name;      /* the last part of the path */
    const char *build_id;  /* in hexadecimal, or "" */
    const char *real_path; /* without links; set by report_name_as_valgrind */
    bool is_users;
    bool was_unloaded; /* by the time of some process's check */
    enum module_symbols symbols;
    uint32_t *functions; /* see symbols/functions.h; none until they are needed */
    size_t function_count;
    struct debug_info *debug_info; /* private to symbols/ */
};

/* What a function's type says about who is to blame for a block that it allocates. */
enum signature {
    SIGNATURE_UNKNOWN,
    SIGNATURE_RETURNS_POINTER, /* or a struct, which may hold one */
    SIGNATURE_TAKES_POINTERS,  /* through which it may hand the block over */
    SIGNATURE_NUMBERS,         /* it has no way to, but its caller may choose the size */
    SIGNATURE_CLOSED,          /* it has no way to */
};

/* What a function does with the block that a call gives it. */
enum result_use { RESULT_UNKNOWN, RESULT_RETURNED, RESULT_KEPT };

/* One function at a call. */
struct place {
    const char *function; /* demangled */
    const char *symbol;   /* as the linker knows it; NULL only if `function` is */
    const char *file;
    uint32_t line;          /* or 0 */
    const char *source;     /* the text of that line, once the place has been a stack's site */
    bool is_wrapper;        /* it allocates for its caller, as xmalloc and std::vector do */
    bool is_library;        /* of a language's standard library, wherever that is linked */
    bool is_inlined_widely; /* it is inlined here, and at some other call */
    enum signature signature;
    enum result_use result;
    /* Only among `valgrind_places`, whose symbols keep their suffixes. */
    const char *plain_symbol;
    bool is_declared_elsewhere; /* it is inlined from another unit, and Valgrind may not name it */
};

struct frame {
    struct module *module; /* or NULL */
    uint64_t offset;       /* of the return address */
    /* Inlined functions first. At least one, perhaps empty, once the frame has its symbols. */
    struct place *places;
    size_t place_count;
    struct place *valgrind_places; /* the same, after report_name_as_valgrind */
    size_t valgrind_place_count;
    const struct place *callee; /* the function that the call instruction names, or NULL */
    bool lacks_table;           /* to unwind it by */
    bool has_results;           /* the code has been read for each place's `result` */
};

/* The one that the others are inlined into. */
static inline struct place *frame_function(const struct frame *frame)
{
    return &frame->places[frame->place_count - 1];
}

struct stack {
    enum record_allocator allocator;
    struct frame **frames; /* from the allocator's caller outward */
    size_t frame_count;
    bool is_too_deep;                      /* as in struct record_stack */
    uint32_t shared_frames, spared_frames; /* as in struct record_stack, from every process */
    /* Where to look first: the user's own code, past wrappers and constructors. NULL if there are
     * no frames. */
    const struct frame *site_frame;
    const struct place *site;
};

/* A block from `stack` points to the block of the next edge. */
struct edge {
    struct stack *stack;
    uint64_t offset, block_size;
    const char *field; /* "struct node.parent", where the debug information settles it */
};

/* A class of like cycles. */
struct cycle {
    struct group *group;
    enum record_shape shape;
    uint64_t count, smallest, largest, loop_length;
    struct edge *edges;
    size_t edge_count;
};

/* Blocks of one kind from one stack with one owner. */
struct group {
    enum record_kind kind;
    struct stack *stack;
    struct record_amount amount, reclaimed;
    struct record_amount retained; /* with all that it owns, less what is suppressed */
    uint64_t generations[RECORD_GENERATIONS];
    const unsigned char *contents; /* only with `show_contents` */
    size_t contents_size;
    uint64_t sample;           /* as in struct record_group */
    const struct story *story; /* of that block, if it was traced */
    struct cycle *cycle;       /* of each member */
    struct group *owner;
    const struct group
        *holder;             /* of a mapping, which is a finding of its own: a lost group or NULL */
    size_t descendant_count; /* all that it owns follows it: group[1] to group[descendant_count] */
    const char *suppressed_by;       /* the rule; see group_suppress */
    struct baseline_answer baseline; /* this and the next, of a finding */
    struct judgement judgement;
};

struct note {
    enum record_note_kind kind;
    const char *text;
    struct stack *stack, *other_stack; /* or NULL */
    uint64_t count;
    const struct path *path; /* to a zombie, or NULL */
    bool is_suppressed;
    struct baseline_answer baseline;
    struct judgement judgement;
};

/* One that is open. Those above 2 that the process opened are also in RECORD_DESCRIPTOR groups,
 * unless a lost stream stands for them. */
struct descriptor {
    uint32_t number;
    bool is_inherited;
    const char *target;  /* "/etc/passwd", "socket:[1234]"; NULL for most in a running process */
    struct stack *stack; /* NULL if inherited or unseen; it has symbols if a shown group has it */
    uint64_t memory_bytes;
};

/* Why a process has no check. */
enum absence {
    ABSENCE_OTHER,
    ABSENCE_KILLED, /* SIGKILL is, or could be, all that kept it from its check */
    ABSENCE_TURNED_OFF,
};

struct process {
    enum record_purpose purpose;
    struct record_process about; /* pid, times, ending and mode; the launcher may correct them */
    const char **command;
    size_t argument_count;
    const char *rules; /* the program's own suppressions */
    /* In the command of a run: how many processes the run listed, from this one on. Else 0. */
    size_t run_size;

    const char *unchecked; /* the cause and what to do; NULL if it was checked */
    enum absence absence;
    struct baseline_answer baseline; /* this and the next, of its being unchecked */
    struct judgement judgement;
    /* The kernel may hold pointers, so what it has probably lost is recorded as possibly lost. */
    bool has_unknown_roots;
    struct stack *exit_stack; /* if it called exit with a failure, or NULL */

    struct module **modules; /* the program first */
    size_t module_count;
    struct record_totals totals;
    struct record_collector collector;
    struct record_moment *timeline;
    size_t moment_count;

    /* All kinds, each tree in preorder, in an order that is the same on every run. The stacks of
     * reachable groups, and of possible ones without `show_possible`, have no symbols until
     * report_symbolize is called. */
    struct group *groups;
    size_t group_count;
    struct note *notes;
    size_t note_count;
    struct descriptor *descriptors; /* in order of number */
    size_t descriptor_count;
    struct stack **stacks; /* by their index in the record, to answer RECORD_QUERY */
    size_t stack_count;

    struct live_heap *live; /* NULL unless it was profiled */

    /* The rest is derived by process_settle, and leaves out what is suppressed. A finding is a
     * group with no owner: lost blocks, streams or, with `show_possible`, possible blocks. */
    struct group **findings; /* largest first */
    size_t finding_count;
    struct record_amount by_kind[RECORD_KINDS];
    struct record_amount lost, suppressed;
    uint64_t cycle_count;
};

struct report_settings {
    bool show_contents;
    bool show_possible;
    bool show_all;               /* every finding and frame in text, not only the first */
    const char *debug_folder;    /* searched for separate debug files, before /usr/lib/debug */
    const char *const *wrappers; /* patterns for functions that are never the site */
    size_t wrapper_count;
    /* Asked once for each module. NULL means module_is_users_by_default, or what a saved record
     * says. */
    bool (*is_users)(const char *path, void *context);
    void *context;
};

struct report {
    struct pool *pool;
    struct report_settings settings;
    struct process **processes; /* the first is the one that was started */
    size_t process_count;
    const char **remarks; /* lines that close the report, such as unused rules */
    size_t remark_count;
    bool has_verdict; /* one is wanted; rules_conclude fills it in */
    struct verdict verdict;
    const struct report *earlier; /* if set, findings are compared with this report's */
    const struct report *since;   /* if set, live heaps' growth is measured from this report's */
    struct catalog *catalog;      /* private: the shared modules, frames and stacks */
};

/* Appends to `processes`, which the caller may reorder. */
void report_add_process(struct report *report, struct process *process);

/* The status that a shell would give for the first run whose command failed, or 0. */
int report_failure_status(const struct report *report);

void report_add_remark(struct report *report, const char *text);

/* Takes a group's blocks out of the totals and the findings, at the next process_settle. */
void group_suppress(struct group *group, const char *rule, bool with_what_it_owns);

/* Derives the findings and totals again. Judgements are kept. */
void process_settle(struct report *report, struct process *process);

/* Whether groups of this kind are findings. */
bool report_shows_kind(const struct report *report, const struct process *process,
                       enum record_kind kind);

bool module_is_users_by_default(const char *path);

/* Whether any frame is in a module of the user's. */
bool stack_is_users(const struct stack *stack);

/* Whether outer frames are missing. */
bool stack_is_cut(const struct stack *stack);

/* The root if its stack is the user's, else the first unsuppressed group under it whose stack is,
 * else NULL. */
const struct group *finding_users_part(const struct group *finding);

bool process_has_users_code(const struct process *process);

/* The same, or nothing is known of its code. */
bool process_may_be_users(const struct process *process);

/* Its executable's name without the folder, or "". */
const char *process_program_name(const struct process *process);

/* The frames that are left without the C library's start-up code at the outer end. */
size_t stack_depth(const struct stack *stack);

/* An order that does not depend on addresses. */
int stack_compare(const struct stack *a, const struct stack *b);

bool module_is_glibc(const struct module *module);
bool module_is_bilge(const struct module *module); /* bilge 0.1 left its own frames in stacks */
bool kind_is_lost(enum record_kind kind);
bool note_kind_is_bad_free(enum record_note_kind kind);
bool note_is_bad_free(const struct note *note);

/* "malloc", "operator new(unsigned long)"; and as the linker knows it: "malloc", "_Znwm". */
const char *allocator_name(enum record_allocator allocator);
const char *allocator_symbol(enum record_allocator allocator);

/* Without the version, or the suffix that an optimiser gives to its copies of a function. Both
 * differ from build to build. */
size_t symbol_plain_length(const char *symbol);

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Larger first. */
int amount_compare(struct record_amount a, struct record_amount b);

static inline void amount_add(struct record_amount *sum, struct record_amount amount)
{
    sum->blocks += amount.blocks;
    sum->bytes += amount.bytes;
}

#endif
