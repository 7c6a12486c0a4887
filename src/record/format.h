/* The one format between a process and the reports.
 *
 * A record is a header, then sections, then an empty RECORD_END section. A section is an array of
 * one struct, little-endian, padded with zeros to a multiple of 8 bytes. Readers skip sections that
 * they do not know and take missing trailing fields as zero, so a new section or last field needs
 * no new version. Fields named as strings are offsets into RECORD_STRINGS, where offset 0 is "".
 * Other references are indexes into a section, or RECORD_NONE.
 *
 * From version 2 on, the count of RECORD_END is the record_checksum of all that comes before it. */
#ifndef BILGE_RECORD_FORMAT_H
#define BILGE_RECORD_FORMAT_H

#include "record/calls.h"

#include <stdbool.h>
#include <stdint.h>

#define RECORD_MAGIC "BILGEREC"
#define RECORD_NONE UINT32_MAX

enum { RECORD_VERSION = 2, RECORD_MAX_FRAMES = 30, RECORD_MAX_BUILD_ID = 32 };

enum record_purpose {
    RECORD_FINAL = 1, /* the check at the end of a process */
    RECORD_INTERIM,   /* a check after which the process goes on */
    /* Asks which stacks the rules suppress. Each group is a direct loss at one stack; the reply is
     * one byte for each stack, not zero if its blocks must be kept. */
    RECORD_QUERY,
};

struct record_header {
    char magic[8];
    uint32_t version;
    uint32_t purpose;
};

enum record_section_type {
    RECORD_END,
    RECORD_STRINGS,   /* char: NUL-terminated runs of any bytes */
    RECORD_PROCESS,   /* one struct record_process */
    RECORD_COMMAND,   /* char: the arguments, each NUL-terminated */
    RECORD_RULES,     /* char: suppressions that the program supplies itself */
    RECORD_TOTALS,    /* one struct record_totals; absent if the process was not checked */
    RECORD_COLLECTOR, /* one struct record_collector */
    RECORD_MODULES,
    RECORD_FRAMES,
    RECORD_STACKS,
    RECORD_GROUPS,
    RECORD_CYCLES,
    RECORD_EDGES,
    RECORD_NOTES,
    RECORD_TIMELINE,
    RECORD_CONTENTS, /* char: leaked bytes, only with --show-contents */
    /* The live heap, in the checks that profile it. */
    RECORD_LIVE_PROFILE, /* one struct record_live_profile */
    RECORD_SAMPLES,
    RECORD_LIVE_SITES,
    RECORD_SITE_HISTORY, /* struct record_amount: for each site, one for each sample */
    RECORD_LIVE,
    RECORD_LINKS,
    RECORD_LIVE_CYCLES,
    RECORD_EXIT, /* one struct record_exit, if exit was called with a failure, or exec was called */
    RECORD_DESCRIPTORS,
    RECORD_SECTION_TYPES,
    /* Sections that the command line adds to a saved record start here. */
    RECORD_FIRST_SAVED_SECTION = 256,
};

struct record_section {
    uint32_t type;
    uint32_t item_size;
    uint64_t count;
};

enum record_ending {
    RECORD_RUNNING,
    RECORD_RETURNED, /* from main, or its last thread ended */
    RECORD_EXITED,   /* through exit, _exit or quick_exit */
    RECORD_SIGNALLED,
    RECORD_ENDED_UNSEEN, /* only its parent knows how; never sent by a process */
    RECORD_REPLACED,     /* by exec; such a record is interim, since the call may fail */
    RECORD_ENDINGS,
};

enum record_mode { RECORD_CHECKING, RECORD_DRY_RUN, RECORD_RECLAIMING };

struct record_process {
    uint32_t pid, ppid;
    uint64_t started_ns; /* since 1970 */
    uint64_t written_ns;
    uint32_t ending;
    uint32_t status; /* the exit status, or the signal */
    uint32_t mode;
    uint32_t forked; /* 1 if it has run no program of its own since fork */
};

struct record_amount {
    uint64_t blocks, bytes;
};

static inline void record_amount_add(struct record_amount *amount, struct record_amount more)
{
    amount->blocks += more.blocks;
    amount->bytes += more.bytes;
}

static inline void record_amount_subtract(struct record_amount *amount, struct record_amount less)
{
    amount->blocks -= less.blocks;
    amount->bytes -= less.bytes;
}

