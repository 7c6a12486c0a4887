#include "trace/tracer.h"

#include "os/clock.h"
#include "report/support/file.h"
#include "trace/pursuit.h"

#include <errno.h>
#include <inttypes.h>
#include <libiberty/libiberty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LABELS = 512,
    MOST_PURSUITS = 256, /* in one process; nearly all of them are only being confirmed */
    /* A block that is freed after all is followed by the next from its stack. A second run starts
     * earlier, and goes on for longer. */
    MOST_MISSES = 2,
    FIRST_SUCCESSORS = 32,
    EARLIER_START = 256,
    STOP_COST_NS = 20000, /* which the tracer's own clock does not see */
};

struct target {
    const struct process *process;
    struct group *finding;
    block_label label;
    struct labels cycle;
    struct story story;
    bool is_settled;
    unsigned misses;
    /* In this run. */
    bool is_listed, is_put_off, wants_successor;
    pid_t tried_in;
    size_t pursuits, successors;
    uint64_t effort_ns;
};

struct traced {
    struct subject subject;
    struct {
        struct pursuit *pursuit;
        struct target *target;
    } hunts[MOST_PURSUITS]; /* oldest first */
    size_t count;
    bool awaits_successor; /* attaching again would cost more than staying */
    struct traced *next;
};

struct tracer {
    struct report *report;
    uint64_t patience_ns;
    struct target *targets;
    size_t count;
    struct code_files files;
    struct tracees tracees;
    struct traced *traced;
};

#define each_target(tracer)                                                                        \
    for (struct target *target = (tracer)->targets; target < (tracer)->targets + (tracer)->count;  \
         target++)

struct tracer *tracer_new(struct report *report, uint64_t patience_ns)
{
    struct tracer *tracer = xcalloc(1, sizeof *tracer);
    tracer->report = tracer->files.report = report;
    tracer->patience_ns = patience_ns;
    return tracer;
}

static void settle(struct target *target, struct story story)
{
    target->story = story;
    target->is_settled = true;
}

void tracer_add(struct tracer *tracer, const struct process *process, struct group *finding)
{
    struct target target = { process, finding, .label = finding->sample };
    if (!target.label)
        settle(&target, (struct story){ .doubt = "its blocks have no numbers: they were made "
                                                 "before bilge had started, or memory ran out" });
    POOL_APPEND(tracer->report->pool, tracer->targets, tracer->count) = target;
}

size_t tracer_pending(const struct tracer *tracer)
{
    size_t count = 0;
    each_target(tracer)
        count += !target->is_settled;
    return count;
}

const char *tracer_labels(struct tracer *tracer)
{
    char *text = pool_allocate(tracer->report->pool, MOST_LABELS + 1, TRACE_LABEL_DIGITS);
    size_t length = 0;
    each_target(tracer) {
        char digits[TRACE_LABEL_DIGITS + 1];
        snprintf(digits, sizeof digits, "%016" PRIx64, target->label);
        bool is_known = strstr(text, digits);
        target->is_listed =
            !target->is_settled && (is_known || length < MOST_LABELS * TRACE_LABEL_DIGITS);
        if (target->is_listed && !is_known)
            length = (size_t)(stpcpy(text + length, digits) - text);
    }
    return text;
}

void tracer_begin_run(struct tracer *tracer, pid_t child)
{
    tracer->tracees = (struct tracees){ .child = child };
    each_target(tracer) {
        target->is_put_off = target->wants_successor = false;
        target->tried_in = 0;
        target->successors = target->effort_ns = 0;
    }
}

/* ---- The end of a pursuit ---- */

