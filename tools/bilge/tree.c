#include "tree.h"

#include "relay.h"
#include "runtime/executable.h"

#include <string.h>
#include <sys/wait.h>

/* One program in a process. */
struct image {
    bool under_bilge; /* else it was launched, and has not been heard from */
    enum obstacle obstacle;
    uint64_t since_ns;
    const char *program;
    const char *words; /* each with its NUL */
    size_t words_size;
    bool forked;
};

/* One process, through all its execs. */
struct member {
    uint32_t pid, ppid; /* in its own namespace */
    pid_t outer_pid;    /* in the launcher's, or 0 if unknown */
    struct image image;
    struct image before_exec; /* has no program unless an exec is under way */
    struct process *record;   /* the latest */
    bool gone;
};

struct tree {
    struct session *session;
    struct arena *arena;
    struct table *index;
    struct member **members;
    size_t count;
};

/* Pids are reused, so the first two give the latest member to have one. */
enum key { BY_OUTER_PID, BY_PID, BY_IMAGE };

static struct member **slot(struct tree *tree, enum key kind, uint32_t pid, uint64_t image_ns)
{
    const uint64_t key[] = { kind, pid, image_ns };
    return (struct member **)table_slot(tree->index, key, sizeof key);
}

struct tree *tree_new(struct session *session)
{
    struct arena *arena = session->report->arena;
    struct tree *tree = ARENA_NEW(arena, struct tree, 1);
    *tree = (struct tree){ .session = session, .arena = arena, .index = table_new(arena) };
    return tree;
}

static struct member *add_member(struct tree *tree)
{
    struct member *member = ARENA_NEW(tree->arena, struct member, 1);
    ARENA_APPEND(tree->arena, tree->members, tree->count) = member;
    return member;
}

static bool has_ended(const struct member *member)
{
    return member->record && member->record->purpose == RECORD_FINAL;
}

static void begin_image(struct tree *tree, struct member *member, const struct message *message,
                        pid_t outer_pid)
{
    const struct channel_header *header = &message->header;
    bool under_bilge = header->event == CHANNEL_STARTED || header->event == CHANNEL_FORKED;
    member->pid = header->pid;
    member->ppid = header->ppid;
    member->outer_pid = outer_pid;
    member->before_exec = header->event == CHANNEL_LAUNCHING ? member->image : (struct image){ 0 };
    member->image = (struct image){
        .under_bilge = under_bilge,
        .obstacle = header->obstacle < OBSTACLES ? header->obstacle : OBSTACLE_NONE,
        .since_ns = under_bilge ? header->image_ns : header->event_ns,
        .program = arena_string(tree->arena, message->text),
        .words = arena_copy(tree->arena, message->command, header->command_size),
        .words_size = header->command_size,
        .forked = header->event == CHANNEL_FORKED,
    };
    *slot(tree, BY_OUTER_PID, (uint32_t)outer_pid, 0) = member;
    *slot(tree, BY_PID, header->pid, 0) = member;
    if (under_bilge) {
        member->record = NULL;
        *slot(tree, BY_IMAGE, header->pid, header->image_ns) = member;
    }
}

/* The member in which a new image has started. It may have made its exec by system call. */
static struct member *find_launched(struct tree *tree, const struct channel_header *header,
                                    pid_t sender)
{
    struct member *member = *slot(tree, BY_OUTER_PID, (uint32_t)sender, 0);
    if (member && !has_ended(member) &&
        (!member->image.under_bilge || member->ppid == header->ppid))
        return member;
    member = *slot(tree, BY_PID, header->pid, 0);
    return member && !member->image.under_bilge && member->outer_pid == 0 ? member : NULL;
}

void tree_note(struct tree *tree, const struct message *message, pid_t sender)
{
    const struct channel_header *header = &message->header;
    struct member *member = NULL;
    pid_t outer_pid = sender;
    switch (header->event) {
    case CHANNEL_FORKED:
        break;
    case CHANNEL_STARTED:
        member = find_launched(tree, header, sender);
        break;
    case CHANNEL_LAUNCHING:
        member = *slot(tree, BY_IMAGE, header->pid, header->image_ns); /* none after vfork */
        break;
    case CHANNEL_SPAWNED:
        /* The child may have spoken before its parent. */
        outer_pid = header->ppid == (uint32_t)sender ? (pid_t)header->pid : 0;
        member = *slot(tree, outer_pid ? BY_OUTER_PID : BY_PID, header->pid, 0);
        if (member && member->image.since_ns >= header->event_ns)
            return;
        member = NULL;
        break;
    case CHANNEL_EXEC_FAILED:
        member = *slot(tree, BY_OUTER_PID, (uint32_t)sender, 0);
        if (member && !member->image.under_bilge)
            member->image = member->before_exec;
        return;
    default:
        return;
    }
    begin_image(tree, member ? member : add_member(tree), message, outer_pid);
}