/* Requested sizes. In a forked child, only what it allocated itself. */
struct record_totals {
    struct record_amount reachable; /* ignored blocks too */
    struct record_amount allocated; /* over the whole life; bytes as the heap rounded them */
    uint64_t peak_bytes;
};

enum record_trigger {
    RECORD_BY_GROWTH,
    RECORD_BY_PRESSURE,
    RECORD_BY_IDLENESS,
    RECORD_BY_REQUEST,
    RECORD_TRIGGERS,
};

/* The check at the end is not counted here. */
struct record_collector {
    uint64_t collections[RECORD_TRIGGERS];
    uint64_t dropped;
    struct record_amount reclaimed; /* under --dry-run, what would have been */
    uint64_t max_pause_ns, total_pause_ns;
    uint64_t streams_closed;
    /* Of what was reclaimed: kept on disk, and dropped from there. The rest was freed. */
    struct record_amount spilled, let_go;
    uint64_t cold_bytes; /* on disk now, though blocks on those pages may be in use */
    uint64_t disk_bytes; /* that all its files may take */
};

/* Every module that is loaded, or that a stack refers to. The first is the program. */
struct record_module {
    uint64_t load_bias;
    uint32_t path; /* string; absolute */
    uint32_t build_id_size;
    uint8_t build_id[RECORD_MAX_BUILD_ID];
    uint32_t is_unloaded, reserved;
};

/* A return address, less its module's load bias; whole if it is in no module. */
struct record_frame {
    uint64_t offset;
    uint32_t module;
    uint32_t lacks_table; /* 1 if it has no unwind table, so a stack that ends here was cut short */
};

enum record_allocator {
    RECORD_MALLOC,
    RECORD_CALLOC,
    RECORD_REALLOC,
    RECORD_REALLOCARRAY,
    RECORD_MEMALIGN,
    RECORD_POSIX_MEMALIGN,
    RECORD_ALIGNED_ALLOC,
    RECORD_VALLOC,
    RECORD_NEW,
    RECORD_NEW_ARRAY,
    RECORD_MALLOCX,
    RECORD_FREE, /* the stack of a free */
    RECORD_NEW_NOTHROW,
    RECORD_NEW_ARRAY_NOTHROW,
    RECORD_NEW_ALIGNED,
    RECORD_NEW_ARRAY_ALIGNED,
    RECORD_NEW_ALIGNED_NOTHROW,
    RECORD_NEW_ARRAY_ALIGNED_NOTHROW,
    RECORD_MMAP,
    RECORD_MREMAP,
    RECORD_PTHREAD_CREATE,
    RECORD_THRD_CREATE,
/* clang-format off */
#define RECORD_NAME_CALL(name) RECORD_BY_##name,
    RECORD_OPENING_CALLS(RECORD_NAME_CALL)
    /* clang-format on */
    RECORD_ALLOCATORS,
};

enum { RECORD_COMPARED_FRAMES = 12 };

/* Frames run from the allocator's caller outward. */
struct record_stack {
    uint32_t first_frame, frame_count;
    uint32_t allocator;
    /* A bit for each of the first RECORD_COMPARED_FRAMES. Of all allocations that came by the same
     * frames up to that one: they had several callers; some caller's lost no block. */
    uint32_t shared_frames, spared_frames;
    uint32_t is_too_deep; /* 1 if outer frames are missing, as is implied by RECORD_MAX_FRAMES */
};

struct record_exit {
    uint32_t stack;
};

enum record_kind {
    RECORD_DIRECT,
    RECORD_CYCLE,
    RECORD_INDIRECT,
    RECORD_POSSIBLE,
    RECORD_STREAM,    /* a FILE that was lost while open; not lost bytes */
    RECORD_DIRECTORY, /* the same for a DIR */
    RECORD_REACHABLE, /* by site, in the checks that ask for it */
    /* Resources. Their amounts count them as blocks, and are no part of the heap's totals. */
    RECORD_MAPPING,    /* that no pointer leads to */
    RECORD_THREAD,     /* finished, and never joined or detached; the bytes are its stack */
    RECORD_DESCRIPTOR, /* still open; the bytes are the memory behind it */
    RECORD_KINDS,
};

