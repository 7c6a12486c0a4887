#include "trace/search.h"

#include <fcntl.h>
#include <libiberty/libiberty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CHUNK = 256 << 10,
    CHUNK_PAGES = CHUNK / TRACEE_PAGE,
    NEIGHBOURHOOD = 16 << 10,
    ADDRESS_BYTES = 6,
    LARGEST_FRAME = 64 << 20,
    LARGEST_STATIC_TLS = 64 << 10,
};

struct span {
    uint64_t start, end;
};

static bool span_has(struct span span, uint64_t address)
{
    return address >= span.start && address < span.end;
}

static struct span thread_record(const struct task *task)
{
    uint64_t pointer = task->registers.thread_pointer;
    return (struct span){ pointer + (uint64_t)machine.descriptor_start,
                          pointer + (uint64_t)machine.descriptor_end };
}

static bool is_glibcs(struct subject *subject, uint64_t address)
{
    const struct region *region = subject_region(subject, address);
    return region && region->file && region->file->is_glibc;
}

/* A thread's frames, and the dead stack below them. An ended thread's storage is dead too. */
static struct span stack_of(struct subject *subject, const struct task *task, bool *is_whole)
{
    uint64_t sp = task->registers.sp, end = sp;
    if (task->state != TASK_ENDED) {
        struct live_frames frames = frames_unwind(subject, task, FRAMES_MOST);
        end = frames.items[frames.count - 1].top;
        *is_whole = frames.count > 1 && is_glibcs(subject, frames.items[frames.count - 2].pc);
    }
    const struct region *region = subject_region(subject, end);
    if (!region)
        return (struct span){ 0 };
    struct span whole = { region->start, region->end };
    if (address_is_in_heap(subject, end) || (region->file && !region->is_main_stack &&
                                             !span_has(whole, task->registers.thread_pointer)))
        return span_has(whole, sp) ? (struct span){ sp - machine.red_zone, end }
                                   : (struct span){ 0 };
    if (task->state == TASK_ENDED)
        end = region->is_main_stack ? region->end : thread_record(task).end;
    return (struct span){ region->start, end < region->end ? end : region->end };
}

static struct holder classify_threads(struct subject *subject, const struct region *region,
                                      uint64_t address)
{
    struct span whole = { region->start, region->end };
    struct holder holder = { region->file ? HOLDER_GLOBAL : HOLDER_MAPPING, .address = address };
    struct task *task;
    bool is_unused = region->is_main_stack; /* its thread is on another stack */
    /* The newest comes first, and may have the stack of one that has ended. */
    LIST_FOREACH(task, &subject->tracee->tasks, link) {
        uint64_t pointer = task->registers.thread_pointer;
        bool has_storage = span_has(whole, pointer);
        bool has_stack = span_has(whole, task->registers.sp), is_whole = true;
        if (!has_storage && !has_stack)
            continue;
        if (span_has(stack_of(subject, task, &is_whole), address))
            return (struct holder){ .kind = HOLDER_NONE };
        if (has_storage && span_has(thread_record(task), address))
            return (struct holder){ HOLDER_THREAD_RECORD, address, .task = task };
        if (has_stack && !is_whole)
            return (struct holder){ HOLDER_UNKNOWN_FRAME, .address = address };
        is_unused &= !has_stack;
        if (has_storage && pointer - address <= LARGEST_STATIC_TLS &&
            task->tid != subject->tracee->pid)
            return (struct holder){ HOLDER_THREAD_LOCAL, address, .task = task };
    }
    return is_unused ? (struct holder){ HOLDER_UNKNOWN_FRAME, .address = address } : holder;
}

static bool was_made_by_glibc(struct subject *subject, const struct heap_block *block)
{
    uint64_t calls[TRACE_STACK_CALLS];
    blocks_calls(subject, block, calls);
    return is_glibcs(subject, calls[0]);
}

struct holder search_classify(struct quarry *quarry, uint64_t address)
{
    struct subject *subject = quarry->subject;
    struct holder holder = { HOLDER_FIELD, .address = address };
    struct task *task;
    if (address_is_in_heap(subject, address)) {
        bool holds = blocks_find(subject, address, &holder.owner) &&
                     !quarry_is_at(quarry, holder.owner.start) &&
                     !(quarry->is_stream && was_made_by_glibc(subject, &holder.owner));
        LIST_FOREACH(task, &subject->tracee->tasks, link)
            holds &= task->state == TASK_ENDED ||
                     task->registers.sp - holder.owner.start >= holder.owner.size;
        return holds ? holder : (struct holder){ .kind = HOLDER_NONE };
    }
    const struct region *region = subject_code(subject, address);
    if (!region || address_is_bilges(address) || quarry_is_at(quarry, address) ||
        (region->file && region->file->is_bilge) ||
        (quarry->is_stream && is_glibcs(subject, address)))
        return (struct holder){ .kind = HOLDER_NONE };
    struct region copy = *region;
    return classify_threads(subject, &copy, address);
}

