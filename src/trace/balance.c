#include "trace/balance.h"

#include <libiberty/libiberty.h>
#include <stdlib.h>
#include <string.h>

/* Two changes, seen from the innermost call that both were made under. */
struct kinship {
    bool is_related;
    uint64_t top;         /* of that call: the lower, the closer */
    size_t taken_through; /* how many of the user's functions lie between it and the change */
    size_t given_through;
    bool can_be_handed_up; /* the function that it called may have returned the reference */
};

static bool same_call(const struct change *a, size_t i, const struct change *b, size_t j)
{
    if (a->tops[i] != b->tops[j])
        return false;
    for (i++, j++; i < a->depth && j < b->depth; i++, j++)
        if (a->frames[i] != b->frames[j])
            return false;
    return true;
}

/* How many of the two frames' places, from the outermost, are the same function. */
static size_t shared_places(const struct frame *a, const struct frame *b)
{
    size_t count = 0;
    while (count < a->place_count && count < b->place_count) {
        const struct place *one = &a->places[a->place_count - 1 - count];
        const struct place *other = &b->places[b->place_count - 1 - count];
        if (strcmp(one->symbol ? one->symbol : "", other->symbol ? other->symbol : "") != 0)
            break;
        count++;
        if (one->line != other->line)
            break;
    }
    return count;
}

size_t count_returned_constructors(const struct change *owner, const struct change *next)
{
    size_t count = 0;
    for (size_t i = 0; owner->depth > 0 && i < next->depth; i++) {
        const struct frame *frame = owner->frames[0];
        size_t shared = same_call(owner, 0, next, i) ? shared_places(frame, next->frames[i]) : 0;
        while (shared && count + shared < frame->place_count &&
               frame->places[count].signature == SIGNATURE_RETURNS_POINTER)
            count++;
    }
    return count;
}

/* The innermost function is the one that counts references, and is left out. */
static size_t count_between(const struct change *change, size_t depth, size_t shared,
                            const struct place **outermost)
{
    size_t count = 0;
    for (size_t f = 0; f <= depth; f++) {
        const struct frame *frame = change->frames[f];
        for (size_t p = f == 0; p + (f == depth ? shared : 0) < frame->place_count; p++)
            if (frame->module && frame->module->is_users && !frame->places[p].is_wrapper) {
                *outermost = &frame->places[p];
                count++;
            }
    }
    return count;
}

static struct kinship find_kinship(const struct change *taken, const struct change *given)
{
    for (size_t i = 0; i < taken->depth; i++)
        for (size_t j = 0; j < given->depth; j++) {
            size_t shared = same_call(taken, i, given, j)
                                ? shared_places(taken->frames[i], given->frames[j])
                                : 0;
            if (!shared)
                continue;
            const struct place *called = NULL, *ignored;
            struct kinship kinship = { true, taken->tops[i],
                                       count_between(taken, i, shared, &called),
                                       .given_through = count_between(given, j, shared, &ignored) };
            kinship.can_be_handed_up = !called || called->signature == SIGNATURE_UNKNOWN ||
                                       called->signature == SIGNATURE_RETURNS_POINTER;
            return kinship;
        }
    return (struct kinship){ .top = UINT64_MAX };
}

static bool is_direct(struct kinship kinship)
{
    return kinship.is_related && kinship.given_through == 0 && kinship.can_be_handed_up;
}

enum cancellation changes_cancel(const struct change *taken, const struct change *given)
{
    struct kinship kinship = find_kinship(taken, given);
    return !is_direct(kinship)     ? CANCELS_NOT
           : kinship.taken_through ? CANCELS_UNLESS_STORED
                                   : CANCELS;
}

bool change_may_end_birth(const struct change *birth, const struct change *given)
{
    struct kinship kinship = find_kinship(birth, given);
    return kinship.is_related && kinship.given_through == 0;
}

struct open_reference {
    size_t change;
    uint64_t holder, former_holder;
    size_t orphaned_at; /* the change after which its holder was gone, or 0 */
};

struct ledger {
    struct change *changes;
    size_t change_count, initial;
    struct open_reference *open;
    size_t count;
    const struct change *census; /* the last change whose holders are known */
};

static bool has_holder(const struct change *change, uint64_t holder)
{
    for (size_t i = 0; change && i < change->holder_count; i++)
        if (change->holders[i] == holder)
            return true;
    return false;
}

bool change_adds_holder(const struct change *before, const struct change *change)
{
    for (size_t i = 0; i < change->holder_count; i++)
        if (!has_holder(before, change->holders[i]))
            return true;
    return false;
}

/* A new holder has the reference that was just taken, or one that has moved, or the newest. */
static void bind(struct ledger *ledger, size_t now, uint64_t holder)
{
    struct open_reference *best = NULL;
    int best_merit = 0;
    for (size_t i = 0; i < ledger->count; i++) {
        struct open_reference *reference = &ledger->open[i];
        int merit = reference->holder               ? 0
                    : reference->change == now      ? 3
                    : reference->orphaned_at == now ? 2
                                                    : 1;
        if (merit > 0 && merit >= best_merit) {
            best = reference;
            best_merit = merit;
        }
    }
    if (best)
        *best = (struct open_reference){ best->change, .holder = holder };
}