static inline bool record_kind_is_resource(uint32_t kind)
{
    return kind >= RECORD_MAPPING && kind <= RECORD_DESCRIPTOR;
}

/* Every descriptor that is open, in order of number. */
struct record_descriptor {
    uint32_t number;
    uint32_t stack;  /* RECORD_NONE if it was inherited, or bilge did not see it opened */
    uint32_t target; /* string, as in /proc; while a process runs, only for a few of each stack */
    uint32_t is_inherited;
    uint64_t memory_bytes; /* of a file in memory, for the first descriptor that leads to it */
};

enum { RECORD_GENERATIONS = 3 };

/* Blocks of one kind from one stack with one owner. Each block is in one group. Lost groups form a
 * forest in which an owner comes before what it owns, and a root is a direct or a cycle group.
 * A class of like cycles has one group that `record_cycle.group` names; its members from other
 * stacks are cycle groups under that one, with the same `cycle`. A mapping is no part of the
 * forest: its `owner`, which may come after it, is a lost group that holds it. */
struct record_group {
    uint32_t owner;
    uint32_t stack;
    uint32_t kind;
    uint32_t cycle;
    struct record_amount amount; /* reclaimed blocks included */
    struct record_amount reclaimed;
    uint64_t generations[RECORD_GENERATIONS]; /* blocks that outlived 0, 1, or more collections */
    uint32_t contents_start, contents_size;   /* one block's first bytes, in RECORD_CONTENTS */
    uint64_t sample; /* under `bilge trace`, the label of its first block; see protocol/trace.h */
};

enum record_shape {
    RECORD_SELF_LOOP,
    RECORD_PAIR,
    RECORD_RING,
    RECORD_DOUBLY_LINKED,
    RECORD_PARENT_AND_CHILDREN,
    RECORD_TANGLE,
    RECORD_SHAPES,
};

enum { RECORD_MAX_LOOP_EDGES = 16 };

/* Components with the same owner, shape and set of stacks. */
struct record_cycle {
    uint32_t group;
    uint32_t shape;
    uint64_t count;
    uint64_t smallest, largest;      /* in blocks */
    uint64_t loop_length;            /* of a shortest loop through one block of one of them */
    uint32_t first_edge, edge_count; /* the start of that loop */
};

/* A block from `stack` holds, at `offset`, a pointer to the block of the next edge. */
struct record_edge {
    uint64_t offset;
    uint64_t block_size;
    uint32_t stack;
    uint32_t reserved;
};

enum record_note_kind {
    RECORD_NOT_CHECKED,     /* `text` is the cause and what to do */
    RECORD_ROOTS_UNKNOWN,   /* `text` says why nothing is reclaimed or more than possibly lost */
    RECORD_DROPPED,         /* `text` says why a collection was given up */
    RECORD_HIDDEN_POINTERS, /* lost blocks from `stack` were used, so none is freed or dropped */
    RECORD_WOULD_BREAK, /* --dry-run: blocks from `stack` were used after --discard would have freed
                           them */
    RECORD_NOT_COVERED, /* a system program keeps losing at `stack`, and is only checked */
    RECORD_DOUBLE_FREE, /* at `stack`; `other_stack` allocated the block, if that is known */
    RECORD_INVALID_FREE,    /* the same, for an address that is not the start of a block */
    RECORD_HUNG_FINALIZER,  /* that of a block from `stack` has held up the others */
    RECORD_ZOMBIE,          /* blocks freed at `stack`, from `other_stack`, are still pointed to */
    RECORD_NOT_RECLAIMED,   /* `text` says why pages stay in memory, and what would help */
    RECORD_TOUCHED_DROPPED, /* the process was ended, as it used a page that had been dropped */
    RECORD_NOTE_KINDS,
};

/* A run of RECORD_LINKS. */
struct record_path {
    uint32_t first, count;
};

struct record_note {
    uint32_t kind;
    uint32_t text; /* string */
    uint32_t stack, other_stack;
    uint64_t count;
    struct record_path path; /* to one of the zombies */
};

/* The heap at one collection. Long runs are thinned evenly. */
struct record_moment {
    uint64_t since_start_ns;
    uint64_t live_bytes, lost_bytes, reclaimed_bytes; /* reclaimed: in total so far */
    uint64_t pause_ns;
};