struct sweep {
    struct quarry *quarry;
    uint64_t lowest, extent; /* of the quarry's parts */
    int pagemap;
    struct holder *found, doubtful;
    size_t count, room;
    uint64_t words[CHUNK / MACHINE_WORD + 1];
};

static void consider(struct sweep *sweep, uint64_t address)
{
    struct holder holder = search_classify(sweep->quarry, address);
    if (holder_is_doubtful(&holder)) {
        if (sweep->doubtful.kind != HOLDER_THREAD_RECORD)
            sweep->doubtful = holder;
    } else if (holder.kind != HOLDER_NONE && sweep->count < sweep->room) {
        sweep->found[sweep->count++] = holder;
    }
}

/* Packed structures. Only the start of the block counts here. */
static void find_unaligned(struct sweep *sweep, uint64_t start, size_t size)
{
    const char *bytes = (const char *)sweep->words;
    uint64_t address = sweep->quarry->block.start;
    for (const char *at = bytes;
         (at = memmem(at, size - (size_t)(at - bytes), &address, ADDRESS_BYTES)); at++)
        if ((at - bytes) % MACHINE_WORD != 0)
            consider(sweep, start + (uint64_t)(at - bytes));
}

static void sweep_chunk(struct sweep *sweep, uint64_t start, size_t size, bool unaligned)
{
    /* One word more, for a pointer that lies across the end. */
    size_t read = tracee_read_bulk(sweep->quarry->subject->tracee, start, sweep->words,
                                   size + (unaligned ? MACHINE_WORD : 0));
    if (unaligned) {
        find_unaligned(sweep, start, read);
        return;
    }
    const uint64_t lowest = sweep->lowest, extent = sweep->extent;
    for (size_t i = 0; i < read / MACHINE_WORD; i++)
        if (__builtin_expect(untagged(sweep->words[i]) - lowest <= extent, 0) &&
            sweep->count < sweep->room && quarry_has_part_at(sweep->quarry, sweep->words[i]))
            consider(sweep, start + i * MACHINE_WORD);
}

/* Reading a page that was never touched would make it, and a program may reserve terabytes. */
static void sweep_region(struct sweep *sweep, struct region region, bool unaligned)
{
    enum { BATCH_PAGES = 8 * CHUNK_PAGES, PRESENT_OR_SWAPPED = 62 };
    uint64_t entries[BATCH_PAGES];
    for (uint64_t batch = region.start; batch < region.end && sweep->count < sweep->room;
         batch += BATCH_PAGES * TRACEE_PAGE) {
        size_t pages = (region.end - batch) / TRACEE_PAGE;
        pages = pages < BATCH_PAGES ? pages : BATCH_PAGES;
        if (pread(sweep->pagemap, entries, pages * sizeof *entries,
                  (off_t)(batch / TRACEE_PAGE * sizeof *entries)) <
            (ssize_t)(pages * sizeof *entries))
            memset(entries, 0xff, sizeof entries);
        for (size_t first = 0, end; first < pages; first = end + (end == first)) {
            for (end = first; end < pages && end - first < CHUNK_PAGES; end++)
                if (!(entries[end] >> PRESENT_OR_SWAPPED))
                    break;
            if (end > first)
                sweep_chunk(sweep, batch + first * TRACEE_PAGE, (end - first) * TRACEE_PAGE,
                            unaligned);
        }
    }
}

static void sweep_regions(struct sweep *sweep, bool unaligned)
{
    const struct subject *subject = sweep->quarry->subject;
    /* Globals first, since they are few and have names; the heap lies below most of them. */
    for (int in_heap = 0; in_heap <= 1; in_heap++)
        for (size_t i = 0; i < subject->region_count; i++) {
            struct region region = subject->regions[i];
            if (region.is_writable && (in_heap ? address_is_in_heap(subject, region.end - 1)
                                               : !address_is_bilges(region.start)))
                sweep_region(sweep, region, unaligned);
        }
}

