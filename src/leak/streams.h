/* glibc links every open FILE into one list, and those of popen into a second, which makes each
 * look reachable.
 * Context: the world stopped or the snapshot, inside arena_try. */
#ifndef BILGE_LEAK_STREAMS_H
#define BILGE_LEAK_STREAMS_H

#include "base/vector.h"
#include "heap/block.h"

#include <stdio.h>

/* Finds the list. Context: the constructor. */
void streams_start(void);

/* Learns what the streams of popen look like. Context: anywhere. */
void streams_note_popen(const FILE *stream);

/* Runs `work` with the links between the streams cleared, so that whatever keeps one stream does
 * not keep its neighbours. Meanwhile the second function lists them. */
void streams_hide_list_during(void (*work)(void *), void *argument, struct arena *arena);
const struct words *streams_open(void);

/* Of a FILE or a DIR, without what glibc changes when other streams are opened, closed or flushed.
 * Context: anywhere. */
uint32_t streams_checksum(struct block block, block_tag tag);

#endif
