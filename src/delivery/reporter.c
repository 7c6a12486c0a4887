#include "delivery/reporter.h"

#include "delivery/announce.h"
#include "delivery/reporter_alone.h"
#include "os/clock.h"
#include "os/signals.h"
#include "process/identity.h"
#include "protocol/executable.h"

#include <signal.h>
#include <string.h>

/* How long a launcher may make no progress. It may be reading another process's debug information,
 * or be stopped. The short wait is for an answer that only shows that the modules have been read,
 * before anyone can delete them. */
#define PATIENCE_NS (30 * OS_SECOND)
#define COURTESY_NS (3 * OS_SECOND)

static bool leaks_confirmed;

static void announce_self(enum channel_event event)
{
    struct channel_header header = announce_header(event);
    header.obstacle = process_options.detect_leaks ? OBSTACLE_NONE : OBSTACLE_TURNED_OFF;
    header.command_size = (uint32_t)process_identity.command.length;
    announce(&header, process_identity.program, process_identity.command.bytes);
}

void reporter_start(int argc, char **argv, char **environment)
{
    identity_read(argc > 0 ? argv : NULL, environment);
    if (process_options.launcher)
        announce_self(CHANNEL_STARTED);
    else
        reporter_check_files();
}

void reporter_announce_fork(void)
{
    identity_stamp();
    process_identity.forked = true;
    leaks_confirmed = false;
    announce_self(CHANNEL_FORKED);
}

/* Lets the launcher show progress. Only its command does: a descendant shares the terminal with
 * programs that still write to it. */
static void announce_last_check(void)
{
    if (process_identity.pid != process_options.command_pid)
        return;
    struct channel_header header = announce_header(CHANNEL_CHECKING);
    announce(&header, "", NULL);
}

bool reporter_has_rules(void)
{
    return process_options.suppressions.count > 0 || process_identity.lsan.suppressions ||
           *process_identity.rules;
}

enum record_mode reporter_mode(void)
{
    if (!process_options.collect || !process_identity.covered)
        return RECORD_CHECKING;
    return process_options.dry_run ? RECORD_DRY_RUN : RECORD_RECLAIMING;
}

static bool count_bytes(void *total, const void *bytes, size_t size)
{
    (void)bytes;
    *(uint64_t *)total += size;
    return true;
}

/* Gathers small pieces, so that a clean process sends its record in one call. */
struct outbox {
    int connection;
    size_t used;
    char bytes[4096];
};

static bool flush(struct outbox *outbox)
{
    size_t used = outbox->used;
    outbox->used = 0;
    return channel_write(outbox->connection, outbox->bytes, used, PATIENCE_NS);
}

static bool post(void *destination, const void *bytes, size_t size)
{
    struct outbox *outbox = destination;
    if (size > sizeof outbox->bytes - outbox->used)
        return flush(outbox) && channel_write(outbox->connection, bytes, size, PATIENCE_NS);
    memcpy(outbox->bytes + outbox->used, bytes, size);
    outbox->used += size;
    return true;
}

bool reporter_write_record(struct record_sink sink, const struct delivery *message)
{
    const struct identity *self = &process_identity;
    struct record_process process = {
        .pid = self->pid,
        .ppid = self->ppid,
        .started_ns = self->started_ns,
        .written_ns = os_clock(CLOCK_REALTIME),
        .ending = message->ending,
        .status = message->status,
        .mode = reporter_mode(),
        .forked = self->forked,
    };
    record_write_header(&sink, message->purpose);
    record_write_part(&sink, RECORD_PART(RECORD_PROCESS, &process, 1));
    record_write_part(&sink,
                      RECORD_PART(RECORD_COMMAND, self->command.bytes, self->command.length));
    record_write_part(&sink, RECORD_PART(RECORD_RULES, self->rules, strlen(self->rules)));
    for (size_t i = 0; i < message->part_count; i++)
        record_write_part(&sink, message->parts[i]);
    return record_write_end(&sink);
}

static bool send_record(int connection, const struct delivery *message)
{
    const struct identity *self = &process_identity;
    struct channel_header header = announce_header(CHANNEL_RECORD);
    /* The caller is a worker, with a pid and a parent of its own. */
    header.pid = self->pid;
    header.ppid = self->ppid;
    header.clean = message->clean && message->purpose == RECORD_FINAL;
    header.text_size = (uint32_t)self->lsan_text.length;
    reporter_write_record((struct record_sink){ count_bytes, .destination = &header.record_size },
                          message);

    struct outbox outbox = { .connection = connection };
    return post(&outbox, &header, sizeof header) &&
           post(&outbox, self->lsan_text.bytes, header.text_size) &&
           reporter_write_record((struct record_sink){ post, .destination = &outbox }, message) &&
           flush(&outbox);
}

static bool receive_answer(int connection, const struct delivery *message, uint64_t patience_ns)
{
    uint8_t answer = 0;
    if (!channel_read(connection, &answer, sizeof answer, patience_ns) ||
        answer == CHANNEL_BAD_OPTIONS)
        return false;
    if (message->purpose != RECORD_QUERY)
        leaks_confirmed = answer == CHANNEL_LEAKS;
    return channel_read(connection, message->reply, message->reply_size, patience_ns);
}

static bool send_to_launcher(const struct delivery *message)
{
    const struct lsan_options *lsan = &process_identity.lsan;
    int connection =
        channel_connect(process_options.launcher, process_options.launcher_uid, COURTESY_NS);
    if (connection < 0)
        return false;
    bool delivered = send_record(connection, message);
    bool answer_matters = lsan->exitcode || lsan->abort_on_error || lsan->log_path ||
                          process_options.await_answer || message->purpose == RECORD_INTERIM;
    /* The next image must not be heard from before the record of this one. */
    bool must_wait = process_options.await_answer || message->ending == RECORD_REPLACED;
    if (delivered && message->reply_size > 0)
        delivered = receive_answer(connection, message, PATIENCE_NS);
    else if (delivered && (!message->clean || message->names_users_code || must_wait))
        receive_answer(connection, message, answer_matters ? PATIENCE_NS : COURTESY_NS);
    os_syscall(SYS_close, connection);
    return delivered;
}

static bool send_to_helper(const struct delivery *message)
{
    struct helper helper;
    if (!helper_start(&helper))
        return false;
    bool delivered = send_record(helper.connection, message) &&
                     receive_answer(helper.connection, message, 4 * PATIENCE_NS);
    helper_finish(&helper);
    return delivered;
}

/* Whoever names a file expects to find it. Among descendants, only leaks are worth one each. */
static bool owes_clean_report(void)
{
    return process_options.outputs.count > 0 && process_identity.pid == process_options.command_pid;
}

bool reporter_send(const struct delivery *message)
{
    if (message->purpose != RECORD_QUERY)
        leaks_confirmed = false;
    if (process_options.launcher && send_to_launcher(message))
        return true;
    if (message->clean && message->reply_size == 0 && !owes_clean_report())
        return true;
    if (send_to_helper(message))
        return true;
    if (message->purpose != RECORD_QUERY)
        leaks_confirmed = reporter_print_plainly(message);
    return message->reply_size == 0;
}

const struct recipient reporter = { reporter_send, announce_last_check };

bool reporter_found_leaks(void)
{
    return leaks_confirmed;
}

int reporter_exit_status(void)
{
    const struct lsan_options *lsan = &process_identity.lsan;
    if (leaks_confirmed && lsan->abort_on_error)
        os_die_of(SIGABRT);
    return leaks_confirmed && lsan->exitcode ? (int)(lsan->exitcode & 0xff) : -1;
}
