/* Which call opened each descriptor. The kernel alone says what is open: the table only adds a
 * stack, and an entry counts only while its number leads to the file that was opened. */
#ifndef BILGE_RESOURCES_DESCRIPTORS_H
#define BILGE_RESOURCES_DESCRIPTORS_H

#include "base/vector.h"
#include "resources/origin.h"

#include <stdio.h>
#include <sys/socket.h>

/* Notes what was inherited. Context: the constructor. */
void descriptors_start(void);

/* These take no lock, keep errno, and pass over a negative number. Context: that of origin.h. */

/* After the call. They return `result`; a pair was made if that is zero. */
int descriptor_note_open(int result, struct origin origin);
int descriptor_note_replaced(int result, struct origin origin);
FILE *stream_note_open(FILE *result, struct origin origin);
int descriptors_note_pair(int result, const int pair[2], struct origin origin);
long descriptors_note_received(long result, const struct msghdr *message, struct origin origin);

/* Before the call, after which another thread may be given the number. */
void descriptor_note_close(int number);
void descriptors_note_close_range(unsigned first, unsigned last);

/* Negative for NULL, or a stream that has none. */
int descriptor_of_stream(const FILE *stream);
int descriptor_of_directory(const void *directory);

/* Its `stack` is an id in the depot, and its `target` an offset in `targets`, or RECORD_NONE. */
struct open_descriptors {
    struct record_descriptors VECTOR_OF(struct record_descriptor) list;
    struct bytes targets;
};

/* Unless `names_all`, only the first few of each stack get a target. Before an exec, those that it
 * will close are left out. Context: a worker, inside arena_try, with the world stopped and its
 * descriptors at hand. */
void descriptors_list(struct open_descriptors *open, bool names_all, bool precedes_exec,
                      struct arena *arena);

#endif
