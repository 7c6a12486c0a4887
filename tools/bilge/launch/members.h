/* The processes of a tree, in the order of their birth, and three ways to find one. */
#ifndef BILGE_TOOLS_LAUNCH_MEMBERS_H
#define BILGE_TOOLS_LAUNCH_MEMBERS_H

#include "protocol/executable.h"
#include "report/model/model.h"

#include <sys/queue.h>
#include <sys/types.h>

/* One program in a process, in one block from malloc. */
struct image {
    bool under_bilge; /* else it was launched, and has not been heard from */
    bool forked;
    enum obstacle obstacle;
    uint64_t since_ns;
    const char *program;
    size_t words_size;
    char words[]; /* each with its NUL */
};

struct member_name {
    uint32_t pid;      /* in its own namespace */
    pid_t outer_pid;   /* in the launcher's, or 0 if unknown */
    uint64_t image_ns; /* when its latest image under bilge started, or 0 */
};

/* One process, through all its execs. */
struct member {
    TAILQ_ENTRY(member) link;
    struct member_name name;
    uint32_t ppid;
    struct image *image, *before_exec; /* owned; each may be NULL */
    struct process *record;            /* the latest */
    struct process **replaced;         /* what each earlier image had to report at its exec */
    size_t replaced_count;
    bool may_go_on;           /* the last of those has yet to be followed by a new image */
    struct process *rejected; /* for an unreadable record or a missed image; not yet judged */
    bool counted;             /* it ended clean, and is not listed */
    bool gone;
    bool was_inspected; /* after the command had ended; `record` is the result */
    const char *inspection_failure;
};

/* Pids are reused, so the first two find the latest member to have one. */
enum member_key { BY_OUTER_PID, BY_PID, BY_IMAGE, MEMBER_KEYS };

struct members {
    TAILQ_HEAD(, member) all;
    struct htab *indexes[MEMBER_KEYS];
};

void members_init(struct members *members);
void members_free(struct members *members);

/* A zeroed member, which is not found until it is named. */
struct member *members_add(struct members *members);
void members_name(struct members *members, struct member *member, struct member_name name);
void members_remove(struct members *members, struct member *member);

struct member *members_find(const struct members *members, enum member_key key,
                            struct member_name name);

#endif
