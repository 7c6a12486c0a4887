#include "reclaim/sites.h"

#include "leak/explanation.h"

void sites_init(struct loss_sites *sites, struct arena *arena, const struct loss_sites *earlier)
{
    *sites = (struct loss_sites){ .by_key.arena = arena, .by_stack.arena = arena };
    vector_copy(&sites->list, &earlier->list, arena);
    for (size_t i = 0; i < sites->list.count; i++) {
        struct loss_site *site = &sites->list.items[i];
        site->lost_more = false;
        site->bytes = 0;
        map_set(&sites->by_key, site->key, i + 1);
    }
}

static uint64_t find_or_add(struct loss_sites *sites, stack_id stack)
{
    uint64_t key = stack_hash(stack, SITE_FRAMES), position = map_get(&sites->by_key, key);
    if (!position) {
        vector_push(&sites->list, (struct loss_site){ .key = key, .stack = stack });
        map_set(&sites->by_key, key, position = sites->list.count);
    }
    map_set(&sites->by_stack, stack, position);
    return position;
}

struct loss_site *sites_get(struct loss_sites *sites, stack_id stack)
{
    uint64_t position = map_get(&sites->by_stack, stack);
    if (!position)
        position = find_or_add(sites, stack);
    return &sites->list.items[position - 1];
}

void sites_judge(struct loss_sites *sites)
{
    vector_each(site, &sites->list)
        site->keeps_losing |= site->collections >= SITE_COLLECTIONS && site->bytes >= SITE_BYTES;
}
