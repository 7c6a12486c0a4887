#include "delivery/announce.h"

#include "os/clock.h"
#include "process/identity.h"

#include <string.h>
#include <sys/socket.h>

struct channel_header announce_header(enum channel_event event)
{
    struct channel_header header = {
        .event = event,
        .pid = (uint32_t)os_syscall(SYS_getpid),
        .ppid = (uint32_t)os_syscall(SYS_getppid),
        .image_ns = process_identity.started_ns,
        .event_ns = os_clock(CLOCK_REALTIME),
    };
    if (process_options.token)
        memcpy(header.token, process_options.token,
               strnlen(process_options.token, sizeof header.token));
    return header;
}

void announce(struct channel_header *header, const char *program, const char *command)
{
    if (!process_options.launcher)
        return;
    int connection = channel_connect(process_options.launcher, process_options.launcher_uid, 0);
    if (connection < 0)
        return;
    header->text_size = (uint32_t)strlen(program);
    struct iovec pieces[] = {
        { header, sizeof *header },
        { (void *)program, header->text_size },
        { (void *)command, header->command_size },
    };
    struct msghdr message = { .msg_iov = pieces, .msg_iovlen = sizeof pieces / sizeof *pieces };
    os_syscall(SYS_sendmsg, connection, &message, MSG_NOSIGNAL);
    os_syscall(SYS_close, connection);
}
