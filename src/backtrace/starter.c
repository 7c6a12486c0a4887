#include "backtrace/starter.h"

#include "backtrace/modules.h"
#include "backtrace/returns.h"

#include <string.h>

enum { SLOT_BITS = 9, CREATOR_BITS = 47, LIBC_FRAMES = 2 /* start_thread and clone */ };

_Thread_local struct starter thread_starter;

/* A creator's address under some bits of its key's hash. Each is entered by routine and argument,
 * and again by routine alone, in case the first entry has been displaced when its thread looks. */
static _Atomic uint64_t creators[1 << SLOT_BITS];

static uint64_t hash_of(uintptr_t routine, uintptr_t argument)
{
    return (routine * 0x9e3779b97f4a7c15 + argument) * 0xff51afd7ed558ccd;
}

static _Atomic uint64_t *slot_of(uint64_t hash)
{
    return &creators[(hash >> (CREATOR_BITS - SLOT_BITS)) % (1 << SLOT_BITS)];
}

static void enter(uint64_t hash, uintptr_t creator)
{
    *slot_of(hash) = hash >> CREATOR_BITS << CREATOR_BITS | creator;
}

static bool look_up(uint64_t hash, uintptr_t *creator)
{
    uint64_t entry = *slot_of(hash);
    *creator = entry % ((uint64_t)1 << CREATOR_BITS);
    return entry >> CREATOR_BITS == hash >> CREATOR_BITS;
}

static bool is_users(frame_id frame)
{
    uint32_t module = depot_get_frame(frame).module;
    return module != RECORD_NONE && modules_get(module)->is_users;
}

static frame_id innermost_users(const struct walk *walk)
{
    for (size_t i = 0; i < RECORD_MAX_FRAMES && walk->frames[i] != FRAME_NONE; i++)
        if (is_users(walk->frames[i]))
            return walk->frames[i];
    return FRAME_NONE;
}

static frame_id users_frame_at(uintptr_t address)
{
    const struct return_point *point = returns_find(address);
    if (!point && address)
        point = returns_learn(address);
    return point && is_users(point->frame) ? point->frame : FRAME_NONE;
}

void starter_complete(struct walk *walk)
{
    if (!thread_starter.routine || walk->frames[0] == FRAME_NONE)
        return;
    frame_id frame = users_frame_at(thread_starter.routine);
    if (frame == FRAME_NONE)
        frame = users_frame_at(thread_starter.creator);
    if (frame == FRAME_NONE || innermost_users(walk) != FRAME_NONE)
        return;
    size_t count = 1;
    while (count < RECORD_MAX_FRAMES - 1 && walk->frames[count] != FRAME_NONE)
        count++;
    size_t outer = count >= LIBC_FRAMES && count < RECORD_MAX_FRAMES - 1 ? LIBC_FRAMES : 0;
    frame_id *place = &walk->frames[count - outer];
    memmove(place + 1, place, outer * sizeof *place);
    *place = frame;
}

void starter_announce(const struct call_frame *frame, uintptr_t routine, uintptr_t argument)
{
    struct walk walk;
    walk_stack(&walk, frame, NULL);
    starter_complete(&walk);
    frame_id found = innermost_users(&walk);
    struct record_frame place = depot_get_frame(found);
    uintptr_t creator =
        found == FRAME_NONE ? 0 : modules_get(place.module)->load_bias + place.offset;
    enter(hash_of(routine, 0), creator);
    enter(hash_of(routine, argument), creator);
}

void starter_adopt(uintptr_t routine, uintptr_t argument)
{
    uintptr_t creator;
    bool found =
        look_up(hash_of(routine, argument), &creator) || look_up(hash_of(routine, 0), &creator);
    thread_starter = (struct starter){ routine + 1, found ? creator : 0 };
}