static void take_census(struct ledger *ledger, size_t now)
{
    const struct change *change = &ledger->changes[now];
    for (size_t i = 0; i < ledger->count; i++) {
        struct open_reference *reference = &ledger->open[i];
        if (reference->holder && !has_holder(change, reference->holder))
            *reference = (struct open_reference){ reference->change, 0, reference->holder, now };
    }
    for (size_t i = 0; i < change->holder_count; i++)
        if (!has_holder(ledger->census, change->holders[i]))
            bind(ledger, now, change->holders[i]);
    ledger->census = change;
}

/* Smaller is better. */
struct fit {
    enum {
        FIT_GIVERS,
        FIT_TAKEN_HERE,
        FIT_HANDED_HERE,
        FIT_HOLDER_LIKELY, /* it has ended just before the release, or just after */
        FIT_HOLDER_UNLIKELY,
        FIT_NEAR,
        FIT_LOOSE,
        FIT_HELD,
    } rank;
    uint64_t top;
};

static struct fit fit_of(const struct ledger *ledger, const struct open_reference *reference,
                         size_t now)
{
    const struct change *given = &ledger->changes[now];
    struct kinship kinship = find_kinship(&ledger->changes[reference->change], given);
    bool is_birth = reference->change < ledger->initial;
    kinship.can_be_handed_up |= is_birth || reference->orphaned_at;
    if (reference->holder)
        return (struct fit){ FIT_HELD, kinship.top };
    bool has_just_ended = reference->orphaned_at && now - reference->orphaned_at <= 1;
    if (has_just_ended && reference->former_holder == given->giver)
        return (struct fit){ .rank = FIT_GIVERS };
    if (!reference->orphaned_at && is_direct(kinship))
        return (struct fit){ kinship.taken_through == 0 && !is_birth ? FIT_TAKEN_HERE
                                                                     : FIT_HANDED_HERE,
                             kinship.top };
    /* A holder that ends after this release may have the next for its own. If there is none, it is
     * more usual to release and then clear than the other way round. */
    bool release_follows = now + 1 < ledger->change_count && !given[1].is_taken;
    if (has_just_ended)
        return (struct fit){ .rank = (reference->orphaned_at < now) == release_follows
                                         ? FIT_HOLDER_LIKELY
                                         : FIT_HOLDER_UNLIKELY };
    return (struct fit){ kinship.can_be_handed_up ? FIT_NEAR : FIT_LOOSE, kinship.top };
}

static int compare_fits(struct fit one, struct fit other)
{
    return one.rank != other.rank ? COMPARE(one.rank, other.rank) : COMPARE(one.top, other.top);
}

/* Returns whether the choice had a good reason. Of equals, the oldest goes, and is the others'
 * rival. */
static bool give_back(struct ledger *ledger, size_t now)
{
    size_t best = 0;
    struct fit best_fit = { 0 };
    if (ledger->count == 0)
        return false;
    for (size_t i = 0; i < ledger->count; i++) {
        struct fit fit = fit_of(ledger, &ledger->open[i], now);
        if (i == 0 || compare_fits(fit, best_fit) < 0) {
            best = i;
            best_fit = fit;
        }
    }
    const struct change *chosen = &ledger->changes[ledger->open[best].change];
    for (size_t i = 0; i < ledger->count; i++) {
        struct change *other = &ledger->changes[ledger->open[i].change];
        struct fit fit = fit_of(ledger, &ledger->open[i], now);
        bool is_close = compare_fits(fit, best_fit) == 0 ||
                        (best_fit.rank == FIT_HOLDER_LIKELY && fit.rank == FIT_HOLDER_UNLIKELY);
        struct stack *rival =
            chosen->rival && chosen->rival != other->stack ? chosen->rival : chosen->stack;
        if (is_close && i != best && rival != other->stack)
            other->rival = rival;
    }
    memmove(&ledger->open[best], &ledger->open[best + 1],
            (--ledger->count - best) * sizeof *ledger->open);
    return best_fit.rank <= FIT_NEAR || ledger->count == 0;
}

bool changes_balance(struct change *changes, size_t count, size_t initial, bool *is_open)
{
    struct ledger ledger = { changes, count, initial, .open = xcalloc(count, sizeof *ledger.open) };
    bool is_clear = true;
    for (size_t now = 0; now < count; now++) {
        if (changes[now].is_taken)
            ledger.open[ledger.count++] = (struct open_reference){ .change = now };
        if (changes[now].has_holders)
            take_census(&ledger, now);
        if (!changes[now].is_taken)
            is_clear &= give_back(&ledger, now);
    }
    for (size_t i = 0; i < ledger.count; i++)
        is_open[ledger.open[i].change] = true;
    free(ledger.open);
    return is_clear;
}
