/* A traced process as a program: what is mapped where, and the debug information for it. */
#ifndef BILGE_TRACE_SUBJECT_H
#define BILGE_TRACE_SUBJECT_H

#include "protocol/trace.h"
#include "report/model/model.h"
#include "trace/tracee.h"

struct code_scope;

/* An ELF file, shared by the processes that load it. */
struct code_file {
    struct module *module;
    const char *path;
    uint64_t first_address; /* in the file's terms */
    bool is_bilge, is_glibc;
    bool was_opened;
    struct debug_info *info;
    struct code_file *next;
};

/* All zero but `report` is empty. */
struct code_files {
    struct report *report;
    struct table *by_identity, *by_build_id;
    struct code_file *first;
};

struct region {
    uint64_t start, end;
    bool is_writable, is_shared, is_main_stack;
    struct code_file *file; /* also of the zeroed data that follows one; or NULL */
    uint64_t bias;
};

struct subject {
    struct tracee *tracee;
    struct code_files *files;
    struct report *report;
    struct trace_notice notice; /* the first, for the library's tables */
    struct region *regions;     /* in order of address */
    size_t region_count;
    struct unwinder *unwinder; /* private to frames.c */
};

void code_files_close(struct code_files *files);

void subject_read_regions(struct subject *subject);
void subject_forget_regions(struct subject *subject);

/* Each is NULL if there is none. A region lasts until the regions are read again, which the second
 * does on a miss. */
const struct region *subject_region(const struct subject *subject, uint64_t address);
const struct region *subject_code(struct subject *subject, uint64_t pc);

/* What the debug information has at an instruction. Any part may be missing. */
struct code_point {
    struct code_file *file;
    struct debug_info *info;
    uint64_t address;         /* in the file's terms */
    struct code_scope *scope; /* the innermost */
};

struct code_point subject_point(struct subject *subject, uint64_t pc);
struct debug_info *code_file_info(struct code_files *files, struct code_file *file);

/* The innermost function around a scope, inlined or not; and the one that has the frame. */
struct code_scope *scope_function(struct code_scope *scope);
struct code_scope *scope_outermost(struct code_scope *scope);
bool scope_is_within(const struct code_scope *scope, const struct code_scope *outer);

/* Or 0. */
int point_line(struct code_point point);

#endif
