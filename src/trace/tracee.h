/* Processes under ptrace: their threads, stops and memory.
 *
 * The tracer only looks at a process, or changes its watches, while all of it is halted. It then
 * steps one thread, or resumes them all. Signals and job control pass through. Nothing is written
 * into the program's code, so a forked child needs no care. */
#ifndef BILGE_TRACE_TRACEE_H
#define BILGE_TRACE_TRACEE_H

#include "trace/machine.h"

#include <sys/queue.h>

struct task {
    pid_t tid;
    enum { TASK_RUNNING, TASK_STOPPED, TASK_ENDED } state;
    struct registers registers; /* as of its latest stop */
    struct watch watches[MACHINE_WATCHES];
    /* Of the latest stop. These last until any thread runs again. */
    bool trapped;      /* by a step or a watch */
    unsigned fired;    /* a bit for each watch */
    int signal;        /* to deliver */
    bool is_suspended; /* by job control */
    LIST_ENTRY(task) link;
};

enum { TRACEE_PAGE = 4096, TRACEE_CACHED_PAGES = 64 };

struct tracee {
    pid_t pid;
    LIST_HEAD(, task) tasks; /* ended ones too, whose stacks may remain */
    struct task *last;       /* set when the last thread is about to end; memory is still there */
    bool is_gone;            /* ended, or replaced by exec */
    bool has_news;           /* a thread has begun, trapped or ended */
    int watch_error;         /* errno, if watches were refused */
    struct tracees *all;
    LIST_ENTRY(tracee) link;
    uint64_t cached[TRACEE_CACHED_PAGES];
    uint8_t pages[TRACEE_CACHED_PAGES][TRACEE_PAGE];
};

/* All zero is empty. The tracer waits for any child, so its one real child's end is noted here. */
struct tracees {
    LIST_HEAD(, tracee) list;
    pid_t child;
    bool child_has_ended;
};

/* Takes in what has happened, without waiting. */
void tracees_collect(struct tracees *all);

/* Returns it halted, or NULL with errno set. */
struct tracee *tracee_attach(struct tracees *all, pid_t pid);

/* Lets it run on with no watches, and frees it. */
void tracee_detach(struct tracee *tracee);

void tracee_halt(struct tracee *tracee);
void tracee_resume(struct tracee *tracee);
void tracee_step(struct tracee *tracee, struct task *task);

/* What a part of the tracer would have watched. Watches are few, and go by need. */
enum need { NEED_MUST, NEED_SHOULD, NEED_MAY, NEEDS };

struct demands {
    struct demand {
        struct watch watch;
        const struct task *thread; /* of a breakpoint */
        enum need need;
    } items[16];
    size_t count;
};

static inline void demand_word(struct demands *demands, enum watch_kind kind, uint64_t address,
                               enum need need)
{
    if (address)
        demands->items[demands->count++] =
            (struct demand){ { kind, address - address % MACHINE_WORD }, NULL, need };
}

/* In each thread that they are for. */
void tracee_set_watches(struct tracee *tracee, const struct demand granted[MACHINE_WATCHES]);

/* The thread that this word's watch has just stopped, or NULL. */
struct task *tracee_who_touched(const struct tracee *tracee, uint64_t address);

/* Whether it can execute one instruction at once, with no signal or system call in the way. */
bool task_can_step(const struct task *task);

/* See machine_call. */
bool tracee_call(struct tracee *tracee, struct task *task, uint64_t function, uint64_t argument,
                 uint64_t *result);

/* A thread that is not over, by which the process can be named in /proc. */
pid_t tracee_any_thread(const struct tracee *tracee);

/* Through a cache. What cannot be read is zero. */
bool tracee_read(struct tracee *tracee, uint64_t address, void *bytes, size_t size);
uint64_t tracee_word(struct tracee *tracee, uint64_t address);

/* Returns how many bytes were read before the first that could not be. */
size_t tracee_read_bulk(const struct tracee *tracee, uint64_t address, void *bytes, size_t size);

void tracee_write(struct tracee *tracee, uint64_t address, const void *bytes, size_t size);

#endif
