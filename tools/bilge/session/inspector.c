#include "tools/bilge/session/inspector.h"

#include "report/load/load.h"
#include "report/support/file.h"
#include "report/support/progress.h"
#include "tools/bilge/session/procs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAP (2 * OS_MILLISECOND)
#define START_PATIENCE (2 * OS_SECOND)
#define WAKE_PATIENCE (2 * OS_SECOND)
#define REPLY_PATIENCE (900 * OS_SECOND)

enum { ATTEMPTS = 3, MAX_RULE_FILE = 16 << 20 };

enum outcome { OUTCOME_REPLY, OUTCOME_AGAIN, OUTCOME_FAILED };

struct visit {
    const struct inspection *inspection;
    struct failure *failure;
    struct inspection_request request;
    pid_t server;
    char *reply; /* from malloc */
    size_t reply_size;
};

struct short_path {
    char text[64];
};

static struct short_path own_descriptor(int descriptor)
{
    struct short_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

static bool may_go_on(const struct inspection *inspection)
{
    return !inspection->meanwhile || inspection->meanwhile(inspection->context);
}

/* Returns whether to go on waiting. */
static bool nap(const struct inspection *inspection)
{
    struct timespec time = os_timespec(NAP);
    nanosleep(&time, NULL);
    return may_go_on(inspection);
}

static bool give_up(struct failure *failure)
{
    return fail(failure, "bilge was interrupted before its check");
}

static bool refuse(struct failure *failure)
{
    return fail(failure, "permission denied: only its own user or root can inspect it, and only "
                         "root once it has dropped privileges or made itself undumpable");
}

/* The signal would kill a process that does not catch it. */
static bool await_readiness(const struct inspection *inspection, struct failure *failure)
{
    uint64_t deadline = os_now() + START_PATIENCE;
    do {
        enum presence presence = procs_presence(inspection->folder);
        bool may_change = presence == PRESENCE_STARTING ||
                          (presence == PRESENCE_WITHOUT_BILGE && inspection->may_be_starting);
        if (presence == PRESENCE_READY)
            return true;
        if (may_change && os_now() < deadline)
            continue;
        if (presence == PRESENCE_GONE)
            return fail(failure, "it has ended");
        if (presence == PRESENCE_FORBIDDEN)
            return refuse(failure);
        if (presence == PRESENCE_STARTING)
            return fail(failure, "bilge has stood down in it, because of its seccomp filter");
        if (presence == PRESENCE_STOPPED)
            return fail(failure, "it is stopped; let it go on with SIGCONT");
        return fail(failure, "it is not running under bilge; start it with `bilge run -- PROGRAM`, "
                             "or with LD_PRELOAD=libbilge.so");
    } while (nap(inspection));
    return give_up(failure);
}

static enum outcome find_server(struct visit *visit)
{
    int folder = visit->inspection->folder;
    if ((visit->server = procs_find_thread(folder, INSPECTION_THREAD)))
        return OUTCOME_REPLY;
    siginfo_t wake_up = { .si_signo = INSPECTION_SIGNAL, .si_code = SI_QUEUE };
    wake_up.si_int = INSPECTION_MAGIC;
    if (syscall(SYS_pidfd_send_signal, folder, INSPECTION_SIGNAL, &wake_up, 0) != 0 &&
        errno != ESRCH) {
        if (errno == EPERM)
            refuse(visit->failure);
        else
            fail(visit->failure, "it cannot be signalled: %s", strerror(errno));
        return OUTCOME_FAILED;
    }
    for (uint64_t deadline = os_now() + WAKE_PATIENCE;
         os_now() < deadline && procs_presence(folder) == PRESENCE_READY && nap(visit->inspection);)
        if ((visit->server = procs_find_thread(folder, INSPECTION_THREAD)))
            return OUTCOME_REPLY;
    return OUTCOME_AGAIN;
}

/* Gives a descriptor of the inspection server's without opening it, and only if the kernel calls it
 * `expected`. Otherwise root could be led to write to any file that the process can read. */
static int server_descriptor(const struct visit *visit, int number, const char *expected,
                             mode_t type)
{
    struct short_path path, name = { "" };
    struct stat status;
    snprintf(path.text, sizeof path.text, "task/%d/fd/%d", visit->server, number);
    int held = openat(visit->inspection->folder, path.text, O_PATH | O_CLOEXEC);
    if (held < 0)
        return -1;
    if (readlink(own_descriptor(held).text, name.text, sizeof name.text - 1) > 0 &&
        text_after(name.text, expected) && fstat(held, &status) == 0 &&
        (status.st_mode & S_IFMT) == type)
        return held;
    close(held);
    errno = ENOENT;
    return -1;
}

static bool send_request(const struct visit *visit, const struct inspection_request *request)
{
    int held = server_descriptor(visit, INSPECTION_REQUEST_DESCRIPTOR, "pipe:[", S_IFIFO);
    if (held < 0)
        return false;
    /* Open for reading too, the pipe raises no SIGPIPE if the process ends. */
    int pipe = open(own_descriptor(held).text, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    bool sent = pipe >= 0 && write(pipe, request, sizeof *request) == sizeof *request;
    int error = errno;
    close(pipe);
    close(held);
    errno = error;
    return sent;
}

static bool server_is_up(const struct visit *visit)
{
    int held = server_descriptor(visit, INSPECTION_REQUEST_DESCRIPTOR, "pipe:[", S_IFIFO);
    return held >= 0 && close(held) == 0;
}

static enum outcome await_reply(struct visit *visit)
{
    enum { NAPS_BETWEEN_LOOKS = 250 };
    struct short_path name;
    snprintf(name.text, sizeof name.text, "/memfd:" INSPECTION_REPLY_NAME "%" PRIx64 " ",
             visit->request.serial);
    uint64_t deadline = os_now() + REPLY_PATIENCE;
    for (unsigned naps = 1; os_now() < deadline; naps++) {
        for (int place = 0; place < INSPECTION_REPLIES; place++) {
            int held = server_descriptor(visit, INSPECTION_FIRST_REPLY_DESCRIPTOR + place,
                                         name.text, S_IFREG);
            if (held < 0)
                continue;
            visit->reply = file_read(own_descriptor(held).text, RECORD_MAX_SIZE, &visit->reply_size,
                                     visit->failure);
            close(held);
            visit->request.order = INSPECTION_FORGET_REPLY;
            send_request(visit, &visit->request);
            return visit->reply ? OUTCOME_REPLY : OUTCOME_FAILED;
        }
        if (!server_is_up(visit) || (naps % NAPS_BETWEEN_LOOKS == 0 &&
                                     procs_presence(visit->inspection->folder) != PRESENCE_READY))
            return OUTCOME_AGAIN;
        progress_show("waiting for the check", 0, 0);
        if (!nap(visit->inspection))
            return OUTCOME_AGAIN;
    }
    fail(visit->failure, "it did not answer in 15 minutes");
    return OUTCOME_FAILED;
}

static enum outcome read_status(struct visit *visit)
{
    struct inspection_reply header = { .status = INSPECTION_NO_MEMORY };
    if (visit->reply_size >= sizeof header)
        memcpy(&header, visit->reply, sizeof header);
    if (header.status == INSPECTION_DONE && header.paths_size <= visit->reply_size - sizeof header)
        return OUTCOME_REPLY;
    if (header.status == INSPECTION_INTERRUPTED)
        return OUTCOME_AGAIN;
    fail(visit->failure, "%s",
         header.status == INSPECTION_NOT_COLLECTING
             ? "it is only checked; start it with `bilge collect` to have it reclaim"
             : "it had no room for its record; see its limits on memory and file size");
    return OUTCOME_FAILED;
}

static enum outcome ask(struct visit *visit)
{
    if (!await_readiness(visit->inspection, visit->failure))
        return OUTCOME_FAILED;
    enum outcome outcome = find_server(visit);
    if (outcome != OUTCOME_REPLY)
        return outcome;
    visit->request = visit->inspection->request;
    visit->request.magic = INSPECTION_MAGIC;
    if (getrandom(&visit->request.serial, sizeof visit->request.serial, 0) < 0 ||
        !send_request(visit, &visit->request))
        return errno == EACCES && !refuse(visit->failure) ? OUTCOME_FAILED : OUTCOME_AGAIN;
    outcome = await_reply(visit);
    progress_end();
    return outcome == OUTCOME_REPLY ? read_status(visit) : outcome;
}

/* Its suppressions apply as they will at its end. They are read in its view of the files, and only
 * if they are its own or anyone's to read, since an error may quote them. */
static void add_rules(struct report *report, int folder, const char *path, struct process *process)
{
    struct failure failure;
    struct stat status;
    int held = openat(folder, pool_format(report->pool, "root%s", path), O_PATH | O_CLOEXEC);
    bool readable = held >= 0 && fstat(held, &status) == 0 && S_ISREG(status.st_mode) &&
                    (status.st_mode & S_IROTH || status.st_uid == procs_status(folder, "Uid:"));
    char *text = readable
                     ? file_read(own_descriptor(held).text, MAX_RULE_FILE, &(size_t){ 0 }, &failure)
                     : NULL;
    close(held);
    if (text)
        process->rules = pool_format(report->pool, "%s\n%s", process->rules ? process->rules : "",
                                     text + (text_after(text, "\xef\xbb\xbf") ? 3 : 0));
    else
        report_add_remark(report, pool_format(report->pool,
                                              "its suppressions in %s could not be read; give "
                                              "them with --suppressions",
                                              path));
    free(text);
}

static struct process *load_reply(struct session *session, const struct visit *visit)
{
    const struct inspection *inspection = visit->inspection;
    struct inspection_reply header;
    memcpy(&header, visit->reply, sizeof header);
    const char *paths = visit->reply + sizeof header, *bytes = paths + header.paths_size;
    struct record record;
    const char *fault =
        record_read(&record, bytes, visit->reply_size - sizeof header - header.paths_size);
    if (fault || record_count(&record, RECORD_PROCESS) == 0) {
        fail(visit->failure, "it sent a bad record: %s", fault ? fault : "it has no process");
        if (inspection->sent_bad_record)
            *inspection->sent_bad_record = true;
        return NULL;
    }
    /* Its files are found by its pid, which is another in its own namespace. */
    struct record_process about = RECORD_ITEM(&record, RECORD_PROCESS, record_process, 0);
    about.pid = (uint32_t)inspection->pid;
    about.ppid = (uint32_t)procs_status(inspection->folder, "PPid:");
    record.parts[record_part_index(RECORD_PROCESS)] = RECORD_PART(RECORD_PROCESS, &about, 1);

    struct process *process = report_load_process(session->report, &record);
    for (const char *path = paths; path < bytes; path += strlen(path) + 1)
        add_rules(session->report, inspection->folder, path, process);
    session_judge(session, process);
    return process;
}

struct process *inspect(struct session *session, const struct inspection *inspection,
                        struct failure *failure)
{
    for (int attempt = 0; attempt < ATTEMPTS && may_go_on(inspection); attempt++) {
        struct visit visit = { .inspection = inspection, .failure = failure };
        enum outcome outcome = ask(&visit);
        struct process *process = outcome == OUTCOME_REPLY ? load_reply(session, &visit) : NULL;
        free(visit.reply);
        if (outcome != OUTCOME_AGAIN)
            return process;
    }
    if (!may_go_on(inspection))
        give_up(failure);
    else if (await_readiness(inspection, failure))
        fail(failure, "it does not answer; a debugger may hold it, or its sandbox or limits may "
                      "forbid another thread");
    return NULL;
}
