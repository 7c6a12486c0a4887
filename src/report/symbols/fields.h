/* What the type that a block is given tells: the name of a field, and who may return the block. */
#ifndef BILGE_REPORT_SYMBOLS_FIELDS_H
#define BILGE_REPORT_SYMBOLS_FIELDS_H

#include "report/symbols/debug_info.h"

/* For a call that returns the edge's block to `return_address`. If this function does not settle
 * the type, `returned` says whether it hands the block on to its caller, who may. */
const char *find_field(struct pool *pool, struct debug_info *info, uint64_t return_address,
                       const struct edge *edge, bool *returned);

/* The field at `offset` from where a pointer variable points, with `size` bytes of a block left
 * there; or NULL. With `may_be_array`, the offset may lie in a later element. */
const char *name_field_through(struct pool *pool, Dwarf_Die *pointer, uint64_t offset,
                               uint64_t size, bool may_be_array);

/* Extends `path`, which stands for an object of this type, to the word at `offset`; or gives NULL.
 * `is_named` says whether the path is enough by itself, as a variable's name is. */
const char *name_member(struct pool *pool, const char *path, bool is_named, Dwarf_Die type,
                        uint64_t offset);

/* Settles each place's `result` that the code after the call, or the types there, can. */
void find_results(struct debug_info *info, struct frame *frame);

#endif
