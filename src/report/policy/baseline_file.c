/* One entry a line, sorted, with nothing that changes from run to run, so that branches merge. */
#include "report/policy/baseline.h"

#include "report/support/file.h"
#include "text/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADING                                                                                    \
    "# Known leaks, for bilge. FUNCTION < ITS CALLER < ...: the most lost in one process"
#define EXAMPLE "an entry such as 'parse < load < main: 2 blocks, 48 bytes'"

struct baseline *baseline_new(struct pool *pool)
{
    struct baseline *baseline = POOL_NEW(pool, struct baseline, 1);
    baseline->pool = pool;
    baseline->by_site = table_new(pool);
    return baseline;
}

struct baseline_entry *baseline_entry_for(struct baseline *baseline, const struct site *site)
{
    void **slot = names_slot(baseline->by_site, 0, site->names, site->count);
    if (!*slot) {
        struct baseline_entry *entry = *slot = POOL_NEW(baseline->pool, struct baseline_entry, 1);
        entry->site = *site;
        POOL_APPEND(baseline->pool, baseline->entries, baseline->count) = entry;
    }
    return *slot;
}

static bool parse_names(char *text, struct site *site)
{
    char *rest;
    for (char *name = strtok_r(text, " \t", &rest); name; name = strtok_r(NULL, " \t", &rest)) {
        if (*name == '<' || site->count == SITE_NAMES)
            return false;
        site->names[site->count++] = name;
        const char *separator = strtok_r(NULL, " \t", &rest);
        if (!separator || strcmp(separator, "<") != 0)
            return !separator;
    }
    return false;
}

/* Reads "1 block" or "2 blocks", and returns what follows, or NULL. */
static const char *parse_count(const char *text, const char *unit, uint64_t *count)
{
    text += strspn(text, " \t");
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18)
        return NULL;
    *count = strtoull(text, NULL, 10);
    text = text_after(text + digits + strspn(text + digits, " \t"), unit);
    return text ? text + (*text == 's') : NULL;
}

static bool parse_entry(char *line, struct site *site, struct record_amount *amount)
{
    char *colon = strrchr(line, ':');
    if (!colon)
        return false;
    *colon = '\0';
    const char *rest = parse_count(colon + 1, "block", &amount->blocks);
    rest = rest && *rest == ',' ? parse_count(rest + 1, "byte", &amount->bytes) : NULL;
    return rest && !*rest && amount->blocks && parse_names(line, site);
}

static bool raise_entry(struct baseline_entry *entry, struct record_amount amount)
{
    if (amount.blocks <= entry->most.blocks)
        return false;
    entry->most = amount;
    return true;
}

/* Reads the comments that belong to the next entry, and returns that entry's line. */
static char *read_comments(struct baseline *baseline, struct lines *lines)
{
    struct comment **last = &baseline->closing_comments;
    char *line;
    while ((line = lines_next(lines)) && *line == '#') {
        if (strcmp(line, HEADING) == 0)
            continue;
        *last = POOL_NEW(baseline->pool, struct comment, 1);
        (*last)->line = line;
        last = &(*last)->next;
    }
    return line;
}

bool baseline_parse(struct baseline *baseline, struct lines *lines)
{
    for (const char *line; (line = read_comments(baseline, lines));) {
        if (text_after(line, "<<<<<<<"))
            return lines_expected(lines, "the merge to be finished (keep both sides)", line);
        struct site site = { 0 };
        struct record_amount amount;
        if (!parse_entry(pool_string(baseline->pool, line), &site, &amount))
            return lines_expected(lines, EXAMPLE, line);
        /* A merge may leave one site twice. */
        struct baseline_entry *entry = baseline_entry_for(baseline, &site);
        raise_entry(entry, amount);
        entry->comments = entry->comments ?: baseline->closing_comments;
        baseline->closing_comments = NULL;
    }
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    const struct baseline_entry *const *a = left, *const *b = right;
    return site_compare(&(*a)->site, &(*b)->site);
}

static void write_comments(FILE *stream, const struct comment *comment)
{
    for (; comment; comment = comment->next)
        fprintf(stream, "%s\n", comment->line);
}

static void write_baseline(FILE *stream, void *context)
{
    struct baseline *baseline = context;
    if (baseline->count)
        qsort(baseline->entries, baseline->count, sizeof(void *), compare_entries);
    fputs(HEADING "\n", stream);
    for (size_t i = 0; i < baseline->count; i++) {
        const struct baseline_entry *entry = baseline->entries[i];
        if (!entry->most.blocks)
            continue;
        write_comments(stream, entry->comments);
        for (size_t j = 0; j < entry->site.count; j++)
            fprintf(stream, "%s%s", j ? " < " : "", entry->site.names[j]);
        fprintf(stream, ": %" PRIu64 " block%s, %" PRIu64 " byte%s\n", entry->most.blocks,
                entry->most.blocks == 1 ? "" : "s", entry->most.bytes,
                entry->most.bytes == 1 ? "" : "s");
    }
    write_comments(stream, baseline->closing_comments);
}

static void merge(struct baseline *current, const struct baseline *ours, bool prune,
                  struct baseline_changes *changes)
{
    for (size_t i = 0; i < ours->count; i++) {
        const struct baseline_entry *entry = ours->entries[i];
        struct baseline_entry *saved = baseline_entry_for(current, &entry->site);
        bool present = saved->most.blocks;
        if (entry->raised && raise_entry(saved, entry->most))
            ++*(present ? &changes->raised : &changes->added);
        if (prune && present && !entry->seen) {
            saved->most.blocks = 0;
            changes->removed++;
        }
    }
}

/* The file is replaced while others wait for it, so the lock counts only if the path still leads
 * to what was locked. Returns the descriptor, or -1. */
static int lock_file(const char *path, struct stat *locked)
{
    for (;;) {
        int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (fd < 0)
            return -1;
        struct stat named;
        bool failed = TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) != 0 || fstat(fd, locked) != 0;
        if (!failed && stat(path, &named) == 0 && named.st_dev == locked->st_dev &&
            named.st_ino == locked->st_ino)
            return fd;
        close(fd);
        if (failed)
            return -1;
    }
}

bool baseline_save(struct baseline *baseline, const char *path, bool prune,
                   struct baseline_changes *changes, struct failure *failure)
{
    *changes = (struct baseline_changes){ 0 };
    struct stat file;
    int lock = lock_file(path, &file);
    if (lock < 0)
        return fail(failure, "cannot lock %s: %s", path, strerror(errno));
    struct baseline *current = baseline_new(baseline->pool);
    struct lines lines;
    bool saved =
        lines_open_file(&lines, baseline->pool, path, failure) && baseline_parse(current, &lines);
    if (saved)
        merge(current, baseline, prune, changes);
    if (saved && (changes->added || changes->raised || changes->removed || file.st_size == 0))
        saved = file_replace(path, file.st_mode & 0777, write_baseline, current, failure);
    close(lock);
    return saved;
}
