/* What the command line adds to records when it saves them.
 *
 * A saved file is a record that holds SAVED_REPORT, then one record for each process, which carries
 * its own symbols and what the rules made of it. Context: anywhere. */
#ifndef BILGE_REPORT_MODEL_SAVED_H
#define BILGE_REPORT_MODEL_SAVED_H

#include "record/format.h"

enum saved_section_type {
    SAVED_REPORT = RECORD_FIRST_SAVED_SECTION,
    SAVED_PROCESS,
    SAVED_MODULES, /* one for each of RECORD_MODULES, and so on */
    SAVED_FRAMES,
    SAVED_EDGES,
    SAVED_GROUPS,
    SAVED_NOTES,
    SAVED_PLACES,
    SAVED_FUNCTIONS, /* uint32_t: runs of `module.functions`, each once in a file */
    SAVED_STORIES,
    SAVED_EVENTS,
    SAVED_END,
};

struct saved_report {
    uint64_t process_count; /* so that a file cut between two records is noticed */
};

struct saved_judgement {
    uint32_t standing;
    uint32_t reason, rule; /* strings */
};

struct saved_process {
    uint32_t unchecked; /* string */
    struct saved_judgement judgement;
    uint32_t absence;
    uint32_t baseline; /* enum baseline_state; its detail is the reason */
};

struct saved_module {
    uint32_t is_users;
    uint32_t symbols;
    uint32_t first_function, function_count;
};

struct saved_frame {
    uint32_t first_place, place_count;
    uint32_t has_callee; /* it is the next place */
};

struct saved_edge {
    uint32_t field; /* string */
};

struct saved_group {
    uint32_t suppressed_by; /* string */
    struct saved_judgement judgement;
    uint32_t baseline;
};

/* Its events are the loss, then the earlier ones, then the references that were not given back. */
struct saved_story {
    uint32_t group;
    uint32_t doubt, type, counter, counter_doubt; /* strings */
    uint32_t first_event, earlier_count, unreleased_count;
};

struct saved_event {
    uint32_t kind;   /* enum event_kind */
    uint32_t holder; /* string */
    uint32_t stack;  /* RECORD_NONE only for a loss that is not known */
    uint16_t is_optimised;
    uint16_t helper_count; /* this and the next, of a reference */
    uint64_t count;
};

struct saved_note {
    struct saved_judgement judgement;
    uint32_t baseline;
};

struct saved_place {
    uint32_t function, symbol, file, source; /* strings */
    uint32_t line;
    uint32_t is_wrapper;
    uint32_t signature;
    uint32_t is_library, is_inlined_widely, result;
};

enum { SAVED_MAX_PLACES = 64 };

#endif
