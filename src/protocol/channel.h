/* What a process says to the launcher, or to a `bilge` that it started in the launcher's place.
 *
 * Each message has a connection to itself, so a process holds no descriptor between messages. It is
 * a header, then `text`, `command` and `record` of the sizes given there. The launcher listens on
 * one name twice: as an abstract socket, which survives chroot, and as a path, which survives a new
 * network namespace. Context: anywhere. */
#ifndef BILGE_PROTOCOL_CHANNEL_H
#define BILGE_PROTOCOL_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/un.h>

/* The command by which `bilge` serves one message, on its standard input. */
#define CHANNEL_SERVE_COMMAND "serve-one"

enum { CHANNEL_TOKEN_SIZE = 32, CHANNEL_MAX_TEXT = 1 << 16, CHANNEL_MAX_COMMAND = 1 << 16 };

enum channel_event {
    CHANNEL_STARTED,     /* a new image is under bilge; `text` is its executable */
    CHANNEL_FORKED,      /* the same for a forked child */
    CHANNEL_LAUNCHING,   /* the sender is about to run the executable `text` */
    CHANNEL_EXEC_FAILED, /* and goes on as it was */
    CHANNEL_SPAWNED,     /* `pid`, a child that the sender began at `event_ns`, runs `text` */
    CHANNEL_RECORD,      /* `text` is the sender's folder, a NUL, and its LeakSanitizer options */
    CHANNEL_CHECKING,    /* the command has ended, and its heap is being checked */
    CHANNEL_TRACE,       /* to the tracer; see trace.h */
};

struct channel_header {
    char token[CHANNEL_TOKEN_SIZE];
    uint32_t event;
    uint32_t pid, ppid;
    /* An enum obstacle. With CHANNEL_STARTED or CHANNEL_FORKED, why no final record will come. */
    uint16_t obstacle;
    uint16_t clean;    /* not 0 for a final record with nothing to report */
    uint64_t image_ns; /* when the sender's image started, which tells it from others of its pid */
    uint64_t event_ns; /* since 1970 */
    uint32_t text_size, command_size;
    uint64_t record_size;
};

/* A record is answered by one of these bytes, then by whatever its purpose asks for. */
enum channel_answer { CHANNEL_NO_LEAKS = 1, CHANNEL_LEAKS, CHANNEL_BAD_OPTIONS };

/* Returns the address's length, or 0 if the name is too long. */
unsigned channel_address(const char *name, bool abstract, struct sockaddr_un *address);

/* A connection to a launcher that runs as `uid`, or -1. Both this and each transfer give up after
 * `patience_ns` without progress. */
int channel_connect(const char *name, uint64_t uid, uint64_t patience_ns);

/* Neither raises SIGPIPE. */
bool channel_write(int connection, const void *bytes, size_t size, uint64_t patience_ns);
bool channel_read(int connection, void *bytes, size_t size, uint64_t patience_ns);

#endif
