/* Knows an old leak again in another build, or under another caller, and tells it from a new one.
 *
 * Names alone decide when the first three are an entry's, or when they are up to the point beyond
 * which callers cannot be to blame. Where tail calls or inlining have dropped frames, in this build
 * or in the baseline's, names cannot decide: `load` may be `parse < load` without its first frame,
 * or a new leak in `load` itself. There the sizes must agree too, and the entry must not be
 * accounted for already. */
#include "report/policy/baseline.h"

#include <string.h>

/* Stands for main or any test, as the last name of a key. No real name has a blank. */
#define ANY_TEST "any test"

/* What an entry is filed under. */
enum {
    BY_START,       /* its first one, two and three names */
    BY_PLAIN_START, /* the same, by their plain names */
    BY_PART,        /* the same, with any names left out */
    BY_SIZE,        /* plus the size of its blocks, for a stack without names */
};

struct key {
    const char *names[SITE_KEY_NAMES];
    size_t count;
    bool complete;   /* no further caller would matter */
    bool needs_size; /* the last function may have been told how much to allocate */
};

struct entry_list {
    struct baseline_entry *entry;
    struct entry_list *next;
};

/* Picks the names whose bits are set in `chosen`, until the rest are beside the point. */
static struct key key_of(const struct site *site, unsigned chosen)
{
    struct key key = { 0 };
    enum signature callee = SIGNATURE_UNKNOWN;
    for (size_t i = 0; i < site->count && !key.complete; i++) {
        if (!(chosen >> i & 1))
            continue;
        bool is_test = key.count > 0 && name_is_test(site->names[i]);
        /* A test that is handed the block has to free it. */
        bool any_test = is_test && (key.count > 1 || callee != SIGNATURE_RETURNS_POINTER);
        key.names[key.count++] = any_test ? ANY_TEST : site->names[i];
        key.needs_size = any_test && callee == SIGNATURE_UNKNOWN;
        callee = site->signatures[i];
        bool to_blame = callee == SIGNATURE_CLOSED || callee == SIGNATURE_NUMBERS;
        key.needs_size |= !is_test && callee == SIGNATURE_NUMBERS && key.count < SITE_KEY_NAMES;
        key.complete = is_test || to_blame || key.count == SITE_KEY_NAMES || i + 1 == site->count;
    }
    return key;
}

static struct entry_list **list_of(struct baseline *baseline, uint64_t by, struct key key)
{
    for (size_t i = 0; by != BY_START && i < key.count; i++)
        key.names[i] = name_plain(key.names[i]);
    return (struct entry_list **)names_slot(baseline->index, by, key.names, key.count);
}

static uint64_t block_size(struct record_amount amount)
{
    return amount.blocks ? amount.bytes / amount.blocks : 0;
}

static void file_under(struct baseline *baseline, uint64_t by, struct key key,
                       struct baseline_entry *entry)
{
    struct entry_list **list = list_of(baseline, by, key);
    if (*list && (*list)->entry == entry)
        return;
    struct entry_list item = { entry, *list };
    *list = pool_copy(baseline->pool, &item, sizeof item);
}

/* Under the chosen names, and with a last one that is a test as ANY_TEST too. */
static void file_names(struct baseline *baseline, uint64_t by, unsigned chosen,
                       struct baseline_entry *entry)
{
    struct key key = { 0 };
    for (size_t i = 0; i < entry->site.count && key.count < SITE_KEY_NAMES; i++)
        if (chosen >> i & 1)
            key.names[key.count++] = entry->site.names[i];
    file_under(baseline, by, key, entry);
    if (key.count > 1 && name_is_test(key.names[key.count - 1])) {
        key.names[key.count - 1] = ANY_TEST;
        file_under(baseline, by, key, entry);
    }
}

static void index_starts(struct baseline *baseline, uint64_t by)
{
    for (size_t i = baseline->count; i-- > 0;)
        for (size_t names = 1; names <= SITE_KEY_NAMES; names++)
            file_names(baseline, by, (1U << names) - 1, baseline->entries[i]);
}

