/* The receiving end of protocol/channel.h. */
#ifndef BILGE_TOOLS_SESSION_MESSAGE_H
#define BILGE_TOOLS_SESSION_MESSAGE_H

#include "os/clock.h"
#include "protocol/channel.h"

/* How long a process may leave a message half sent, or its answer unread. */
#define MESSAGE_PATIENCE_NS (2 * OS_SECOND)

/* Starts as zero. */
struct message {
    struct channel_header header;
    size_t received;
    bool is_trusted; /* its header has come, with the token */
    /* Set once the header is accepted. A NUL follows each. `record` is aligned, and owns them. */
    char *record, *text, *command;
};

enum message_state { MESSAGE_PARTIAL, MESSAGE_COMPLETE, MESSAGE_BROKEN };

/* Reads what has arrived, or all of it if the descriptor blocks. A message that lacks `token`,
 * unless that is NULL, is broken before anything is allocated for it. */
enum message_state message_receive(struct message *message, int connection, const char *token);

void message_free(struct message *message);

#endif