size_t search_memory(struct quarry *quarry, uint64_t near, struct holder *found, size_t room)
{
    struct subject *subject = quarry->subject;
    struct sweep *sweep = xmalloc(sizeof *sweep);
    quarry_gather(quarry);
    const struct heap_block *last = &quarry->parts[quarry->part_count - (quarry->part_count > 0)];
    sweep->quarry = quarry;
    sweep->lowest = quarry->parts[0].start;
    sweep->extent = last->start + last->size - sweep->lowest;
    sweep->found = found;
    sweep->doubtful.kind = HOLDER_NONE;
    sweep->count = 0;
    sweep->room = room;
    if (near)
        sweep_chunk(sweep, near - near % NEIGHBOURHOOD, NEIGHBOURHOOD, false);
    if (sweep->count == 0) {
        char path[32];
        snprintf(path, sizeof path, "/proc/%d/pagemap", tracee_any_thread(subject->tracee));
        sweep->pagemap = open(path, O_RDONLY | O_CLOEXEC);
        subject_read_regions(subject);
        sweep_regions(sweep, false);
        if (sweep->count == 0)
            sweep_regions(sweep, true);
        close(sweep->pagemap);
    }
    if (sweep->count < room && sweep->doubtful.kind != HOLDER_NONE)
        found[sweep->count++] = sweep->doubtful;
    size_t count = sweep->count;
    free(sweep);
    return count;
}

uint64_t search_cost(const struct subject *subject)
{
    char path[32], line[128] = "", *resident;
    snprintf(path, sizeof path, "/proc/%d/statm", tracee_any_thread(subject->tracee));
    FILE *statm = fopen(path, "re");
    if (statm && !fgets(line, sizeof line, statm))
        line[0] = '\0';
    if (statm)
        fclose(statm);
    strtoull(line, &resident, 10);
    return strtoull(resident, NULL, 10) * TRACEE_PAGE;
}

bool search_vector_registers(struct quarry *quarry, const struct task *task)
{
    uint64_t words[512];
    size_t count = machine_read_vectors(task->tid, words, sizeof words / sizeof *words);
    while (count > 0 && !quarry_is_at(quarry, words[count - 1]))
        count--;
    return count > 0;
}

static bool frame_has_word(struct quarry *quarry, const struct task *task,
                           struct live_frames frames, size_t depth)
{
    const struct live_frame *frame = &frames.items[depth];
    for (size_t number = 0; number < machine.register_count; number++) {
        bool is_own = machine.preserved >> number & 1 ? frame_uses_register(frames, depth, number)
                                                      : !task->registers.in_system_call;
        if (frame->known >> number & 1 && is_own && quarry_is_at(quarry, frame->general[number]))
            return true;
    }
    for (uint64_t slot = frame->sp; slot < frame->top && frame->top - frame->sp < LARGEST_FRAME;
         slot += MACHINE_WORD)
        if (quarry_is_at(quarry, tracee_word(quarry->subject->tracee, slot)) &&
            !frame_slot_is_callers(frames, depth, slot))
            return true;
    return false;
}

static void search_thread(struct quarry *quarry, struct task *task, struct local_holder *best)
{
    struct live_frames frames = frames_unwind(quarry->subject, task, FRAMES_MOST);
    for (size_t depth = 0; depth < frames.count; depth++) {
        const struct live_frame *frame = &frames.items[depth];
        const struct region *code = subject_code(quarry->subject, frame->pc);
        if (code && code->file && code->file->is_bilge)
            continue;
        /* A leaf keeps variables below its stack pointer, and a caller passes some above its own.
         */
        bool has_word = frame_has_word(quarry, task, frames, depth);
        struct variable variable = has_word || depth == 0
                                       ? variables_find_holder(quarry, frame, true)
                                       : (struct variable){ 0 };
        if (variable.scope ? !best->variable.scope || best->task == task : has_word && !best->task)
            *best = (struct local_holder){ task, depth, variable };
    }
}

struct local_holder search_frames(struct quarry *quarry, struct task *first)
{
    struct local_holder best = { 0 };
    struct task *task;
    if (first && first->state == TASK_STOPPED)
        search_thread(quarry, first, &best);
    LIST_FOREACH(task, &quarry->subject->tracee->tasks, link)
        if (task != first && task->state == TASK_STOPPED)
            search_thread(quarry, task, &best);
    return best;
}
