/* One entry a line, sorted, with nothing that changes from run to run, so that branches merge. */
#include "report/policy/baseline.h"

#include "report/support/file.h"
#include "text/text.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADING                                                                                    \
    "# Known leaks, for bilge (format 2). FUNCTION < ITS CALLER < ...: the most in one process"
#define FORMAT_1_HEADING                                                                           \
    "# Known leaks, for bilge. FUNCTION < ITS CALLER < ...: the most lost in one process"
#define EXAMPLE "an entry such as 'parse < load < main: 2 blocks, 48 bytes'"

enum { FORMAT_1_NAMES = 3 };

static const char *const units[GATE_KINDS] = {
    [GATE_LEAKS] = "block",
    [GATE_CUT_SHORT] = "cut-short block",
    [GATE_POSSIBLE] = "possible block",

    [GATE_STREAMS] = "stream",
    [GATE_MAPPINGS] = "mapping",
    [GATE_THREADS] = "thread",
    [GATE_DESCRIPTORS] = "descriptor",
    [GATE_BAD_FREES] = "bad free",
    [GATE_KILLED] = "kill",
};

const char *baseline_unit(enum gate_kind kind)
{
    return units[kind];
}

bool baseline_counts_bytes(enum gate_kind kind)
{
    return kind == GATE_MAPPINGS || strstr(units[kind], "block");
}

struct baseline *baseline_new(struct pool *pool)
{
    struct baseline *baseline = POOL_NEW(pool, struct baseline, 1);
    baseline->pool = pool;
    baseline->nodes = table_new(pool);
    baseline->places_seen = table_new(pool);
    baseline->commands_seen = table_new(pool);
    baseline->stacks_seen = table_new(pool);
    baseline->marks = table_new(pool);
    return baseline;
}

static size_t walk(struct baseline *baseline, enum gate_kind kind, const struct chain *chain,
                   struct chain_node *nodes[CHAIN_MAX_NAMES], bool makes_nodes)
{
    size_t count =
        baseline->is_format_1 && chain->count > FORMAT_1_NAMES ? FORMAT_1_NAMES : chain->count;
    for (size_t i = 0; i < count; i++) {
        struct {
            uintptr_t inner;
            char name[LINES_MAX_LENGTH];
        } key;
        key.inner = i ? (uintptr_t)nodes[i - 1] : kind;
        const char *name = chain->links[i].name;
        char *end = mempcpy(key.name, name, strnlen(name, sizeof key.name));
        void **slot = table_slot(baseline->nodes, &key, (size_t)(end - (char *)&key));
        if (!*slot && !makes_nodes)
            return i;
        nodes[i] = *slot = *slot ?: POOL_NEW(baseline->pool, struct chain_node, 1);
    }
    return count;
}

size_t baseline_follow(struct baseline *baseline, enum gate_kind kind, const struct chain *chain,
                       struct chain_node *nodes[CHAIN_MAX_NAMES])
{
    return walk(baseline, kind, chain, nodes, false);
}

struct baseline_entry *baseline_covering(struct baseline *baseline, enum gate_kind kind,
                                         const struct chain *chain)
{
    struct chain_node *nodes[CHAIN_MAX_NAMES];
    for (size_t i = baseline_follow(baseline, kind, chain, nodes); i-- > 0;)
        if (nodes[i]->entry)
            return nodes[i]->entry;
    return NULL;
}

struct baseline_entry *baseline_entry_for(struct baseline *baseline, enum gate_kind kind,
                                          const struct chain *chain)
{
    struct chain_node *nodes[CHAIN_MAX_NAMES];
    size_t count = walk(baseline, kind, chain, nodes, true);
    assert(count > 0);
    struct baseline_entry *entry = nodes[count - 1]->entry;
    if (!entry) {
        entry = nodes[count - 1]->entry = POOL_NEW(baseline->pool, struct baseline_entry, 1);
        entry->kind = kind;
        entry->chain.links =
            pool_copy(baseline->pool, chain->links, chain->count * sizeof *chain->links);
        entry->chain.count = chain->count;
        POOL_APPEND(baseline->pool, baseline->entries, baseline->count) = entry;
    }
    for (size_t i = 0; i < chain->count && !baseline->is_format_1; i++)
        entry->chain.links[i].may_hide |= chain->links[i].may_hide;
    return entry;
}

