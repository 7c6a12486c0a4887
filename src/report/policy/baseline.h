/* Known leaks, in a file that is kept with the code. docs/ci.md tells users how they match. */
#ifndef BILGE_REPORT_POLICY_BASELINE_H
#define BILGE_REPORT_POLICY_BASELINE_H

#include "report/policy/site.h"
#include "report/support/lines.h"

struct comment {
    const char *line;
    struct comment *next;
};

struct baseline_entry {
    struct site site;
    struct record_amount most; /* the most blocks that one process lost here, and their bytes */
    struct comment *comments;  /* the lines above it */
    bool seen, raised;

    /* Of the process that was matched last. */
    size_t process_number;
    struct record_amount found, resembling;
    const struct sighting *last_found, *last_resembled, *odd_one_out;
};

struct baseline {
    struct pool *pool;
    struct table *by_site;
    struct baseline_entry **entries;
    size_t count;
    struct comment *closing_comments;

    size_t process_number;
    struct table *index; /* built by baseline_match, after which no entry is added */
    bool index_has_parts;
};

/* One finding of a process. */
struct sighting {
    struct site site;
    struct record_amount amount;
    struct baseline_entry *entry; /* the answer: NULL for a new leak */
};

/* ---- The file ---- */

struct baseline *baseline_new(struct pool *pool);
bool baseline_parse(struct baseline *baseline, struct lines *lines);

/* The entry whose first SITE_KEY_NAMES names are the site's, made without blocks if need be. */
struct baseline_entry *baseline_entry_for(struct baseline *baseline, const struct site *site);

struct baseline_changes {
    size_t added, raised, removed;
};

/* Under a lock, reads the file as it is now, or starts it, and brings in the raised entries.
 * Pruning drops those that this baseline has and did not see. */
bool baseline_save(struct baseline *baseline, const char *path, bool prune,
                   struct baseline_changes *changes, struct failure *failure);

/* ---- Each call takes all the sightings of one process ---- */

/* Afterwards an entry's `found` is the sum of its sightings. */
void baseline_match(struct baseline *baseline, struct sighting *sightings, size_t count);

/* Adds or raises an entry for each. */
void baseline_learn(struct baseline *baseline, struct sighting *sightings, size_t count);

#endif
