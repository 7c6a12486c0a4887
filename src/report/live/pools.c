#include "report/live/pools.h"

#include "report/live/phrases.h"

#include <fnmatch.h>

static const struct runtime {
    const char *module, *name, *setting;
} runtimes[] = {
    { "python[0-9]*", "Python", "PYTHONMALLOC=malloc" },
    { "python", "Python", "PYTHONMALLOC=malloc" },
    { "libpython*", "Python", "PYTHONMALLOC=malloc" },
    { "php*", "PHP", "USE_ZEND_ALLOC=0" },
    { "libphp*", "PHP", "USE_ZEND_ALLOC=0" },
    { "beam.smp", "Erlang", "ERL_FLAGS='+Mea min'" },
};

static const struct runtime *runtime_of(const struct live_site *site)
{
    const struct stack *stack = site->stack;
    const struct module *module = stack->frame_count ? stack->frames[0]->module : NULL;
    for (size_t i = 0; module && i < sizeof runtimes / sizeof *runtimes; i++)
        if (site->resource == RECORD_MAPPING && fnmatch(runtimes[i].module, module->name, 0) == 0)
            return &runtimes[i];
    return NULL;
}

const char *live_pool_advice(struct pool *pool, const struct live_view *view)
{
    enum { NOTABLE_SIZE = 8 << 20, NOTABLE_GAIN = 1 << 20 };
    const struct runtime *found = NULL;
    uint64_t bytes = 0;
    int64_t gain = 0;
    for (size_t i = 0; i < view->row_count; i++) {
        const struct runtime *runtime = runtime_of(view->by_size[i]->site);
        if (!runtime || (found && found != runtime))
            continue;
        found = runtime;
        bytes += view->by_size[i]->site->amount.bytes;
        gain += view->by_size[i]->gained_bytes;
    }
    if (!found || (bytes < NOTABLE_SIZE && gain < NOTABLE_GAIN))
        return NULL;
    return pool_format(pool,
                       "%s has mapped %s itself, and its pool hides the objects in there; start it "
                       "with %s to see their sites",
                       found->name, phrase_size(pool, bytes), found->setting);
}