static void take_outcome(struct tracer *tracer, struct target *target, struct pursuit *pursuit)
{
    struct quarry *quarry = &pursuit->quarry;
    switch (pursuit->state) {
    case PURSUIT_LOST:
    case PURSUIT_UNSURE:
        settle(target, pursuit->story);
        break;
    case PURSUIT_IN_CYCLE:
        target->label = quarry->label;
        target->cycle = quarry->cycle;
        target->is_put_off = true;
        break;
    case PURSUIT_STILL_HELD:
        target->story = pursuit->story;
        break;
    case PURSUIT_FREED:
        target->wants_successor = target->effort_ns < tracer->patience_ns &&
                                  (target->misses > 0 || target->successors++ < FIRST_SUCCESSORS);
        target->tried_in = quarry->subject->tracee->pid;
        if (target->wants_successor)
            blocks_want_next(quarry->subject, &quarry->block);
        break;
    default:
        target->is_put_off = true;
    }
}

static void remove_hunt(struct tracer *tracer, struct traced *traced, size_t index)
{
    struct target *target = traced->hunts[index].target;
    if (!target->is_settled)
        take_outcome(tracer, target, traced->hunts[index].pursuit);
    traced->awaits_successor = target->wants_successor;
    target->pursuits--;
    pursuit_free(traced->hunts[index].pursuit);
    memmove(&traced->hunts[index], &traced->hunts[index + 1],
            (--traced->count - index) * sizeof *traced->hunts);
}

static void let_go(struct tracer *tracer, struct traced *traced, bool concludes)
{
    tracee_halt(traced->subject.tracee);
    while (traced->count > 0) {
        if (concludes)
            pursuit_conclude(traced->hunts[0].pursuit);
        remove_hunt(tracer, traced, 0);
    }
    struct traced **link = &tracer->traced;
    while (*link != traced)
        link = &(*link)->next;
    *link = traced->next;
    frames_close(&traced->subject);
    subject_forget_regions(&traced->subject);
    tracee_detach(traced->subject.tracee);
    free(traced);
}

/* ---- Sharing the watches ---- */

struct grants {
    struct demand items[MACHINE_WATCHES];
    size_t count;
};

static bool grant(struct grants *grants, const struct demand *demand)
{
    for (size_t i = 0; i < grants->count; i++) {
        struct watch *watch = &grants->items[i].watch;
        if (watch->address == demand->watch.address && grants->items[i].thread == demand->thread) {
            watch->kind = demand->watch.kind == WATCH_ACCESS ? WATCH_ACCESS : watch->kind;
            return true;
        }
    }
    if (grants->count == MACHINE_WATCHES)
        return false;
    grants->items[grants->count++] = *demand;
    return true;
}

static bool grant_all(struct grants *grants, const struct pursuit *pursuit, enum need need)
{
    struct demands demands = { 0 };
    pursuit_demand(pursuit, &demands);
    bool fits = true;
    for (size_t i = 0; i < demands.count; i++)
        if (demands.items[i].need == need)
            fits &= grant(grants, &demands.items[i]);
    return fits;
}

/* A pursuit that cannot have what it must is put off until the next run. The oldest always can. */
static void share_watches(struct tracer *tracer, struct traced *traced)
{
    struct grants grants = { 0 };
    for (size_t i = 0; i < traced->count;) {
        struct grants more = grants;
        if (grant_all(&more, traced->hunts[i].pursuit, NEED_MUST)) {
            grants = more;
            i++;
        } else {
            remove_hunt(tracer, traced, i);
        }
    }
    for (enum need need = NEED_SHOULD; need < NEEDS; need++)
        for (size_t i = traced->count; i > 0; i--)
            grant_all(&grants, traced->hunts[i - 1].pursuit, need);
    tracee_set_watches(traced->subject.tracee, grants.items);
}

static size_t room_for(const struct traced *traced, size_t index)
{
    struct grants grants = { 0 };
    for (size_t i = 0; i < traced->count; i++)
        if (i != index)
            grant_all(&grants, traced->hunts[i].pursuit, NEED_MUST);
    return MACHINE_WATCHES - grants.count;
}

/* ---- A halted process ---- */

