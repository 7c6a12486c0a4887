/* The process's mappings, as the kernel lists them. Context: a worker or the snapshot, inside
 * arena_try. */
#ifndef BILGE_ROOTS_MAPPINGS_H
#define BILGE_ROOTS_MAPPINGS_H

#include "base/range.h"

struct mapping {
    struct range range;
    const char *name;
    int protection;
    bool shared;
    bool has_file;
    uint64_t inode, offset;
    /* Only in a detailed list: */
    bool written;    /* it has pages of its own, in memory or in swap */
    size_t resident; /* bytes */
    size_t private_dirty;
    bool plain; /* nothing has locked or advised it in a way that a new mapping would lack */
    bool device;
    bool has_key; /* of memory protection */
    bool wiped_on_fork;
    bool userfault;    /* its faults go to a userfaultfd */
    bool minor_faults; /* even those of pages that are in memory */
};

struct mappings VECTOR_OF(struct mapping);

/* In order of address. Details cost a walk over the page tables. False if /proc cannot be read. */
bool mappings_read(struct mappings *mappings, bool detailed);

/* Whether its file is only a name for shared memory. */
bool mapping_is_memory_file(const struct mapping *mapping);

/* The mapping that holds the address, or NULL. */
const struct mapping *mappings_find(const struct mappings *mappings, uintptr_t address);

#endif
