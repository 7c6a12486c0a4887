#include "tools/bilge/launch/tree.h"

#include "report/load/load.h"
#include "tools/bilge/launch/members.h"
#include "tools/bilge/session/inspector.h"
#include "tools/bilge/session/procs.h"

#include <libiberty/libiberty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A service may fork for months. A process that is only counted is remembered a while longer, since
 * its parent's word of the spawn may come after its end. */
enum { MAX_CLEAN_LISTED = 10000, MAX_REMEMBERED = 4096 };

struct tree {
    struct session *session;
    struct pool *pool;
    struct members members;
    size_t records, counted;
    struct member *remembered[MAX_REMEMBERED];
};

struct tree *tree_new(struct session *session)
{
    struct tree *tree = xcalloc(1, sizeof *tree);
    tree->session = session;
    tree->pool = session->report->pool;
    members_init(&tree->members);
    return tree;
}

void tree_free(struct tree *tree)
{
    members_free(&tree->members);
    free(tree);
}

static bool has_ended(const struct member *member)
{
    return member->counted || (member->record && member->record->purpose == RECORD_FINAL);
}

/* Launched, and not heard from since. */
static bool is_awaited(const struct member *member)
{
    return member && member->image && !member->image->under_bilge && !has_ended(member);
}

static struct image *image_of(const struct message *message)
{
    const struct channel_header *header = &message->header;
    bool under_bilge = header->event == CHANNEL_STARTED || header->event == CHANNEL_FORKED;
    struct image *image =
        xcalloc(1, sizeof *image + header->command_size + strlen(message->text) + 2);
    *image = (struct image){
        .under_bilge = under_bilge,
        .forked = header->event == CHANNEL_FORKED,
        .obstacle = header->obstacle < OBSTACLES ? header->obstacle : OBSTACLE_NONE,
        .since_ns = under_bilge ? header->image_ns : header->event_ns,
        .words_size = header->command_size,
    };
    memcpy(image->words, message->command, header->command_size);
    image->program =
        memcpy(image->words + header->command_size + 1, message->text, strlen(message->text));
    return image;
}

static struct process *describe(struct tree *tree, const struct member *member,
                                const struct image *image, const char *cause)
{
    static const struct image unannounced;
    image = image ?: &unannounced;
    const char **words = NULL;
    size_t count = 0;
    for (size_t at = 0; at < image->words_size; at += strlen(image->words + at) + 1)
        POOL_APPEND(tree->pool, words, count) = image->words + at;
    if (count == 0)
        POOL_APPEND(tree->pool, words, count) = image->program;
    POOL_APPEND(tree->pool, words, count) = NULL;

    struct process *process =
        report_unchecked_process(tree->session->report, words, image->program, cause);
    process->about = (struct record_process){ .pid = member->name.pid,
                                              .ppid = member->ppid,
                                              .started_ns = image->since_ns,
                                              .written_ns = os_clock(CLOCK_REALTIME),
                                              .forked = image->forked };
    return process;
}

/* A member goes on through exec, and a system program must not take the place of the user's. */
static void keep_unchecked(struct member *member, struct process *process)
{
    if (!member->rejected || !process_may_be_users(member->rejected))
        member->rejected = process;
}

static void reject(struct tree *tree, struct member *member, const char *cause)
{
    keep_unchecked(member, describe(tree, member, member->image, cause));
}

/* Why an image went unchecked, given that bilge has since started in `next`; or NULL. */
static const char *cause_of_miss(const struct tree *tree, const struct image *image,
                                 const struct image *next)
{
    /* Forked children often make the call themselves, and have nothing of their own yet. */
    if (image->under_bilge)
        return tree->session->options->gate && !image->forked && !image->obstacle &&
                       image->since_ns != next->since_ns
                   ? "it ran another program by a direct system call; let it use libc's exec"
                   : NULL;
    /* These two are only suspicions, which the program ends by starting under bilge itself. */
    if (image->obstacle == OBSTACLE_PRIVILEGED || image->obstacle == OBSTACLE_UNREADABLE)
        return strcmp(image->program, next->program) ? obstacle_text(image->obstacle) : NULL;
    return image->obstacle == OBSTACLE_STATIC ? obstacle_text(image->obstacle) : NULL;
}