static void charge(struct tracer *tracer, struct target *target, struct pursuit *pursuit,
                   uint64_t ns)
{
    target->effort_ns += ns;
    if (target->effort_ns > tracer->patience_ns && pursuit->counter.candidates[0].went_up &&
        !pursuit->counter.has_given_up) {
        counter_give_up(&pursuit->counter);
        target->effort_ns = 0;
    } else if (target->effort_ns > 2 * tracer->patience_ns && !pursuit_is_over(pursuit)) {
        pursuit_give_up(pursuit, "it changed hands too often to be followed");
    }
}

static void advance_all(struct tracer *tracer, struct traced *traced)
{
    const struct tracee *tracee = traced->subject.tracee;
    for (size_t i = 0; i < traced->count;) {
        struct pursuit *pursuit = traced->hunts[i].pursuit;
        struct target *target = traced->hunts[i].target;
        bool is_busy = pursuit->state != PURSUIT_UNHELD;
        uint64_t start = os_now();
        if (tracee->watch_error)
            pursuit_give_up(pursuit, pool_format(tracer->report->pool,
                                                 "hardware watchpoints were refused: %s",
                                                 strerror(tracee->watch_error)));
        else
            pursuit_advance(pursuit, is_busy ? room_for(traced, i) : 0);
        if (is_busy)
            charge(tracer, target, pursuit, os_now() - start + STOP_COST_NS);
        if (pursuit_is_over(pursuit) || target->is_settled)
            remove_hunt(tracer, traced, i);
        else
            i++;
    }
}

static struct task *wanted_step(const struct traced *traced)
{
    struct task *task = NULL;
    for (size_t i = 0; i < traced->count && !task; i++)
        task = pursuit_wanted_step(traced->hunts[i].pursuit);
    return task;
}

/* Steps for as long as any pursuit asks, and then lets the process run. */
static void attend(struct tracer *tracer, struct traced *traced)
{
    struct tracee *tracee = traced->subject.tracee;
    if (tracee->has_news)
        tracee_halt(tracee);
    while (tracee->has_news && !tracee->is_gone) {
        advance_all(tracer, traced);
        if (tracee->last)
            break;
        share_watches(tracer, traced);
        struct task *task = wanted_step(traced);
        if (task)
            tracee_step(tracee, task);
        tracee->has_news = traced->count > 0 && (task || tracee->watch_error);
    }
    if (tracee->is_gone || tracee->last || (traced->count == 0 && !traced->awaits_successor))
        let_go(tracer, traced, true);
    else
        tracee_resume(tracee);
}

static bool is_stopped(const struct tracee *tracee)
{
    const struct task *task;
    LIST_FOREACH(task, &tracee->tasks, link)
        if (task->state == TASK_STOPPED)
            return true;
    return tracee->has_news;
}

/* Waiting for one process takes in the stops of others. */
bool tracer_attend(struct tracer *tracer)
{
    tracees_collect(&tracer->tracees);
    for (struct traced *traced = tracer->traced; traced;)
        if (is_stopped(traced->subject.tracee)) {
            attend(tracer, traced);
            traced = tracer->traced;
        } else {
            traced = traced->next;
        }
    return !tracer->tracees.child_has_ended;
}

/* ---- A block's birth ---- */

static bool has_command(pid_t pid, const struct process *process)
{
    char path[32];
    struct failure failure;
    size_t size = 0, at = 0, word = 0;
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    char *words = file_read(path, 1 << 20, &size, &failure);
    for (; words && at < size && word < process->argument_count &&
           strcmp(words + at, process->command[word]) == 0;
         word++)
        at += strlen(words + at) + 1;
    free(words);
    return words && at >= size && word == process->argument_count;
}

static bool is_open(const struct target *target, block_label label)
{
    return target->is_listed && !target->is_settled && !target->is_put_off &&
           label_stack(target->label) == label_stack(label);
}

/* Many processes may have the same label. Arguments can differ from run to run, so another command
 * will do; like findings are then taken in their order. */