void tree_note_record(struct tree *tree, const struct message *message, struct process *process)
{
    /* Its announcement is lost if the launcher's backlog was full. */
    const struct channel_header *header = &message->header;
    struct member **member = slot(tree, BY_IMAGE, header->pid, header->image_ns);
    struct member *launched = *slot(tree, BY_PID, header->pid, 0);
    if (!*member)
        *member = launched && !launched->image.under_bilge ? launched : add_member(tree);
    (*member)->image.under_bilge = true;
    (*member)->record = process;
}

void tree_call_roll(struct tree *tree)
{
    for (size_t i = 0; i < tree->count; i++) {
        struct member *member = tree->members[i];
        if (has_ended(member))
            continue;
        bool reused = *slot(tree, BY_OUTER_PID, (uint32_t)member->outer_pid, 0) != member;
        int state = member->outer_pid > 0 && !reused ? process_state(member->outer_pid) : 0;
        member->gone = state == 0 || state == 'Z' || state == 'X';
    }
}

static struct process *describe(struct tree *tree, const struct member *member, const char *cause)
{
    const struct image *image = &member->image;
    const char **words = NULL;
    size_t count = 0;
    for (size_t at = 0; at < image->words_size; at += strlen(image->words + at) + 1)
        ARENA_APPEND(tree->arena, words, count) = image->words + at;
    if (count == 0)
        ARENA_APPEND(tree->arena, words, count) = image->program;
    ARENA_APPEND(tree->arena, words, count) = NULL;

    struct process *process =
        report_unchecked_process(tree->session->report, words, image->program, cause);
    process->about = (struct record_process){ .pid = member->pid,
                                              .ppid = member->ppid,
                                              .started_ns = image->since_ns,
                                              .written_ns = os_clock(CLOCK_REALTIME),
                                              .forked = image->forked };
    return process;
}

static const char *cause_of_silence(struct tree *tree, const struct member *member,
                                    const int *wait_status)
{
    if (obstacle_text(member->image.obstacle))
        return obstacle_text(member->image.obstacle);
    if (!member->gone)
        return "it was still running when the command ended, and was left running; "
               "make the command wait for it";
    if (wait_status && WIFSIGNALED(*wait_status))
        return arena_format(tree->arena,
                            "it was killed by signal %d (%s) before its check; "
                            "let it end by exit, SIGTERM or SIGINT",
                            WTERMSIG(*wait_status), strsignal(WTERMSIG(*wait_status)));
    if (!member->image.under_bilge)
        return "it ended before bilge started in it, or in a sandbox from which the launcher "
               "cannot be reached; see that it runs, or start bilge inside the sandbox";
    if (wait_status)
        return "it ended by a direct system call, or could no longer reach the launcher; "
               "let it end through libc's exit, and outside any sandbox";
    return "it was killed (SIGKILL), crashed, or ended by a direct system call; "
           "let it end by exit, SIGTERM or SIGINT";
}

/* Only the command's status is known. */
static struct process *explain_silence(struct tree *tree, const struct member *member,
                                       const int *wait_status)
{
    struct process *process = describe(tree, member, cause_of_silence(tree, member, wait_status));
    struct record_process *about = &process->about;
    bool obstructed = obstacle_text(member->image.obstacle);
    if (wait_status) {
        about->ending = WIFSIGNALED(*wait_status) ? RECORD_SIGNALLED : RECORD_EXITED;
        about->status = (uint32_t)(WIFSIGNALED(*wait_status) ? WTERMSIG(*wait_status)
                                                             : WEXITSTATUS(*wait_status));
    } else if (member->gone) {
        about->ending = obstructed ? RECORD_EXITED : RECORD_SIGNALLED;
        about->status = obstructed ? 0 : SIGKILL;
    } else if (!obstructed) {
        process->judgement = (struct judgement){ STANDING_LISTED, "it is still running", NULL };
    }
    if (member->image.obstacle == OBSTACLE_TURNED_OFF)
        process->judgement = (struct judgement){ STANDING_LISTED, "its check is turned off", NULL };
    session_judge(tree->session, process);
    return process;
}

void tree_list(struct tree *tree, int command_status)
{
    tree->members[0]->gone = true;
    for (size_t i = 0; i < tree->count; i++) {
        const struct member *member = tree->members[i];
        /* Neither a vfork child whose exec failed, nor another launcher's, is anything to list. */
        bool elsewhere = i > 0 && member->image.obstacle == OBSTACLE_OTHER_LAUNCHER;
        if (member->record)
            report_add_process(tree->session->report, member->record);
        if (!has_ended(member) && member->image.program && !elsewhere)
            report_add_process(tree->session->report,
                               explain_silence(tree, member, i == 0 ? &command_status : NULL));
    }
}