/* A program that bilge is not in says nothing of its exec, and would be forgotten for the next. */
static void note_replaced(struct tree *tree, struct member *member, const struct image *image,
                          const struct image *next)
{
    const char *cause = image && next ? cause_of_miss(tree, image, next) : NULL;
    if (!cause)
        return;
    struct process *process = describe(tree, member, image, cause);
    process->about.ending = RECORD_REPLACED;
    if (process_may_be_users(process))
        keep_unchecked(member, process);
}

static void begin_image(struct tree *tree, struct member *member, const struct message *message,
                        pid_t outer_pid)
{
    const struct channel_header *header = &message->header;
    free(member->before_exec);
    member->before_exec = member->image;
    member->image = image_of(message);
    member->ppid = header->ppid;
    member->was_inspected = false;
    member->inspection_failure = NULL;
    bool under_bilge = member->image->under_bilge;
    if (under_bilge) {
        note_replaced(tree, member, member->before_exec, member->image);
        member->record = NULL;
        member->may_go_on = false;
    }
    members_name(&tree->members, member,
                 (struct member_name){ header->pid, outer_pid,
                                       under_bilge ? header->image_ns : member->name.image_ns });
}

/* The member in which a new image has started. It may have made its exec by system call. */
static struct member *find_launched(const struct tree *tree, const struct channel_header *header,
                                    struct member_name name)
{
    struct member *member = members_find(&tree->members, BY_OUTER_PID, name);
    if (is_awaited(member) || (member && !has_ended(member) && member->ppid == header->ppid))
        return member;
    member = members_find(&tree->members, BY_PID, name);
    return is_awaited(member) && member->name.outer_pid == 0 ? member : NULL;
}

void tree_note(struct tree *tree, const struct message *message, pid_t sender)
{
    const struct channel_header *header = &message->header;
    struct member_name name = { header->pid, sender, header->image_ns };
    struct member *member = NULL;
    switch (header->event) {
    case CHANNEL_FORKED:
        break;
    case CHANNEL_STARTED:
        member = find_launched(tree, header, name);
        break;
    case CHANNEL_LAUNCHING:
        member = members_find(&tree->members, BY_IMAGE, name); /* none after vfork */
        break;
    case CHANNEL_SPAWNED:
        /* The child may have spoken before its parent. */
        name.outer_pid = header->ppid == (uint32_t)sender ? (pid_t)header->pid : 0;
        member = members_find(&tree->members, name.outer_pid ? BY_OUTER_PID : BY_PID, name);
        if (member && member->name.image_ns >= header->event_ns) {
            struct image *first = image_of(message);
            note_replaced(tree, member, first, member->image);
            free(first);
            return;
        }
        member = NULL;
        break;
    case CHANNEL_EXEC_FAILED:
        member = members_find(&tree->members, BY_OUTER_PID, name);
        if (member && member->may_go_on) {
            member->replaced_count--;
            member->may_go_on = false;
        }
        if (is_awaited(member)) {
            free(member->image);
            member->image = member->before_exec;
            member->before_exec = NULL;
        }
        if (member && !member->image && !has_ended(member)) /* a vfork child */
            members_remove(&tree->members, member);
        return;
    default:
        return;
    }
    if (!member || has_ended(member))
        member = members_add(&tree->members);
    begin_image(tree, member, message, name.outer_pid);
}

static struct member *find_sender(struct tree *tree, const struct channel_header *header)
{
    struct member_name name = { header->pid, 0, header->image_ns };
    struct member *member = members_find(&tree->members, BY_IMAGE, name);
    if (member && !member->counted)
        return member;
    /* Its announcement is lost if the launcher's backlog was full. */
    member = members_find(&tree->members, BY_PID, name);
    if (!is_awaited(member))
        member = members_add(&tree->members);
    name.outer_pid = member->name.outer_pid;
    members_name(&tree->members, member, name);
    return member;
}

