/* The launcher's sockets, and the messages that are on their way in. */
#ifndef BILGE_TOOLS_LAUNCH_LISTENER_H
#define BILGE_TOOLS_LAUNCH_LISTENER_H

#include "report/support/failure.h"
#include "tools/bilge/session/message.h"

#include <sys/types.h>

enum { LISTENER_SOCKETS = 2, LISTENER_MAX_CONNECTIONS = 256 };

struct connection {
    int socket;
    pid_t sender; /* as the launcher sees it, whatever its pid namespace */
    struct message message;
};

struct listener {
    char name[sizeof((struct sockaddr_un){ 0 }.sun_path)];
    char token[CHANNEL_TOKEN_SIZE + 1];
    int sockets[LISTENER_SOCKETS]; /* abstract, and by path; one of them may be -1 */
    /* In the order of arrival, which is the order of any one process's events. */
    struct connection connections[LISTENER_MAX_CONNECTIONS];
    size_t count;
    void (*deliver)(void *context, struct connection *connection);
    /* For a message with the token that stopped short, or was too large to take. */
    void (*lose)(void *context, const struct message *message);
    void *context;
    const char *activity; /* shown as progress while it waits, or NULL */
};

/* `deliver`, `lose` and `context` are the caller's to set. */
bool listener_open(struct listener *listener, struct failure *failure);

/* Delivers messages until `other` can be read. */
void listener_serve_until(struct listener *listener, int other);

/* Delivers what has been sent so far, and waits a little for messages that are under way. */
void listener_drain(struct listener *listener);

void listener_close(struct listener *listener);

#endif
