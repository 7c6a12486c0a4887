/* Known leaks, in a file that is kept with the code. docs/ci.md tells users how they match. */
#ifndef BILGE_REPORT_POLICY_BASELINE_H
#define BILGE_REPORT_POLICY_BASELINE_H

#include "report/policy/chain.h"
#include "report/support/lines.h"

struct comment {
    const char *line;
    struct comment *next;
};

/* A statement at which an entry's keeper leaks; see chain_mark. */
struct mark {
    uint32_t value;
    bool was_seen; /* by this update */
    bool is_gone;  /* from the source, so an update drops it */
};

/* An entry with as many is held by its places alone. */
enum { MAX_MARKS = 32 };

/* Of an entry without symbols, which all of a module's leaks share, over all processes. */
struct spread {
    uint64_t stacks; /* distinct ones */
    uint64_t total;  /* of blocks, where each command line counts once */
};

struct baseline_entry {
    enum gate_kind kind;
    struct chain chain;
    struct record_amount most; /* the most that one process lost here */
    bool allows_any;           /* its count is `*` */
    uint64_t places;           /* how many lines of its keeper leak, by this chain or another */
    uint64_t commands;         /* how many distinct command lines lose by this chain */
    struct spread spread;
    struct mark *marks; /* in order */
    size_t mark_count;
    size_t line;              /* in the file */
    struct comment *comments; /* the lines above it */

    bool seen, raised, removed;
    bool accounted_for; /* some process lost all its blocks by this very chain */
    const struct chain_node *keeper;
    uint64_t commands_seen;
    struct spread spread_seen;
    size_t last_visit; /* of a search for neighbours */

    /* Of the process that was matched last. */
    size_t process_number;
    struct record_amount exact, found, resembling;
    const struct sighting *odd_one_out;
};

/* The chains of one kind form a tree, from their innermost names outward. */
struct chain_node {
    struct baseline_entry *entry; /* that ends here, or NULL */
    uint64_t places;              /* the most of any entry from here outward; 0 without one */
    uint64_t places_seen;
    const struct baseline_entry *marked; /* the first from here outward that has marks */
    bool is_called_by_test;              /* in some entry, by the next name */
};

struct baseline {
    struct pool *pool;
    /* bilge 0.1 wrote it. There three names tell entries apart, only lost blocks are listed, and
     * nothing but blocks is limited. */
    bool is_format_1;
    struct table *nodes;
    struct baseline_entry **entries;
    size_t count;
    struct comment *closing_comments;

    size_t process_number, visits;
    struct table *marks; /* of all entries */
    struct table *places_seen, *commands_seen, *stacks_seen;
    struct table *index; /* built by baseline_match, after which no entry is added */
};

/* One finding of a process. */
struct sighting {
    enum gate_kind kind;
    struct chain chain;
    struct record_amount amount;
    uint32_t command; /* a hash of its process's command line */

    struct baseline_answer answer;
    const char *old_name, *new_name; /* of a function that was renamed, or NULL */
    struct baseline_entry *entry;    /* that it counts against, or NULL */
};

/* ---- The file ---- */

struct baseline *baseline_new(struct pool *pool);
bool baseline_parse(struct baseline *baseline, struct lines *lines);

/* "block", "stream"; and whether such an entry has bytes. */
const char *baseline_unit(enum gate_kind kind);
bool baseline_counts_bytes(enum gate_kind kind);

/* Fills in a node for each link, as far as the entries go, and returns how many. */
size_t baseline_follow(struct baseline *baseline, enum gate_kind kind, const struct chain *chain,
                       struct chain_node *nodes[CHAIN_MAX_NAMES]);

/* The entry with the longest start of the chain, or NULL. */
struct baseline_entry *baseline_covering(struct baseline *baseline, enum gate_kind kind,
                                         const struct chain *chain);

/* The entry with this very chain, made without blocks if need be. */
struct baseline_entry *baseline_entry_for(struct baseline *baseline, enum gate_kind kind,
                                          const struct chain *chain);

/* Returns whether the entry lacked it. */
bool baseline_add_mark(struct baseline *baseline, struct baseline_entry *entry, uint32_t value);

bool baseline_allows(const struct baseline *baseline, const struct baseline_entry *entry,
                     struct record_amount amount);

/* Two leaks may share every frame, as the values that a parser makes do, and then differ only in
 * the commands that reach them. New tests add commands too, so only a doubling counts. */
static inline bool commands_have_doubled(uint64_t seen, uint64_t listed)
{
    return seen >= 2 * (listed ?: 1);
}

/* Other flags may give more stacks, and a new test more blocks. A new leak gives both. */
static inline bool has_spread(struct spread seen, const struct baseline_entry *entry)
{
    return seen.stacks > (entry->spread.stacks ?: 1) && seen.total > entry->spread.total &&
           seen.total > entry->most.blocks;
}

struct baseline_changes {
    size_t added, raised, removed;
};

/* Under a lock, reads the file as it is now, or starts it, and brings in the raised entries.
 * Pruning drops those that this baseline has and did not see. */
bool baseline_save(struct baseline *baseline, const char *path, bool prune,
                   struct baseline_changes *changes, struct failure *failure);

/* ---- Each call takes all the sightings of one process ---- */

/* Says whether a function, by its name without a scope, is surely gone from the modules of a stack.
 */
struct program_names {
    bool (*is_gone)(void *context, const struct stack *stack, const char *name);
    void *context;
};

/* Answers each. One process can show that another's finding is new, so match them all twice. */
void baseline_match(struct baseline *baseline, struct sighting *sightings, size_t count,
                    const struct program_names *names);

/* Adds or raises an entry for each. */
void baseline_learn(struct baseline *baseline, struct sighting *sightings, size_t count);

#endif
