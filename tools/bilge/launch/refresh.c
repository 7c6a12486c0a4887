#include "tools/bilge/launch/refresh.h"

#include "report/formats/output.h"
#include "report/load/read.h"
#include "tools/bilge/session/naming.h"
#include "tools/bilge/session/procs.h"

#include <string.h>

/* Past this, the oldest descendant that was killed, or else the oldest, makes way. */
enum { MAX_KEPT = 256 };

struct kept {
    pid_t sender;
    struct message message;
};

struct refresher {
    struct session *session;
    struct table *names; /* by pattern */
    struct kept kept[MAX_KEPT];
    size_t count;
    uint64_t rest_until;
};

/* The name that is chosen for the first report serves all the later ones. */
static bool write_under_own_name(struct session *session, const char *pattern,
                                 struct failure *failure)
{
    const struct refresher *refresher = session->context;
    struct pool *pool = refresher->session->report->pool;
    void **name = table_slot(refresher->names, pattern, strlen(pattern));
    if (!*name) {
        const struct process *first = session->report->processes[0];
        const char *path = output_expand(pool, pattern, first);
        if (!name_is_taken_over(path, true) && !name_is_available(path, OS_FOREVER))
            path = name_with_pid(pool, path, first->about.pid, OS_FOREVER);
        *name = (void *)name_as_pattern(pool, path);
    }
    return report_write(session->report, *name, failure);
}

struct refresher *refresher_new(struct session *session)
{
    struct refresher *refresher = POOL_NEW(session->report->pool, struct refresher, 1);
    refresher->session = session;
    refresher->names = table_new(session->report->pool);
    session->write_output = write_under_own_name;
    session->context = refresher;
    return refresher;
}

static void forget(struct refresher *refresher, size_t index)
{
    message_free(&refresher->kept[index].message);
    memmove(&refresher->kept[index], &refresher->kept[index + 1],
            (--refresher->count - index) * sizeof *refresher->kept);
}

static bool is_alive(const struct kept *kept)
{
    return !procs_has_ended(kept->sender);
}

static void refresh_outputs(struct refresher *refresher)
{
    struct options options = *refresher->session->options;
    options.gate = options.update_baseline = options.prune_baseline = false;
    struct session session;
    struct failure failure;
    if (!session_open(&session, &options, NULL, &failure)) {
        complain("%s", failure.text);
        return;
    }
    session.write_output = write_under_own_name;
    session.context = refresher;
    for (size_t i = 0; i < refresher->count; i++) {
        struct answer answer;
        struct process *process = is_alive(&refresher->kept[i])
                                      ? session_take(&session, &refresher->kept[i].message, &answer)
                                      : NULL;
        if (process)
            report_add_process(session.report, process);
    }
    if (session.report->process_count > 0)
        session_conclude(&session, 0);
    session_close(&session);
}

/* The command comes first. Returns the message's place. */
static size_t keep(struct refresher *refresher, size_t index, struct connection *connection)
{
    if (index < refresher->count) {
        message_free(&refresher->kept[index].message);
    } else {
        size_t victim = 1;
        while (refresher->count == MAX_KEPT && victim < MAX_KEPT &&
               is_alive(&refresher->kept[victim]))
            victim++;
        if (refresher->count == MAX_KEPT)
            forget(refresher, victim < MAX_KEPT ? victim : 1);
        bool is_command = (uint64_t)connection->sender == refresher->session->options->command_pid;
        index = is_command ? 0 : refresher->count;
        memmove(&refresher->kept[index + 1], &refresher->kept[index],
                (refresher->count++ - index) * sizeof *refresher->kept);
    }
    refresher->kept[index] = (struct kept){ connection->sender, connection->message };
    connection->message.record = NULL;
    return index;
}

bool refresher_take(struct refresher *refresher, struct connection *connection)
{
    const struct channel_header *header = &connection->message.header;
    size_t index = 0;
    while (index < refresher->count && refresher->kept[index].sender != connection->sender)
        index++;
    struct record record;
    bool is_record = header->event == CHANNEL_RECORD &&
                     !record_read(&record, connection->message.record, header->record_size);
    if (!is_record || record.purpose != RECORD_INTERIM ||
        !record_count(&record, RECORD_LIVE_PROFILE)) {
        bool outdates =
            is_record ? record.purpose == RECORD_FINAL : header->event == CHANNEL_STARTED;
        if (outdates && index < refresher->count)
            forget(refresher, index);
        return false;
    }
    /* The process waits for this, and has no need of the verdict. */
    channel_write(connection->socket, &(uint8_t){ CHANNEL_NO_LEAKS }, 1, MESSAGE_PATIENCE_NS);
    /* Each refresh reads every process's record, so a crowd of workers gets one for several. */
    uint64_t start = os_now();
    if (keep(refresher, index, connection) == 0 || start >= refresher->rest_until) {
        refresh_outputs(refresher);
        refresher->rest_until = os_now() + refresher->count * (os_now() - start);
    }
    return true;
}

void refresher_hand_over(struct refresher *refresher, struct tree *tree)
{
    for (; refresher->count > 0; forget(refresher, 0)) {
        struct answer answer;
        const struct message *message = &refresher->kept[0].message;
        struct process *process = session_take(refresher->session, message, &answer);
        if (process)
            tree_note_record(tree, message, process);
    }
}
