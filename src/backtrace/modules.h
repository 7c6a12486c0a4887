/* The modules that have been seen loaded, those since closed among them. Module 0 is the program.
 * Context: anywhere for reading, which takes no lock. */
#ifndef BILGE_BACKTRACE_MODULES_H
#define BILGE_BACKTRACE_MODULES_H

#include "backtrace/fde.h"
#include "backtrace/rule.h"
#include "record/format.h"
#include "text/scope.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct link_map;

struct module {
    uintptr_t load_bias;
    uintptr_t start, end; /* of its segments, while it was loaded */
    const char *path;     /* absolute, except for the kernel's vDSO */
    bool is_users, is_bilge, is_unloaded;
    uint32_t build_id_size;
    uint8_t build_id[RECORD_MAX_BUILD_ID];
};

uint32_t modules_count(void);
const struct module *modules_get(uint32_t index);

bool modules_include_users(void);

/* Adds the loaded modules that no stack has touched. Context: a thread of the program. */
void modules_note_loaded(void);

/* Says whose each module is. Until then only the folders count. Context: the constructor. */
void modules_set_scope(const struct scope *scope);

/* These ask the loader, without a lock. Context: anywhere. */
bool modules_contain(uintptr_t address);
bool modules_is_loader(uintptr_t address);
const struct link_map *modules_link_map(uint32_t index); /* NULL once it has been unloaded */
bool modules_find_rule(uintptr_t instruction, struct unwind_rule *rule);

/* The rest is for capturing. Context: between writer_enter and writer_leave. */

/* The index of the loaded module that holds `address`, or RECORD_NONE. */
uint32_t modules_note(uintptr_t address, const uint8_t **eh_frame_header);

/* For an instruction that the module's .eh_frame_hdr does not lead to. */
bool modules_find_in_file(uint32_t index, uintptr_t instruction, struct fde *fde);

/* Reports each module that has been unloaded since the last call. */
void modules_find_unloaded(void (*report)(uint32_t index));

#endif
