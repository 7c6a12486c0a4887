/* Looks for a reference count in the block, and records its changes. A 32-bit word that holds a
 * small number is watched until it changes by more than one, or reaches zero. If it has gone both
 * up and down by the end, it is taken for a count. */
#ifndef BILGE_TRACE_COUNTER_H
#define BILGE_TRACE_COUNTER_H

#include "report/model/story.h"
#include "trace/balance.h"
#include "trace/search.h"

enum { COUNTER_WORDS = 256, COUNTER_CANDIDATES = 3 };

/* All zero but the first two fields is fresh. */
struct counter {
    struct quarry *quarry;
    struct backtrace birth;
    struct backtrace first_owner; /* the last caller that its constructors have returned it to */
    struct candidate {
        uint64_t address; /* 0 if this is spare */
        uint32_t value, initial;
        bool went_up, went_down, is_incomplete, has_guessed;
        bool is_from_birth; /* as a count of references is, and a count of items is not */
        struct change *changes;
        size_t count, room;
    } candidates[COUNTER_CANDIDATES]; /* the likeliest first */
    bool is_refuted[COUNTER_WORDS];
    uint64_t bytes_searched;
    bool has_given_up;
    bool was_stored;     /* outside any frame, so it may have an owner that no call shows */
    bool is_being_built; /* the instruction that has just run is a constructor's own */
};

/* After each halt or step. */
void counter_advance(struct counter *counter);

/* A function has returned the block to the frame with this stack. */
void counter_note_return(struct counter *counter, const struct backtrace *caller, bool is_newborn);

void counter_demand(const struct counter *counter, struct demands *demands);

/* For a count that costs too much to watch. */
void counter_give_up(struct counter *counter);

void counter_conclude(struct counter *counter, struct story *story);
void counter_free(struct counter *counter);

#endif
