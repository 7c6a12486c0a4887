#include "tools/bilge/session/procs.h"

#include "os/clock.h"
#include "protocol/inspection.h"
#include "report/support/capture.h"
#include "text/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int procs_open(pid_t pid)
{
    char path[sizeof "/proc/-2147483648"];
    snprintf(path, sizeof path, "/proc/%d", pid);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

pid_t *procs_numbered(struct pool *pool, int parent, const char *folder)
{
    pid_t *numbers = NULL;
    size_t count = 0;
    DIR *entries = fdopendir(openat(parent, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);
        if (number > 0)
            POOL_APPEND(pool, numbers, count) = number;
    }
    if (entries)
        closedir(entries);
    POOL_APPEND(pool, numbers, count) = 0;
    return numbers;
}

/* NULL, with errno set, if it cannot be opened. */
static const char *read_entry(struct pool *pool, int process, const char *path, size_t *size)
{
    int file = openat(process, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct capture capture;
    FILE *text = capture_start(&capture);
    char bytes[BUFSIZ];
    *size = 0;
    for (ssize_t got; (got = read(file, bytes, sizeof bytes)) > 0;)
        *size += fwrite(bytes, 1, (size_t)got, text);
    close(file);
    return capture_end(&capture, pool);
}

static const char *read_text(struct pool *pool, int process, const char *path)
{
    return read_entry(pool, process, path, &(size_t){ 0 });
}

static const char *field(struct pool *pool, const char *status, const char *label)
{
    const char *line = status ? strstr(status, pool_format(pool, "\n%s\t", label)) : NULL;
    return line ? line + strlen(label) + 2 : "";
}

uint64_t procs_status(int process, const char *label)
{
    struct pool *pool = pool_new();
    uint64_t number = strtoull(field(pool, read_text(pool, process, "status"), label), NULL, 10);
    pool_free(pool);
    return number;
}

/* The letter of proc(5), or 0 if it cannot be read. */
static char state_of(pid_t pid)
{
    struct pool *pool = pool_new();
    const char *status = read_text(pool, AT_FDCWD, pool_format(pool, "/proc/%d/status", pid));
    char state = *field(pool, status, "State:");
    pool_free(pool);
    return state;
}

static bool is_dead(char state)
{
    return state == 'Z' || state == 'X';
}

bool procs_has_ended(pid_t pid)
{
    return is_dead(state_of(pid)) || (kill(pid, 0) != 0 && errno == ESRCH);
}

bool procs_is_stopped(pid_t pid)
{
    return state_of(pid) == 'T';
}

static enum presence presence_of_thread(struct pool *pool, int process, pid_t thread)
{
    const char *status = read_text(pool, process, pool_format(pool, "task/%d/status", thread));
    char state = *field(pool, status, "State:");
    if (!state || is_dead(state))
        return PRESENCE_GONE;
    const char *maps = read_text(pool, process, pool_format(pool, "task/%d/maps", thread));
    if (!maps)
        return errno == EACCES || errno == EPERM ? PRESENCE_FORBIDDEN : PRESENCE_GONE;
    if (!strstr(maps, "/libbilge.so"))
        return PRESENCE_WITHOUT_BILGE;
    if (state == 'T')
        return PRESENCE_STOPPED;
    bool catches =
        strtoull(field(pool, status, "SigCgt:"), NULL, 16) >> (INSPECTION_SIGNAL - 1) & 1;
    return catches ? PRESENCE_READY : PRESENCE_STARTING;
}

/* The main thread may have ended before the others. */
enum presence procs_presence(int process)
{
    struct pool *pool = pool_new();
    enum presence presence = PRESENCE_GONE;
    for (const pid_t *thread = procs_numbered(pool, process, "task");
         *thread && presence == PRESENCE_GONE; thread++)
        presence = presence_of_thread(pool, process, *thread);
    pool_free(pool);
    return presence;
}

pid_t procs_find_thread(int process, const char *name)
{
    struct pool *pool = pool_new();
    const char *line = pool_format(pool, "%s\n", name);
    const pid_t *thread = procs_numbered(pool, process, "task");
    for (; *thread; thread++) {
        const char *found = read_text(pool, process, pool_format(pool, "task/%d/comm", *thread));
        if (found && strcmp(found, line) == 0)
            break;
    }
    pid_t tid = *thread;
    pool_free(pool);
    return tid;
}

const char **procs_command(struct pool *pool, int process)
{
    const char **words = NULL;
    size_t count = 0, size = 0;
    const char *text = read_entry(pool, process, "cmdline", &size);
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        if (text[at])
            POOL_APPEND(pool, words, count) = text + at;
    POOL_APPEND(pool, words, count) = NULL;
    return words;
}

static pid_t parent_of(pid_t pid)
{
    int process = procs_open(pid);
    pid_t parent = (pid_t)procs_status(process, "PPid:");
    close(process);
    return parent;
}

struct kin {
    pid_t *children;
    size_t count;
};

static struct kin *kin_of(struct pool *pool, struct table *kin, pid_t pid)
{
    void **slot = table_slot(kin, &pid, sizeof pid);
    if (!*slot)
        *slot = POOL_NEW(pool, struct kin, 1);
    return *slot;
}

pid_t *procs_tree(struct pool *pool, pid_t root)
{
    struct table *kin = table_new(pool);
    for (const pid_t *pid = procs_numbered(pool, AT_FDCWD, "/proc"); *pid; pid++) {
        struct kin *parent = kin_of(pool, kin, parent_of(*pid));
        if (*pid != root)
            POOL_APPEND(pool, parent->children, parent->count) = *pid;
    }
    pid_t *tree = NULL;
    size_t count = 0;
    POOL_APPEND(pool, tree, count) = root;
    for (size_t next = 0; next < count; next++) {
        const struct kin *parent = kin_of(pool, kin, tree[next]);
        for (size_t i = 0; i < parent->count; i++)
            POOL_APPEND(pool, tree, count) = parent->children[i];
    }
    POOL_APPEND(pool, tree, count) = 0;
    return tree;
}

bool procs_is_bilge(pid_t pid)
{
    struct pool *pool = pool_new();
    int process = procs_open(pid);
    const char *name = read_text(pool, process, "comm");
    bool is_bilge = name && (strcmp(name, "bilge\n") == 0 || text_after(name, "bilge-") ||
                             strcmp(name, "signal sentinel\n") == 0);
    close(process);
    pool_free(pool);
    return is_bilge;
}

static pid_t first_program_under(pid_t launcher)
{
    struct pool *pool = pool_new();
    const pid_t *next = procs_tree(pool, launcher);
    while (*next && procs_is_bilge(*next))
        next++;
    pid_t program = *next;
    pool_free(pool);
    return program;
}

/* A script may ask as soon as it has started the launcher. */
pid_t procs_program_of(pid_t pid)
{
    const struct timespec nap = os_timespec(10 * OS_MILLISECOND);
    for (uint64_t deadline = os_now() + OS_SECOND; procs_is_bilge(pid) && os_now() < deadline;
         nanosleep(&nap, NULL)) {
        pid_t program = first_program_under(pid);
        if (program)
            return program;
    }
    return pid;
}