enum record_use {
    RECORD_USE_LIVE,
    RECORD_USE_LOST,      /* possibly lost too */
    RECORD_USE_INHERITED, /* blocks from before a fork */
    RECORD_USE_SLACK,     /* the rest of the heap's pages: rounding, tags and free slots */
    RECORD_USE_STACKS,
    RECORD_USE_MAPPINGS, /* what the program mapped itself, and its zeroed globals */
    RECORD_USE_FILES,
    RECORD_USE_BILGE,
    RECORD_USE_SHARED, /* memory that other processes may have too */
    RECORD_USES,
};

enum { RECORD_MAX_SAMPLES = 32 };

/* Where memory was at one live profile; the last is this one. Blocks count at their requested
 * sizes, touched or not, and the rest by resident pages. Older samples are thinned. */
struct record_sample {
    uint64_t taken_ns; /* since 1970, by a clock that never steps back */
    uint64_t pause_ns;
    uint64_t resident_bytes;
    uint64_t bytes[RECORD_USES];
    uint64_t descriptor_bytes; /* memory behind descriptors, which is not counted as resident */
};

enum { RECORD_SITE_FRAMES = 12 };

/* The reachable blocks whose stacks share their innermost distinct frames; or all such resources.
 */
struct record_live_site {
    uint32_t stack;          /* the one with the most bytes */
    uint32_t resource;       /* a record_kind; zero for blocks */
    struct record_path path; /* a shortest one, from a root to a typical block */
    struct record_amount amount;
    struct record_amount retained; /* with all that can be reached only through them */
    uint64_t pinned_bytes; /* free slots on pages that its blocks keep from being given back */
};

/* The reachable blocks from one stack. */
struct record_live {
    uint32_t stack, site;
    struct record_amount amount;
    uint64_t generations[RECORD_GENERATIONS]; /* a live profile counts as a collection */
};

enum record_holder {
    RECORD_IN_BLOCK,      /* `id` is its stack */
    RECORD_IN_LOST_BLOCK, /* the same */
    RECORD_IN_GAP,        /* stands for `times` blocks that are left out */
    RECORD_IN_GLOBAL,     /* `id` is the module, and `offset` is less its load bias */
    RECORD_IN_STACK,      /* `id` is the thread, for this and the next three */
    RECORD_IN_THREAD_LOCAL,
    RECORD_IN_REGISTERS,
    RECORD_IN_SIGNAL_STACK,
    RECORD_IN_MAPPING,
    RECORD_IN_SHARED_MEMORY,
    RECORD_IN_EPOLL, /* `id` is the descriptor, for this and the next */
    RECORD_IN_CHANNEL,
    RECORD_IN_TIMER,
    RECORD_IN_QUEUE,    /* of signals or messages */
    RECORD_IN_DECLARED, /* through the API */
    RECORD_IN_NOTHING,  /* the next block is a root itself: ignored, damaged or inherited */
    RECORD_HOLDERS,
};

/* Something that holds a pointer to the block of the next link. A path ends with its target. */
struct record_link {
    uint32_t holder, id;
    uint64_t address, size; /* of a block; for a root in memory, the pointer's address */
    uint64_t offset;        /* of the pointer */
    uint64_t times;         /* more than one for a chain of like blocks; this is its last */
    uint32_t name, file;    /* strings, in a saved record: the field or variable, and its source */
};

/* Like reachable components. */
struct record_live_cycle {
    uint32_t shape, reserved;
    struct record_path loop;
    uint64_t count, smallest, largest, loop_length;
    struct record_amount amount;
};

enum record_answer {
    RECORD_NOT_ASKED,
    RECORD_IS_NO_BLOCK,
    RECORD_IS_REACHABLE,
    RECORD_IS_POSSIBLE,
    RECORD_IS_LOST,
    RECORD_ANSWERS,
};

/* What is known of the address that was asked about. */
struct record_why {
    uint64_t address;
    uint32_t answer, reserved;
    struct record_path path; /* only the block itself, if no path is known */
    struct record_path referrers;
    uint64_t referrer_count; /* those that are not listed too */
    struct record_amount retained;
};

struct record_live_profile {
    uint32_t has_paths;  /* and retained sizes; 0 if there was no memory to spare for them */
    uint32_t has_cycles; /* they were looked for */
    struct record_why why;
};

#endif
