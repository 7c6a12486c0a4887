/* Tells the launcher, if there is one, what becomes of a process. Never waits for it, and uses only
 * the stack. Context: anywhere. */
#ifndef BILGE_DELIVERY_ANNOUNCE_H
#define BILGE_DELIVERY_ANNOUNCE_H

#include "protocol/channel.h"

/* A header from the calling process, at this moment. */
struct channel_header announce_header(enum channel_event event);

/* `command` has header->command_size bytes. */
void announce(struct channel_header *header, const char *program, const char *command);

#endif