bool baseline_add_mark(struct baseline *baseline, struct baseline_entry *entry, uint32_t value)
{
    *table_slot(baseline->marks, &value, sizeof value) = entry;
    size_t at = 0;
    while (at < entry->mark_count && entry->marks[at].value < value)
        at++;
    if (entry->mark_count == MAX_MARKS ||
        (at < entry->mark_count && entry->marks[at].value == value))
        return false;
    POOL_APPEND(baseline->pool, entry->marks, entry->mark_count) = (struct mark){ 0 };
    memmove(&entry->marks[at + 1], &entry->marks[at],
            (entry->mark_count - 1 - at) * sizeof *entry->marks);
    entry->marks[at] = (struct mark){ .value = value };
    return true;
}

/* Takes over what `other` knows of marks, and returns whether that changed the entry's. */
static bool absorb_marks(struct baseline *baseline, struct baseline_entry *entry,
                         const struct baseline_entry *other)
{
    size_t kept = 0;
    for (size_t i = 0; i < entry->mark_count; i++) {
        bool is_gone = false;
        for (size_t j = 0; j < other->mark_count; j++)
            is_gone |= other->marks[j].is_gone && other->marks[j].value == entry->marks[i].value;
        if (!is_gone)
            entry->marks[kept++] = entry->marks[i];
    }
    bool changed = kept < entry->mark_count;
    entry->mark_count = kept;
    for (size_t i = 0; i < other->mark_count; i++)
        if (!other->marks[i].is_gone)
            changed |= baseline_add_mark(baseline, entry, other->marks[i].value);
    return changed;
}

bool baseline_allows(const struct baseline *baseline, const struct baseline_entry *entry,
                     struct record_amount amount)
{
    return entry->allows_any || (amount.blocks <= entry->most.blocks &&
                                 (baseline->is_format_1 || amount.bytes <= 2 * entry->most.bytes));
}

static bool is_listed(const struct baseline_entry *entry)
{
    return !entry->removed && (entry->most.blocks || entry->allows_any);
}

/* Brings the limits of `other` into the baseline's entry of that chain, and returns that. */
static struct baseline_entry *absorb(struct baseline *baseline, const struct baseline_entry *other)
{
    struct baseline_entry *entry = baseline_entry_for(baseline, other->kind, &other->chain);
    entry->most.blocks = MAX(entry->most.blocks, other->most.blocks);
    entry->most.bytes = MAX(entry->most.bytes, other->most.bytes);
    entry->places = MAX(entry->places, other->places);
    entry->commands = MAX(entry->commands, other->commands);
    entry->spread.stacks = MAX(entry->spread.stacks, other->spread.stacks);
    entry->spread.total = MAX(entry->spread.total, other->spread.total);
    absorb_marks(baseline, entry, other);
    entry->allows_any |= other->allows_any;
    entry->comments = entry->comments ?: other->comments;
    entry->line = entry->line ?: other->line;
    struct chain_node *nodes[CHAIN_MAX_NAMES];
    for (size_t i = baseline_follow(baseline, entry->kind, &entry->chain, nodes); i-- > 0;) {
        nodes[i]->places = MAX(nodes[i]->places, entry->places);
        if (!nodes[i]->marked && entry->mark_count)
            nodes[i]->marked = entry;
        if (i > 0 && name_is_test(entry->chain.links[i].name))
            nodes[i - 1]->is_called_by_test = true;
    }
    return entry;
}

static bool parse_names(const struct baseline *baseline, char *text, struct chain *chain)
{
    char *rest;
    bool may_hide = false;
    for (char *name = strtok_r(text, " \t", &rest); name; name = strtok_r(NULL, " \t", &rest)) {
        if (*name == '<' || chain->count == CHAIN_MAX_NAMES)
            return false;
        chain->links[chain->count++] = (struct chain_link){ name, .may_hide = may_hide };
        const char *separator = strtok_r(NULL, " \t", &rest);
        if (!separator || (strcmp(separator, "<") != 0 && strcmp(separator, "<<") != 0))
            return !separator;
        may_hide = separator[1] || baseline->is_format_1;
    }
    return false;
}

static const char *after_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

/* Each of these reads its part and returns true, or leaves `*text` where it was. */
static bool parse_number(const char **text, uint64_t *number)
{
    const char *start = after_blanks(*text);
    size_t digits = strspn(start, "0123456789");
    if (digits == 0 || digits > 18)
        return false;
    *number = strtoull(start, NULL, 10);
    *text = start + digits;
    return true;
}