static void index_parts(struct baseline *baseline)
{
    index_starts(baseline, BY_PLAIN_START);
    for (size_t i = baseline->count; i-- > 0;) {
        struct baseline_entry *entry = baseline->entries[i];
        file_under(baseline, BY_SIZE + block_size(entry->most), (struct key){ 0 }, entry);
        for (unsigned chosen = 1; chosen < 1U << entry->site.count; chosen++)
            if (__builtin_popcount(chosen) <= SITE_KEY_NAMES)
                file_names(baseline, BY_PART, chosen, entry);
    }
    baseline->index_has_parts = true;
}

/* Forgets what earlier processes lost there. */
static struct baseline_entry *current(const struct baseline *baseline, struct baseline_entry *entry)
{
    if (entry->process_number != baseline->process_number) {
        entry->process_number = baseline->process_number;
        entry->found = entry->resembling = (struct record_amount){ 0 };
        entry->last_found = entry->last_resembled = entry->odd_one_out = NULL;
    }
    return entry;
}

static void claim(const struct baseline *baseline, struct sighting *sighting,
                  struct baseline_entry *entry)
{
    sighting->entry = current(baseline, entry);
    entry->seen = true;
    entry->last_found = sighting;
    amount_add(&entry->found, sighting->amount);
}

static struct baseline_entry *match_by_names(struct baseline *baseline,
                                             const struct sighting *sighting)
{
    const struct site *site = &sighting->site;
    for (size_t count = site->count < SITE_KEY_NAMES ? site->count : SITE_KEY_NAMES; count;
         count--) {
        struct baseline_entry *entry = *names_slot(baseline->by_site, 0, site->names, count);
        if (entry)
            return entry;
    }
    struct key key = key_of(site, ~0U);
    for (const struct entry_list *item = *list_of(baseline, BY_START, key); item; item = item->next)
        if (!key.needs_size || block_size(item->entry->most) == block_size(sighting->amount))
            return item->entry;
    return NULL;
}

/* Returns whether the search is over. */
typedef bool visitor(struct baseline *baseline, struct sighting *sighting,
                     struct baseline_entry *entry);

/* A leak in one program's main is not what is left of a leak under another's. */
static bool under_another_main(const struct site *site, const struct site *known)
{
    const char *ours = site->names[0], *theirs = known->names[known->count - 1];
    return known->count > 1 && name_is_main(ours) && name_is_main(theirs) && strchr(ours, '@') &&
           strchr(theirs, '@') && strcmp(ours, theirs) != 0;
}

static bool visit_list(struct baseline *baseline, struct sighting *sighting, uint64_t by,
                       struct key key, visitor *visit)
{
    for (const struct entry_list *item = *list_of(baseline, by, key); item; item = item->next)
        if (!under_another_main(&sighting->site, &item->entry->site) &&
            visit(baseline, sighting, current(baseline, item->entry)))
            return true;
    return false;
}

/* The entries that could be this site, with frames or symbols missing on either side. */
static void visit_lookalikes(struct baseline *baseline, struct sighting *sighting, visitor *visit)
{
    const struct site *site = &sighting->site;
    if (visit_list(baseline, sighting, BY_PART, key_of(site, ~0U), visit))
        return;
    for (unsigned chosen = 1; chosen < 1U << site->count; chosen++) {
        struct key key = key_of(site, chosen);
        bool is_whole_key = key.complete && key.count == (size_t)__builtin_popcount(chosen);
        if (is_whole_key && visit_list(baseline, sighting, BY_PLAIN_START, key, visit))
            return;
    }
    if (name_is_module(site->names[0]))
        visit_list(baseline, sighting, BY_SIZE + block_size(sighting->amount), (struct key){ 0 },
                   visit);
    else
        visit_list(baseline, sighting, BY_START, (struct key){ { site->module }, 1, true, false },
                   visit);
}

static bool claim_if_it_fits(struct baseline *baseline, struct sighting *sighting,
                             struct baseline_entry *entry)
{
    if (block_size(entry->most) != block_size(sighting->amount) ||
        entry->found.blocks + sighting->amount.blocks > entry->most.blocks)
        return false;
    claim(baseline, sighting, entry);
    return true;
}

