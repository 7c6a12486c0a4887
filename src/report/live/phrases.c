#include "report/live/phrases.h"

#include "report/findings/words.h"
#include "report/support/printable.h"

#include <inttypes.h>
#include <string.h>

const char *const use_names[] = { "live",     "lost",  "inherited", "slack", "stacks",
                                  "mappings", "files", "bilge",     "shared" };
const char *const use_phrases[] = {
    "live blocks",           "lost blocks",   "blocks from before the fork",
    "allocator slack",       "thread stacks", "the program's own mappings",
    "code and mapped files", "bilge itself",  "shared memory",
};
const char *const trend_names[] = { "steady", "levelled", "rising" };
const char without_paths_phrase[] = "retained sizes and paths are left out: they need a running "
                                    "process, and free memory for a snapshot of it";

const char *phrase_size(struct pool *pool, uint64_t bytes)
{
    static const char *const units[] = { "B", "kB", "MB", "GB", "TB", "PB", "EB" };
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 999.5; unit++)
        size /= 1000;
    int decimals = unit == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    return pool_format(pool, "%.*f %s", decimals, size, units[unit]);
}

const char *phrase_gain(struct pool *pool, int64_t bytes)
{
    if (bytes == 0)
        return "0";
    return pool_format(pool, "%c%s", bytes < 0 ? '-' : '+',
                       phrase_size(pool, bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes));
}

const char *phrase_site(struct pool *pool, const struct call_list *calls)
{
    enum { WIDTH = 66 };
    const char *text = calls->site->text;
    for (size_t i = calls->site_index + 1; i < calls->label_count; i++) {
        const struct label *label = calls->labels[i];
        const char *name = label->function ? label->function : label->where;
        if (label->family == calls->labels[i - 1]->family)
            continue;
        if (strlen(text) + strlen(name) > WIDTH)
            break;
        text = pool_format(pool, "%s < %s", text, name);
    }
    return text;
}

static const char *phrase_global(struct pool *pool, const struct link *link)
{
    const char *module = printable(pool, link->module->name);
    if (!link->name)
        return pool_format(pool, "a global at %s+0x%" PRIx64, module, link->about.offset);
    return pool_format(pool, "`%s`, a global in %s", printable(pool, link->name),
                       link->file ? printable(pool, basename(link->file)) : module);
}

static const char *phrase_block(const struct digest *digest, const struct link *link,
                                bool is_target)
{
    struct pool *pool = digest->pool;
    const struct record_link *about = &link->about;
    const char *site = call_list_of(digest->labeller, link->stack)->site->text;
    const char *field = link->name ? printable(pool, link->name)
                                   : pool_format(pool, "offset %" PRIu64, about->offset);
    if (about->times > 1)
        return pool_format(pool, "%s, along a chain of %s from %s", field,
                           words_count(pool, about->times, "block"), site);
    const char *block = pool_format(
        pool, "a %sblock of %s%s from %s", about->holder == RECORD_IN_LOST_BLOCK ? "lost " : "",
        phrase_size(pool, about->size),
        about->address ? pool_format(pool, " at 0x%" PRIx64, about->address) : "", site);
    return is_target ? block : pool_format(pool, "%s of %s", field, block);
}

const char *phrase_link(const struct digest *digest, const struct link *link, bool is_target)
{
    static const char *const parts_of_threads[RECORD_HOLDERS] = {
        [RECORD_IN_STACK] = "stack",
        [RECORD_IN_THREAD_LOCAL] = "thread-local storage",
        [RECORD_IN_REGISTERS] = "registers",
        [RECORD_IN_SIGNAL_STACK] = "signal stack",
    };
    struct pool *pool = digest->pool;
    const struct record_link *about = &link->about;
    switch (about->holder) {
    case RECORD_IN_BLOCK:
    case RECORD_IN_LOST_BLOCK:
        return phrase_block(digest, link, is_target);
    case RECORD_IN_GAP:
        return pool_format(pool, "%s, not shown", words_count(pool, about->times, "block"));
    case RECORD_IN_GLOBAL:
        return phrase_global(pool, link);
    case RECORD_IN_MAPPING:
        return about->address ? pool_format(pool, "memory that the program mapped, at 0x%" PRIx64,
                                            about->address)
                              : "the C library, for a thread that has ended";
    case RECORD_IN_SHARED_MEMORY:
        return "shared memory or a mapped file";
    case RECORD_IN_EPOLL:
        return pool_format(pool, "an epoll registration on descriptor %" PRIu32, about->id);
    case RECORD_IN_CHANNEL:
        return pool_format(pool, "bytes waiting to be read from descriptor %" PRIu32, about->id);
    case RECORD_IN_TIMER:
        return "a timer";
    case RECORD_IN_QUEUE:
        return "a queued signal or message";
    case RECORD_IN_DECLARED:
        return "a root or finalizer that the program declared to bilge";
    case RECORD_IN_NOTHING:
        return "no root: the block is kept because it is ignored, overrun or from before the fork";
    default:
        return pool_format(pool, "thread %" PRIu32 "'s %s", about->id,
                           parts_of_threads[about->holder]);
    }
}

const char *phrase_why(struct pool *pool, const struct record_why *why)
{
    static const char *const answers[RECORD_ANSWERS] = {
        [RECORD_IS_NO_BLOCK] = "in no block that is in use",
        [RECORD_IS_REACHABLE] = "reachable",
        [RECORD_IS_POSSIBLE] = "possibly lost",
        [RECORD_IS_LOST] = "lost",
    };
    return pool_format(pool, "0x%" PRIx64 " is %s", why->address, answers[why->answer]);
}

const char *phrase_referrers(struct pool *pool, const struct record_why *why)
{
    if (why->referrer_count == 0)
        return "no pointer to it";
    return pool_format(pool, "%s to it, in", words_count(pool, why->referrer_count, "pointer"));
}

const char *phrase_live_cycle(struct pool *pool, const struct live_cycle *cycle)
{
    const struct record_live_cycle *about = &cycle->about;
    struct cycle like = { .shape = about->shape,
                          .count = about->count,
                          .smallest = about->smallest,
                          .largest = about->largest };
    return pool_format(pool, "%s in %s", words_amount(pool, about->amount),
                       words_cycles(pool, &like));
}

const char *const *phrase_live_loop(const struct digest *digest, const struct live_cycle *cycle)
{
    struct pool *pool = digest->pool;
    const char **steps = POOL_NEW(pool, const char *, cycle->loop.count + 2);
    size_t count = 0;
    for (size_t i = 0; i < cycle->loop.count; i++) {
        const char *step = phrase_link(digest, &cycle->loop.links[i], false);
        if (count == 0 || strcmp(step, steps[count - 1]) != 0)
            steps[count++] = step;
    }
    steps[count] = pool_format(pool, "back to the first block, after %s in all",
                               words_count(pool, cycle->about.loop_length, "pointer"));
    return steps;
}