bool tree_only_counts(struct tree *tree, const struct message *message)
{
    const struct session *session = tree->session;
    if (!message->header.clean || tree->records < MAX_CLEAN_LISTED || session->options->gate ||
        session->on_judged)
        return false;
    struct member *member = find_sender(tree, &message->header);
    if (member == TAILQ_FIRST(&tree->members.all) || member->rejected || member->replaced_count > 0)
        return false;
    member->counted = true;
    member->record = NULL;
    struct member **oldest = &tree->remembered[tree->counted++ % MAX_REMEMBERED];
    if (*oldest)
        members_remove(&tree->members, *oldest);
    *oldest = member;
    return true;
}

void tree_note_record(struct tree *tree, const struct message *message, struct process *process)
{
    tree->records++;
    struct member *member = find_sender(tree, &message->header);
    member->may_go_on = process->about.ending == RECORD_REPLACED;
    if (member->may_go_on)
        POOL_APPEND(tree->pool, member->replaced, member->replaced_count) = process;
    else
        member->record = process;
}

void tree_note_bad_record(struct tree *tree, const struct message *message, const char *fault)
{
    reject(tree, find_sender(tree, &message->header),
           pool_format(tree->pool, "it sent a bad record: %s", fault));
}

void tree_call_roll(struct tree *tree)
{
    struct member *member;
    TAILQ_FOREACH(member, &tree->members.all, link) {
        if (has_ended(member))
            continue;
        pid_t pid = member->name.outer_pid;
        bool reused = members_find(&tree->members, BY_OUTER_PID, member->name) != member;
        member->gone = pid <= 0 || reused || procs_has_ended(pid);
    }
}

static bool awaits_inspection(const struct tree *tree, const struct member *member)
{
    return member && member != TAILQ_FIRST(&tree->members.all) && !has_ended(member) &&
           !member->gone && member->image && !member->image->obstacle && !member->was_inspected &&
           !member->inspection_failure;
}

/* The member is looked up afresh, since messages change the tree while the inspector waits. */
static void check_survivor(struct tree *tree, struct inspection inspection)
{
    struct member_name name = { .outer_pid = inspection.pid };
    struct member *member = members_find(&tree->members, BY_OUTER_PID, name);
    if (!awaits_inspection(tree, member))
        return;
    struct failure failure;
    bool sent_bad_record = false;
    inspection.sent_bad_record = &sent_bad_record;
    inspection.folder = procs_open(inspection.pid);
    inspection.may_be_starting = !member->image->under_bilge;
    struct process *process = inspect(tree->session, &inspection, &failure);
    close(inspection.folder);
    inspection.meanwhile(inspection.context);
    member = members_find(&tree->members, BY_OUTER_PID, name);
    if (!awaits_inspection(tree, member))
        return;
    if (sent_bad_record)
        reject(tree, member, failure.text);
    if (!process || process->unchecked) {
        member->inspection_failure =
            pool_string(tree->pool, process ? process->unchecked : failure.text);
    } else if (member->image->under_bilge && process->about.started_ns == member->name.image_ns) {
        member->record = process;
        member->was_inspected = true;
    }
}

/* They go on starting other programs, so a few rounds are made. */
void tree_check_survivors(struct tree *tree, bool (*meanwhile)(void *), void *context)
{
    enum { ROUNDS = 3 };
    for (size_t round = 0, count = 1; round < ROUNDS && count > 0; round++) {
        pid_t *pids = NULL;
        struct member *member;
        count = 0;
        tree_call_roll(tree);
        TAILQ_FOREACH(member, &tree->members.all, link)
            if (awaits_inspection(tree, member))
                POOL_APPEND(tree->pool, pids, count) = member->name.outer_pid;
        for (size_t i = 0; i < count; i++)
            check_survivor(tree, (struct inspection){ .pid = pids[i],
                                                      .request.order = INSPECTION_REPORT,
                                                      .meanwhile = meanwhile,
                                                      .context = context });
    }
}

