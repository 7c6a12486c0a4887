#include "tools/bilge/session/metrics_file.h"

#include "report/formats/formats.h"
#include "report/support/capture.h"
#include "report/support/file.h"
#include "tools/bilge/session/procs.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { LARGEST_FILE = 64 << 20 };

struct update {
    const char *fresh;
    struct table *others; /* the lines to keep, by the name of their metric */
};

struct kept_lines {
    const char **items;
    size_t count;
};

/* A quote inside a label's value has a backslash before it, so this can only be the label. */
static pid_t pid_of_series(const char *line)
{
    static const char label[] = ",pid=\"";
    const char *value = line[0] == '#' ? NULL : strstr(line, label);
    return value ? (pid_t)strtol(value + strlen(label), NULL, 10) : 0;
}

static void keep_others(struct pool *pool, struct table *others, char *text, pid_t own)
{
    struct table *running = table_new(pool);
    for (char *line; (line = strsep(&text, "\n"));) {
        pid_t pid = pid_of_series(line);
        if (pid <= 0 || pid == own)
            continue;
        void **is_running = table_slot(running, &pid, sizeof pid);
        if (!*is_running)
            *is_running = pool_copy(pool, &(bool){ !procs_has_ended(pid) }, sizeof(bool));
        if (!*(bool *)*is_running)
            continue;
        void **slot = table_slot(others, line, strcspn(line, "{"));
        struct kept_lines *lines = *slot = *slot ?: POOL_NEW(pool, struct kept_lines, 1);
        POOL_APPEND(pool, lines->items, lines->count) = line;
    }
}

/* The series of one metric must stand together, under its TYPE line. */
static void write_merged(FILE *stream, void *context)
{
    static const char type[] = "# TYPE ";
    const struct update *update = context;
    for (const char *line = update->fresh, *end; (end = strchr(line, '\n')); line = end + 1) {
        fwrite(line, 1, (size_t)(end + 1 - line), stream);
        if (strncmp(line, type, strlen(type)) != 0)
            continue;
        const char *name = line + strlen(type);
        const struct kept_lines *lines = *table_slot(update->others, name, strcspn(name, " "));
        for (size_t i = 0; lines && i < lines->count; i++)
            fprintf(stream, "%s\n", lines->items[i]);
    }
}

bool metrics_file_update(const struct report *report, const char *path, struct failure *failure)
{
    struct pool *pool = pool_new();
    struct capture capture;
    write_prometheus(capture_start(&capture), digest_new(pool, report));
    struct update update = { capture_end(&capture, pool), table_new(pool) };

    /* The file itself is replaced each time, so its folder is what is locked. */
    int folder = open(dirname(pool_string(pool, path)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(folder, LOCK_EX);
    size_t size;
    char *old = file_read(path, LARGEST_FILE, &size, &(struct failure){ 0 });
    keep_others(pool, update.others, old, (pid_t)report->processes[0]->about.pid);
    bool written = file_replace(path, 0666, write_merged, &update, failure);
    if (folder >= 0)
        close(folder);
    free(old);
    pool_free(pool);
    return written;
}
