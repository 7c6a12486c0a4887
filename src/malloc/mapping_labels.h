/* Mappings under `bilge trace`: they are numbered like blocks, and those that are wanted are placed
 * apart. See protocol/trace.h. Context: a thread of the program, inside an interposer. */
#ifndef BILGE_MALLOC_MAPPING_LABELS_H
#define BILGE_MALLOC_MAPPING_LABELS_H

#include "resources/origin.h"

#include <sys/mman.h>

/* Does all that the interposer of mmap does. */
void *mapping_labels_map(__typeof__(&mmap) real, void *address, size_t size, int protection,
                         int flags, int file, off_t offset, struct origin origin);

/* After munmap or mremap has turned so many bytes at `start` into so many. */
void mapping_labels_note_resize(const void *start, size_t old_size, size_t size);

/* The address of the array of struct trace_mapping. */
uintptr_t mapping_labels_table(void);

#endif
