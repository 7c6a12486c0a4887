#include "spill/ledger.h"

enum { LEAF_STACKS = 1024 };

static struct account *_Atomic leaves[(1 << STACK_ID_BITS) / LEAF_STACKS];
static struct page_set hiding_sites;
static bool is_open;

struct account *ledger_find(stack_id stack)
{
    struct account *leaf = leaves[stack / LEAF_STACKS];
    return leaf ? leaf + stack % LEAF_STACKS : NULL;
}

struct account *ledger_open(stack_id stack)
{
    if (!leaves[stack / LEAF_STACKS])
        leaves[stack / LEAF_STACKS] = os_map_private(LEAF_STACKS * sizeof(struct account));
    struct account *account = ledger_find(stack);
    if (account && account->collections == 0)
        account->site = (uint32_t)(stack_hash(stack, SITE_FRAMES) >> 32) % CHUNK_PAGES;
    is_open = true;
    return account;
}

void ledger_note_use(stack_id stack)
{
    struct account *account = ledger_find(stack);
    if (account) {
        if (atomic_exchange(&account->used_by, depot_first_own_id()) != depot_first_own_id())
            account->uses = 1;
        else
            account->uses++;
        page_set_add(&hiding_sites, account->site);
    }
}

void ledger_note_return(stack_id stack, size_t bytes)
{
    struct account *account = ledger_find(stack);
    if (account) {
        account->returned_blocks++;
        account->returned_bytes += bytes;
    }
}

const struct page_set *ledger_hiding_sites(void)
{
    return &hiding_sites;
}

/* What is still to be shared out among a stack's groups. */
struct balance {
    struct record_amount withdrawn, reclaimed;
    bool hides_pointers;
};

struct settlement {
    struct balances VECTOR_OF(struct balance) balances;
    struct map by_stack;
    struct loss_sites *sites;
    bool dry_run;
};

static struct balance *balance_of(struct settlement *settlement, stack_id stack)
{
    uint64_t position = map_get(&settlement->by_stack, stack);
    if (position)
        return &settlement->balances.items[position - 1];
    const struct account *account = ledger_find(stack);
    struct balance balance = { 0 };
    if (account) {
        balance = (struct balance){ { account->returned_blocks, account->returned_bytes },
                                    account->reclaimed,
                                    account->uses > 0 };
    }
    if (balance.hides_pointers && account->used_by == depot_first_own_id()) {
        struct loss_site *site = sites_get(settlement->sites, stack);
        site->misuses += account->uses;
        if (settlement->dry_run && account->is_past_guard)
            site->late_misuses += account->uses;
    }
    vector_push(&settlement->balances, balance);
    map_set(&settlement->by_stack, stack, settlement->balances.count);
    return &vector_last(&settlement->balances);
}

static uint64_t take_up_to(uint64_t *from, uint64_t most)
{
    uint64_t taken = *from < most ? *from : most;
    *from -= taken;
    return taken;
}

static void settle_group(struct record_group *group, struct balance *balance)
{
    struct record_amount *amount = &group->amount, *reclaimed = &group->reclaimed;
    uint64_t blocks = take_up_to(&balance->withdrawn.blocks, amount->blocks - reclaimed->blocks);
    amount->blocks -= blocks;
    amount->bytes -= take_up_to(&balance->withdrawn.bytes, amount->bytes - reclaimed->bytes);
    for (size_t generation = 0; generation < RECORD_GENERATIONS; generation++)
        group->generations[generation] -= take_up_to(&blocks, group->generations[generation]);
    reclaimed->blocks += take_up_to(&balance->reclaimed.blocks, amount->blocks - reclaimed->blocks);
    reclaimed->bytes += take_up_to(&balance->reclaimed.bytes, amount->bytes - reclaimed->bytes);
}

/* `new_index` is RECORD_NONE for each group that no longer stands for a loss. */
static void keep_standing_cycles(struct explanation *explanation, const uint32_t *new_index,
                                 struct arena *scratch)
{
    uint32_t *new_cycle = ARENA_ARRAY(scratch, uint32_t, explanation->cycles.count), kept = 0;
    for (size_t i = 0; i < explanation->cycles.count; i++) {
        struct record_cycle cycle = explanation->cycles.items[i];
        cycle.group = new_index[cycle.group];
        new_cycle[i] = kept;
        if (cycle.group != RECORD_NONE)
            explanation->cycles.items[kept++] = cycle;
    }
    explanation->cycles.count = kept;
    vector_each(group, &explanation->groups)
        if (group->cycle != RECORD_NONE)
            group->cycle = new_cycle[group->cycle];
}

void ledger_settle(struct explanation *explanation, const struct words *reached,
                   struct loss_sites *sites, bool dry_run, struct arena *scratch)
{
    if (!is_open)
        return;
    struct settlement settlement = { { .arena = scratch }, { .arena = scratch }, sites, dry_run };
    struct block block;
    vector_each(start, reached) {
        block_tag tag = block_find(*start, &block) ? block_read_tag(block) : 0;
        struct balance *balance = balance_of(&settlement, tag_stack(tag));
        balance->withdrawn.blocks++;
        balance->withdrawn.bytes += tag ? block_requested(block, tag) : 0;
    }
    uint32_t *new_index = ARENA_ARRAY(scratch, uint32_t, explanation->groups.count), kept = 0;
    for (size_t i = 0; i < explanation->groups.count; i++) {
        struct record_group group = explanation->groups.items[i];
        struct balance *balance = balance_of(&settlement, group.stack);
        bool is_memory = group.kind <= RECORD_POSSIBLE;
        if (is_memory)
            settle_group(&group, balance);
        bool stands = group.amount.blocks > 0 && !(is_memory && balance->hides_pointers) &&
                      (group.owner == RECORD_NONE || new_index[group.owner] != RECORD_NONE);
        new_index[i] = stands ? kept : RECORD_NONE;
        if (!stands) {
            group.kind = RECORD_POSSIBLE;
            group.owner = group.cycle = RECORD_NONE;
        } else if (group.owner != RECORD_NONE) {
            group.owner = new_index[group.owner];
        }
        if (group.amount.blocks > 0)
            explanation->groups.items[kept++] = group;
    }
    explanation->groups.count = kept;
    keep_standing_cycles(explanation, new_index, scratch);
}
