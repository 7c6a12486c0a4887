#include "tools/bilge/launch/members.h"

#include <libiberty/hashtab.h>
#include <libiberty/libiberty.h>
#include <stdlib.h>

static const struct member_name *name_of(const void *member)
{
    return &((const struct member *)member)->name;
}

static hashval_t hash_outer_pid(const void *member)
{
    return (hashval_t)name_of(member)->outer_pid;
}

static hashval_t hash_pid(const void *member)
{
    return name_of(member)->pid;
}

static hashval_t hash_image(const void *member)
{
    return name_of(member)->pid ^ (hashval_t)name_of(member)->image_ns;
}

static int same_outer_pid(const void *a, const void *b)
{
    return name_of(a)->outer_pid == name_of(b)->outer_pid;
}

static int same_pid(const void *a, const void *b)
{
    return name_of(a)->pid == name_of(b)->pid;
}

static int same_image(const void *a, const void *b)
{
    return same_pid(a, b) && name_of(a)->image_ns == name_of(b)->image_ns;
}

void members_init(struct members *members)
{
    TAILQ_INIT(&members->all);
    members->indexes[BY_OUTER_PID] = htab_create(0, hash_outer_pid, same_outer_pid, NULL);
    members->indexes[BY_PID] = htab_create(0, hash_pid, same_pid, NULL);
    members->indexes[BY_IMAGE] = htab_create(0, hash_image, same_image, NULL);
}

void members_free(struct members *members)
{
    for (struct member *member = TAILQ_FIRST(&members->all), *next; member; member = next) {
        next = TAILQ_NEXT(member, link);
        members_remove(members, member);
    }
    for (size_t key = 0; key < MEMBER_KEYS; key++)
        htab_delete(members->indexes[key]);
}

struct member *members_add(struct members *members)
{
    struct member *member = xcalloc(1, sizeof *member);
    TAILQ_INSERT_TAIL(&members->all, member, link);
    return member;
}

static void forget_name(struct members *members, const struct member *member)
{
    for (size_t key = 0; key < MEMBER_KEYS; key++)
        if (htab_find(members->indexes[key], member) == member)
            htab_remove_elt(members->indexes[key], (void *)member);
}

void members_name(struct members *members, struct member *member, struct member_name name)
{
    forget_name(members, member);
    member->name = name;
    for (size_t key = 0; key < MEMBER_KEYS; key++)
        *htab_find_slot(members->indexes[key], member, INSERT) = member;
}

void members_remove(struct members *members, struct member *member)
{
    forget_name(members, member);
    TAILQ_REMOVE(&members->all, member, link);
    free(member->image);
    free(member->before_exec);
    free(member);
}

struct member *members_find(const struct members *members, enum member_key key,
                            struct member_name name)
{
    return htab_find(members->indexes[key], &(struct member){ .name = name });
}