static struct target *choose_target(struct tracer *tracer, pid_t pid, block_label label)
{
    struct target *best = NULL;
    int best_merit = 0;
    each_target(tracer) {
        if (!is_open(target, label) || label_ordinal(target->label) > label_ordinal(label) ||
            (target->tried_in == pid && !target->wants_successor))
            continue;
        int merit = 1 + (target->pursuits == 0) + 2 * has_command(pid, target->process) +
                    4 * (target->label == label);
        if (merit > best_merit) {
            best = target;
            best_merit = merit;
        }
    }
    return best;
}

static uint32_t next_ordinal(const struct tracer *tracer, block_label label)
{
    uint32_t next = 0;
    each_target(tracer) {
        uint32_t ordinal = label_ordinal(target->label);
        if (is_open(target, label) && ordinal > label_ordinal(label) && (!next || ordinal < next))
            next = ordinal;
    }
    return next;
}

static struct traced *find_or_attach(struct tracer *tracer, pid_t pid,
                                     const struct trace_notice *notice)
{
    struct traced *traced = tracer->traced;
    while (traced && (traced->subject.tracee->pid != pid || traced->subject.tracee->is_gone))
        traced = traced->next;
    struct tracee *tracee = traced ? NULL : tracee_attach(&tracer->tracees, pid);
    if (!tracee)
        return traced;
    traced = xcalloc(1, sizeof *traced);
    traced->subject = (struct subject){ tracee, &tracer->files, tracer->report, .notice = *notice };
    traced->next = tracer->traced;
    return tracer->traced = traced;
}

uint32_t tracer_take_notice(struct tracer *tracer, pid_t sender, const struct trace_notice *notice)
{
    struct target *target = choose_target(tracer, sender, notice->label);
    struct traced *traced = target ? find_or_attach(tracer, sender, notice) : NULL;
    if (target && !traced)
        settle(target,
               (struct story){ .doubt = pool_format(tracer->report->pool, "ptrace was refused: %s",
                                                    strerror(errno)) });
    if (!traced)
        return next_ordinal(tracer, notice->label);

    tracee_halt(traced->subject.tracee);
    traced->subject.tracee->has_news = true;
    subject_read_regions(&traced->subject);
    target->tried_in = sender;
    target->wants_successor = false;
    target->is_put_off = traced->count == MOST_PURSUITS;
    struct pursuit *pursuit = target->is_put_off
                                  ? NULL
                                  : pursuit_begin(&traced->subject, notice, target->cycle,
                                                  target->finding->kind == RECORD_STREAM);
    if (pursuit) {
        traced->hunts[traced->count].pursuit = pursuit;
        traced->hunts[traced->count++].target = target;
        target->pursuits++;
    } else if (!target->is_put_off) {
        settle(target, (struct story){ .doubt = "the memory of its process could not be read" });
    }
    attend(tracer, traced);
    return next_ordinal(tracer, notice->label);
}

/* ---- The end of a run ---- */

static void note_miss(struct target *target)
{
    uint32_t ordinal = label_ordinal(target->label);
    uint32_t earlier = ordinal > EARLIER_START ? ordinal - EARLIER_START : 1;
    target->label = label_of(label_stack(target->label), target->cycle.count ? ordinal : earlier);
    target->is_settled = ++target->misses == MOST_MISSES;
    if (!target->story.doubt)
        target->story.doubt = "the leak did not recur when the command ran again";
}

void tracer_end_run(struct tracer *tracer, bool was_interrupted)
{
    while (tracer->traced)
        let_go(tracer, tracer->traced, !was_interrupted);
    code_files_close(&tracer->files);
    each_target(tracer)
        if (!was_interrupted && target->is_listed && !target->is_settled && !target->is_put_off)
            note_miss(target);
}

void tracer_finish(struct tracer *tracer, const char *why_pending)
{
    each_target(tracer) {
        if (!target->is_settled)
            target->story = (struct story){ .doubt = why_pending };
        target->finding->story =
            pool_copy(tracer->report->pool, &target->story, sizeof target->story);
    }
    free(tracer);
}
