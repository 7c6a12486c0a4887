#include "tools/bilge/launch/listener.h"

#include "report/support/progress.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BY_NAME, BY_PATH };

static int listen_on(const char *name, bool abstract)
{
    struct sockaddr_un address;
    socklen_t length = channel_address(name, abstract, &address);
    int listening = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* The token is the guard, so that a process may change its user. */
    mode_t mask = umask(0);
    if (listening >= 0 && (bind(listening, (struct sockaddr *)&address, length) != 0 ||
                           listen(listening, SOMAXCONN) != 0)) {
        close(listening);
        listening = -1;
    }
    umask(mask);
    return listening;
}

bool listener_open(struct listener *listener, struct failure *failure)
{
    unsigned long random[3];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return fail(failure, "cannot get random bytes: %s", strerror(errno));
    snprintf(listener->token, sizeof listener->token, "%016lx%016lx", random[0], random[1]);

    const char *folder = getenv("TMPDIR");
    if (!folder || folder[0] != '/' || strlen(folder) > sizeof listener->name - 32)
        folder = "/tmp";
    snprintf(listener->name, sizeof listener->name, "%.76s/bilge-%016lx", folder, random[2]);
    listener->count = 0;
    /* The path comes first: the abstract name is public, and would let others take the path. */
    listener->sockets[BY_PATH] = listen_on(listener->name, false);
    listener->sockets[BY_NAME] = listen_on(listener->name, true);
    return listener->sockets[BY_NAME] >= 0 || listener->sockets[BY_PATH] >= 0 ||
           fail(failure, "cannot listen on a Unix socket: %s", strerror(errno));
}

static void hang_up(struct listener *listener, struct connection *connection, bool was_delivered)
{
    if (!was_delivered && connection->message.is_trusted)
        listener->lose(listener->context, &connection->message);
    close(connection->socket);
    message_free(&connection->message);
}

static void read_connections(struct listener *listener)
{
    size_t kept = 0;
    for (size_t i = 0; i < listener->count; i++) {
        struct connection *connection = &listener->connections[i];
        enum message_state state =
            message_receive(&connection->message, connection->socket, listener->token);
        if (state == MESSAGE_COMPLETE)
            listener->deliver(listener->context, connection);
        if (state == MESSAGE_PARTIAL)
            listener->connections[kept++] = *connection;
        else
            hang_up(listener, connection, state == MESSAGE_COMPLETE);
    }
    listener->count = kept;
}

/* Gives up the oldest connection that has shown no token, or else the oldest. */
static void make_room(struct listener *listener)
{
    size_t before = listener->count, victim = 0;
    read_connections(listener);
    if (listener->count < before || before == 0)
        return;
    while (victim < before && listener->connections[victim].message.record)
        victim++;
    victim %= before;
    hang_up(listener, &listener->connections[victim], false);
    memmove(&listener->connections[victim], &listener->connections[victim + 1],
            (--listener->count - victim) * sizeof *listener->connections);
}

/* Takes at most a full backlog, so that a busy tree cannot keep signals waiting. */
static void accept_connections(struct listener *listener, int listening)
{
    for (int turn = 0; listening >= 0 && turn <= SOMAXCONN; turn++) {
        int accepted = accept4(listening, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (accepted < 0 && (errno != EMFILE || listener->count == 0))
            return;
        /* A process turns to the path on entering a network namespace. What it said before may
         * still wait at the name, and must be heard first. */
        if (accepted >= 0 && listening == listener->sockets[BY_PATH])
            accept_connections(listener, listener->sockets[BY_NAME]);
        if (accepted < 0 || listener->count == LISTENER_MAX_CONNECTIONS)
            make_room(listener);
        struct ucred peer = { 0 };
        if (accepted >= 0) {
            getsockopt(accepted, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer });
            listener->connections[listener->count++] =
                (struct connection){ .socket = accepted, .sender = peer.pid };
            /* At once, so that a backlog does not use up the descriptors that symbols need. */
            read_connections(listener);
        }
    }
}

/* `watched` starts with `first` entries of the caller's. */
static int await(const struct listener *listener, struct pollfd *watched, size_t first, int timeout)
{
    for (size_t i = 0; i < listener->count; i++)
        watched[first + i] = (struct pollfd){ listener->connections[i].socket, POLLIN, 0 };
    return poll(watched, first + listener->count, timeout);
}

void listener_serve_until(struct listener *listener, int other)
{
    struct pollfd watched[LISTENER_SOCKETS + 1 + LISTENER_MAX_CONNECTIONS];
    for (size_t i = 0; i <= LISTENER_SOCKETS; i++)
        watched[i] =
            (struct pollfd){ i < LISTENER_SOCKETS ? listener->sockets[i] : other, POLLIN, 0 };
    while (!watched[LISTENER_SOCKETS].revents) {
        if (listener->activity)
            progress_show(listener->activity, 0, 0);
        await(listener, watched, LISTENER_SOCKETS + 1,
              listener->activity ? PROGRESS_REFRESH_MS : -1);
        read_connections(listener);
        for (size_t i = 0; i < LISTENER_SOCKETS; i++)
            if (watched[i].revents)
                accept_connections(listener, listener->sockets[i]);
    }
}

void listener_drain(struct listener *listener)
{
    struct pollfd watched[LISTENER_MAX_CONNECTIONS];
    for (size_t i = 0; i < LISTENER_SOCKETS; i++)
        accept_connections(listener, listener->sockets[i]);
    while (listener->count > 0 &&
           await(listener, watched, 0, MESSAGE_PATIENCE_NS / OS_MILLISECOND) > 0)
        read_connections(listener);
    while (listener->count > 0)
        hang_up(listener, &listener->connections[--listener->count], false);
}

void listener_close(struct listener *listener)
{
    if (listener->sockets[BY_PATH] >= 0)
        unlink(listener->name);
    for (size_t i = 0; i < LISTENER_SOCKETS; i++)
        if (listener->sockets[i] >= 0)
            close(listener->sockets[i]);
}