static bool parse_word(const char **text, const char *word)
{
    const char *end = text_after(after_blanks(*text), word);
    if (end)
        *text = end + (*end == 's');
    return end;
}

/* ", 48 bytes" */
static bool parse_extra(const char **text, const char *unit, uint64_t *number)
{
    const char *at = *text + (**text == ',');
    uint64_t value;
    if (at == *text || !parse_number(&at, &value) || !parse_word(&at, unit))
        return false;
    *number = value;
    *text = at;
    return true;
}

/* ", at 5e0c19aa 77b10f42" */
static void parse_marks(const char **text, struct baseline_entry *entry)
{
    const char *at = **text == ',' ? text_after(after_blanks(*text + 1), "at ") : NULL;
    while (at && entry->mark_count < MAX_MARKS &&
           strspn(at = after_blanks(at), "0123456789abcdef") == 8) {
        entry->marks[entry->mark_count++] =
            (struct mark){ .value = (uint32_t)strtoul(at, NULL, 16) };
        *text = at += 8;
    }
}

static bool parse_entry(const struct baseline *baseline, char *line, struct baseline_entry *entry)
{
    char *colon = strrchr(line, ':');
    if (!colon)
        return false;
    *colon = '\0';
    const char *rest = colon + 1;
    entry->allows_any = parse_word(&rest, "*");
    if (!entry->allows_any && !(parse_number(&rest, &entry->most.blocks) && entry->most.blocks))
        return false;
    enum gate_kind kind = 0;
    while (kind < GATE_KINDS && !(units[kind] && parse_word(&rest, units[kind])))
        kind++;
    if (kind == GATE_KINDS && !entry->allows_any)
        return false;
    entry->kind = kind == GATE_KINDS ? GATE_LEAKS : kind;
    bool has_bytes = parse_extra(&rest, "byte", &entry->most.bytes);
    parse_extra(&rest, "place", &entry->places);
    parse_extra(&rest, "command", &entry->commands);
    parse_extra(&rest, "stack", &entry->spread.stacks);
    parse_extra(&rest, "in all", &entry->spread.total);
    parse_marks(&rest, entry);
    /* After a `*` the other figures limit nothing, whatever was put for them. */
    bool is_whole = entry->allows_any ? !*rest || *rest == ','
                                      : !*rest && has_bytes == baseline_counts_bytes(entry->kind);
    return is_whole && parse_names(baseline, line, &entry->chain);
}

/* Reads the comments that belong to the next entry, and returns that entry's line. */
static char *read_comments(struct baseline *baseline, struct lines *lines)
{
    struct comment **last = &baseline->closing_comments;
    char *line;
    while ((line = lines_next(lines)) && *line == '#') {
        if (strcmp(line, HEADING) == 0 || strcmp(line, FORMAT_1_HEADING) == 0)
            continue;
        *last = POOL_NEW(baseline->pool, struct comment, 1);
        (*last)->line = line;
        last = &(*last)->next;
    }
    return line;
}

bool baseline_parse(struct baseline *baseline, struct lines *lines)
{
    baseline->is_format_1 = strstr(lines->rest, FORMAT_1_HEADING) && !strstr(lines->rest, HEADING);
    for (const char *line; (line = read_comments(baseline, lines));) {
        if (text_after(line, "<<<<<<<"))
            return lines_expected(lines, "the merge to be finished (keep both sides)", line);
        struct chain_link links[CHAIN_MAX_NAMES];
        struct mark marks[MAX_MARKS];
        struct baseline_entry entry = { .chain.links = links,
                                        .marks = marks,
                                        .line = lines->number,
                                        .comments = baseline->closing_comments };
        if (!parse_entry(baseline, pool_string(baseline->pool, line), &entry))
            return lines_expected(lines, EXAMPLE, line);
        entry.places = MAX(entry.places, 1);
        absorb(baseline, &entry); /* a merge may leave one chain twice */
        baseline->closing_comments = NULL;
    }
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    const struct baseline_entry *const *a = left, *const *b = right;
    return chain_compare(&(*a)->chain, &(*b)->chain) ?: COMPARE((*a)->kind, (*b)->kind);
}

static void write_comments(FILE *stream, const struct comment *comment)
{
    for (; comment; comment = comment->next)
        fprintf(stream, "%s\n", comment->line);
}

static void write_count(FILE *stream, const char *before, uint64_t count, const char *unit)
{
    fprintf(stream, "%s%" PRIu64 " %s%s", before, count, unit, count == 1 ? "" : "s");
}

