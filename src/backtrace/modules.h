/* The modules that have been seen loaded, those since closed among them. Module 0 is the program.
 * Context: anywhere for reading, which takes no lock. */
#ifndef BILGE_BACKTRACE_MODULES_H
#define BILGE_BACKTRACE_MODULES_H

#include "record/format.h"

#include <stddef.h>
#include <stdint.h>

struct module {
    uintptr_t load_bias;
    const char *path; /* absolute */
    uint32_t build_id_size;
    uint8_t build_id[RECORD_MAX_BUILD_ID];
};

uint32_t modules_count(void);
const struct module *modules_get(uint32_t index);

/* Adds the loaded modules that no stack has touched. Context: a thread of the program. */
void modules_note_loaded(void);

#endif
