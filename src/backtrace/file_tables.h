/* The unwind tables that only a module's file leads to: an .eh_frame that has no header, and
 * .debug_frame. Context: between writer_enter and writer_leave. */
#ifndef BILGE_BACKTRACE_FILE_TABLES_H
#define BILGE_BACKTRACE_FILE_TABLES_H

#include "backtrace/fde.h"
#include "base/range.h"

/* All zero is unread. */
struct file_tables {
    bool was_read;
    struct frame_section eh_frame, debug_frame; /* the second is a copy */
    struct range *index;                        /* from a function to its entry, sorted */
    size_t count;
};

struct module;

/* A descriptor for the file as it was loaded, or negative. Context: anywhere. */
long module_open_file(const struct module *module);

/* Reads the file the first time. */
bool file_tables_find(struct file_tables *tables, const struct module *module,
                      uintptr_t instruction, struct fde *fde);

void file_tables_release(struct file_tables *tables);

#endif