static void write_entry(FILE *stream, const struct baseline *baseline,
                        const struct baseline_entry *entry)
{
    write_comments(stream, entry->comments);
    for (size_t i = 0; i < entry->chain.count; i++) {
        const struct chain_link *link = &entry->chain.links[i];
        if (i > 0)
            fputs(link->may_hide && !baseline->is_format_1 ? " << " : " < ", stream);
        fputs(link->name, stream);
    }
    if (entry->allows_any) {
        fprintf(stream, ": * %ss\n", units[entry->kind]);
        return;
    }
    write_count(stream, ": ", entry->most.blocks, units[entry->kind]);
    if (baseline_counts_bytes(entry->kind))
        write_count(stream, ", ", entry->most.bytes, "byte");
    if (entry->places > 1)
        write_count(stream, ", ", entry->places, "place");
    if (entry->commands > 1)
        write_count(stream, ", ", entry->commands, "command");
    if (entry->spread.stacks > 1)
        write_count(stream, ", ", entry->spread.stacks, "stack");
    if (entry->spread.total > entry->most.blocks)
        fprintf(stream, ", %" PRIu64 " in all", entry->spread.total);
    for (size_t i = 0; i < entry->mark_count; i++)
        fprintf(stream, "%s %08" PRIx32, i ? "" : ", at", entry->marks[i].value);
    fputc('\n', stream);
}

static void write_baseline(FILE *stream, void *context)
{
    struct baseline *baseline = context;
    if (baseline->count)
        qsort(baseline->entries, baseline->count, sizeof(void *), compare_entries);
    fputs(baseline->is_format_1 ? FORMAT_1_HEADING "\n" : HEADING "\n", stream);
    for (size_t i = 0; i < baseline->count; i++)
        if (is_listed(baseline->entries[i]))
            write_entry(stream, baseline, baseline->entries[i]);
    write_comments(stream, baseline->closing_comments);
}

static void merge(struct baseline *current, const struct baseline *ours, bool prune,
                  struct baseline_changes *changes)
{
    for (size_t i = 0; i < ours->count; i++) {
        struct baseline_entry *entry = ours->entries[i];
        struct baseline_entry *saved = baseline_entry_for(current, entry->kind, &entry->chain);
        bool present = is_listed(saved);
        entry->places = MAX(entry->keeper ? entry->keeper->places_seen : 0, 1);
        entry->commands = entry->commands_seen;
        entry->spread = entry->spread_seen;
        bool is_remarked =
            entry->raised && !saved->allows_any && absorb_marks(current, saved, entry);
        bool exceeds = is_remarked || !baseline_allows(current, saved, entry->most) ||
                       (!saved->allows_any &&
                        (entry->places > saved->places || has_spread(entry->spread, saved) ||
                         commands_have_doubled(entry->commands, saved->commands)));
        if (entry->raised && exceeds) {
            absorb(current, entry);
            ++*(present ? &changes->raised : &changes->added);
        }
        if (prune && present && !entry->seen) {
            saved->removed = true;
            changes->removed++;
        }
    }
}

/* Whole chains take the place of the entries that covered them, and take their comments. */
static struct baseline *upgrade(struct baseline *old, const struct baseline *ours, bool prune,
                                struct baseline_changes *changes)
{
    struct baseline *current = baseline_new(old->pool);
    current->closing_comments = old->closing_comments;
    for (size_t i = 0; i < ours->count; i++) {
        struct baseline_entry *entry = ours->entries[i];
        struct baseline_entry *covering = baseline_covering(old, entry->kind, &entry->chain);
        if (covering && !covering->removed)
            entry->comments = covering->comments;
        if (covering)
            covering->removed = !covering->allows_any;
    }
    for (size_t i = 0; i < old->count; i++)
        if (prune || old->entries[i]->removed)
            changes->removed++;
        else
            absorb(current, old->entries[i]);
    return current;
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
    bool upgrades = saved && current->is_format_1 && !baseline->is_format_1;
    if (upgrades)
        current = upgrade(current, baseline, prune, changes);
    if (saved)
        merge(current, baseline, prune, changes);
    if (saved &&
        (changes->added || changes->raised || changes->removed || upgrades || file.st_size == 0))
        saved = file_replace(path, file.st_mode & 0777, write_baseline, current, failure);
    close(lock);
    return saved;
}