/* An entry may stand for what are now several sites, with blocks of different sizes. */
static bool add_to_sum(struct baseline *baseline, struct sighting *sighting,
                       struct baseline_entry *entry)
{
    (void)baseline;
    if (entry->last_resembled != sighting)
        amount_add(&entry->resembling, sighting->amount);
    entry->last_resembled = sighting;
    return false;
}

/* Whether what resembles the entry would fill it exactly, less `without`. */
static bool sum_is_exact(const struct baseline_entry *entry, struct record_amount without)
{
    return entry->found.blocks + entry->resembling.blocks == entry->most.blocks + without.blocks &&
           entry->found.bytes + entry->resembling.bytes == entry->most.bytes + without.bytes;
}

static void take_from_sum(struct baseline_entry *entry, const struct sighting *sighting)
{
    entry->resembling.blocks -= sighting->amount.blocks;
    entry->resembling.bytes -= sighting->amount.bytes;
}

/* One new leak must not make the old ones beside it look new. */
static bool leave_out_of_sum(struct baseline *baseline, struct sighting *sighting,
                             struct baseline_entry *entry)
{
    (void)baseline;
    if (!entry->odd_one_out && sum_is_exact(entry, sighting->amount)) {
        entry->odd_one_out = sighting;
        take_from_sum(entry, sighting);
    }
    return false;
}

static bool claim_if_sum_is_exact(struct baseline *baseline, struct sighting *sighting,
                                  struct baseline_entry *entry)
{
    if (entry->odd_one_out == sighting || !sum_is_exact(entry, (struct record_amount){ 0 }))
        return false;
    claim(baseline, sighting, entry);
    take_from_sum(entry, sighting);
    return true;
}

/* Whether they differ only in callers that are not to blame. */
static bool same_key(const struct site *a, const struct site *b)
{
    struct key first = key_of(a, ~0U), second = key_of(b, ~0U);
    for (size_t i = 0; i < first.count; i++)
        if (i == second.count || strcmp(first.names[i], second.names[i]) != 0)
            return false;
    return !name_is_main(first.names[0]);
}

static bool claim_as_growth(struct baseline *baseline, struct sighting *sighting,
                            struct baseline_entry *entry)
{
    if ((entry->last_found && !same_key(&sighting->site, &entry->last_found->site)) ||
        block_size(entry->most) != block_size(sighting->amount))
        return false;
    claim(baseline, sighting, entry);
    return true;
}

void baseline_match(struct baseline *baseline, struct sighting *sightings, size_t count)
{
    if (!baseline->index) {
        baseline->index = table_new(baseline->pool);
        index_starts(baseline, BY_START);
    }
    baseline->process_number++;
    for (size_t i = 0; i < count; i++) {
        struct baseline_entry *entry = match_by_names(baseline, &sightings[i]);
        if (entry)
            claim(baseline, &sightings[i], entry);
    }
    /* The strongest evidence has the first pick of the entries. */
    static visitor *const passes[] = { claim_if_it_fits, add_to_sum, leave_out_of_sum,
                                       claim_if_sum_is_exact, claim_as_growth };
    for (size_t pass = 0; pass < sizeof passes / sizeof *passes; pass++) {
        for (size_t i = 0; i < count; i++) {
            if (sightings[i].entry)
                continue;
            if (!baseline->index_has_parts)
                index_parts(baseline);
            visit_lookalikes(baseline, &sightings[i], passes[pass]);
        }
    }
}

void baseline_learn(struct baseline *baseline, struct sighting *sightings, size_t count)
{
    baseline->process_number++;
    for (struct sighting *sighting = sightings; sighting < sightings + count; sighting++) {
        struct baseline_entry *entry = baseline_entry_for(baseline, &sighting->site);
        claim(baseline, sighting, entry);
        /* Which callers a new entry shows must not depend on the order in which tests ran. */
        if (entry->raised && site_compare(&sighting->site, &entry->site) < 0)
            entry->site = sighting->site;
        if (entry->found.blocks > entry->most.blocks) {
            entry->most = entry->found;
            entry->raised = true;
        }
    }
}