static const char *cause_of_silence(struct tree *tree, const struct member *member,
                                    const int *wait_status)
{
    if (obstacle_text(member->image->obstacle))
        return obstacle_text(member->image->obstacle);
    if (!member->gone && member->inspection_failure)
        return pool_format(tree->pool, "it was still running when the command ended, but %s",
                           member->inspection_failure);
    if (!member->gone)
        return "it was still running when the command ended, and was left running; "
               "make the command wait for it";
    if (wait_status && WIFSIGNALED(*wait_status))
        return pool_format(tree->pool,
                           "it was killed by signal %d (%s) before its check; "
                           "let it end by exit, SIGTERM or SIGINT",
                           WTERMSIG(*wait_status), strsignal(WTERMSIG(*wait_status)));
    if (!member->image->under_bilge)
        return "it ended before bilge started in it, or in a sandbox from which the launcher "
               "cannot be reached; see that it runs, or start bilge inside the sandbox";
    if (wait_status)
        return "it ended by a direct system call, or could no longer reach the launcher; "
               "let it end through libc's exit, and outside any sandbox";
    return "it ended without a word, and only its parent knows how: it crashed, was killed "
           "(SIGKILL), or made a direct system call; let it end by exit, SIGTERM or SIGINT";
}

/* Only the command's status can be known. */
static void note_ending(struct process *process, const struct member *member,
                        const int *wait_status)
{
    struct record_process *about = &process->about;
    if (wait_status) {
        about->ending = WIFSIGNALED(*wait_status) ? RECORD_SIGNALLED : RECORD_EXITED;
        about->status = (uint32_t)(WIFSIGNALED(*wait_status) ? WTERMSIG(*wait_status)
                                                             : WEXITSTATUS(*wait_status));
    } else if (member->gone || has_ended(member)) {
        about->ending = RECORD_ENDED_UNSEEN;
    }
}

static struct process *explain_silence(struct tree *tree, const struct member *member,
                                       const int *wait_status)
{
    struct process *process =
        describe(tree, member, member->image, cause_of_silence(tree, member, wait_status));
    const struct record_process *about = &process->about;
    note_ending(process, member, wait_status);
    bool may_be_killed = about->ending == RECORD_ENDED_UNSEEN ||
                         (about->ending == RECORD_SIGNALLED && about->status == SIGKILL);
    if (member->image->obstacle == OBSTACLE_TURNED_OFF)
        process->absence = ABSENCE_TURNED_OFF;
    else if (may_be_killed && !obstacle_text(member->image->obstacle))
        process->absence = ABSENCE_KILLED;
    return process;
}

static bool is_silent(const struct member *member, bool is_command)
{
    const struct image *image = member->image;
    if (!image || has_ended(member) || member->was_inspected ||
        (member->rejected && member->rejected->about.started_ns == image->since_ns))
        return false;
    return is_command ||
           (image->obstacle != OBSTACLE_OTHER_LAUNCHER && image->obstacle != OBSTACLE_LOADER_QUERY);
}

static void list_unchecked(struct tree *tree, struct process *process)
{
    session_judge(tree->session, process);
    report_add_process(tree->session->report, process);
}

void tree_list(struct tree *tree, const int *command_status)
{
    struct report *report = tree->session->report;
    struct member *command = TAILQ_FIRST(&tree->members.all), *member;
    size_t first = report->process_count;
    command->gone = true;
    TAILQ_FOREACH(member, &tree->members.all, link) {
        const int *wait_status = member == command ? command_status : NULL;
        if (member->record)
            report_add_process(report, member->record);
        if (member->rejected) {
            if (member->rejected->about.ending != RECORD_REPLACED)
                note_ending(member->rejected, member, wait_status);
            list_unchecked(tree, member->rejected);
        }
        if (is_silent(member, member == command))
            list_unchecked(tree, explain_silence(tree, member, wait_status));
        for (size_t i = 0; i < member->replaced_count; i++)
            report_add_process(report, member->replaced[i]);
    }
    if (report->process_count > first)
        report->processes[first]->run_size = report->process_count - first;
    if (tree->counted > 0)
        report_add_remark(report, pool_format(tree->pool,
                                              "%lu more processes were checked, and lost nothing",
                                              tree->counted));
}
