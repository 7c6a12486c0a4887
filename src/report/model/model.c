#include "report/model/model.h"

#include "text/scope.h"

#include <stdlib.h>
#include <string.h>

void report_add_process(struct report *report, struct process *process)
{
    POOL_APPEND(report->pool, report->processes, report->process_count) = process;
}

/* A command that did not reach its last check is listed again, with its ending. */
static int status_of_run(struct process *const *run)
{
    enum { SIGNAL_BASE = 128 };
    for (size_t i = 0; i < run[0]->run_size && run[i]->about.pid == run[0]->about.pid; i++) {
        const struct record_process *about = &run[i]->about;
        if (about->status)
            return (uint8_t)(about->status + (about->ending == RECORD_SIGNALLED ? SIGNAL_BASE : 0));
    }
    return 0;
}

int report_failure_status(const struct report *report)
{
    int status = 0;
    for (size_t i = 0; i < report->process_count && !status; i++)
        status = status_of_run(&report->processes[i]);
    return status;
}

void report_add_remark(struct report *report, const char *text)
{
    POOL_APPEND(report->pool, report->remarks, report->remark_count) =
        pool_string(report->pool, text);
}

void group_suppress(struct group *group, const char *rule, bool with_what_it_owns)
{
    size_t last = with_what_it_owns ? group->descendant_count : 0;
    for (size_t i = 0; i <= last; i++)
        if (!group[i].suppressed_by)
            group[i].suppressed_by = rule;
}

int amount_compare(struct record_amount a, struct record_amount b)
{
    return a.bytes != b.bytes ? COMPARE(b.bytes, a.bytes) : COMPARE(b.blocks, a.blocks);
}

static int compare_findings(const void *left, const void *right)
{
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    int order = amount_compare(a->retained, b->retained);
    return order ? order : COMPARE(a, b);
}

static void count_group(struct process *process, struct group *group)
{
    if (group->suppressed_by) {
        if (kind_is_lost(group->kind))
            amount_add(&process->suppressed, group->amount);
        return;
    }
    group->retained = group->amount;
    amount_add(&process->by_kind[group->kind], group->amount);
    if (kind_is_lost(group->kind))
        amount_add(&process->lost, group->amount);
    if (group->cycle && group->cycle->group == group)
        process->cycle_count += group->cycle->count;
}

void process_settle(struct report *report, struct process *process)
{
    memset(process->by_kind, 0, sizeof process->by_kind);
    process->lost = process->suppressed = (struct record_amount){ 0 };
    process->cycle_count = process->finding_count = 0;
    for (size_t i = 0; i < process->group_count; i++) {
        process->groups[i].retained = (struct record_amount){ 0 };
        count_group(process, &process->groups[i]);
    }
    for (size_t i = process->group_count; i-- > 0;) {
        struct group *group = &process->groups[i];
        if (group->owner)
            amount_add(&group->owner->retained, group->retained);
        else if (group->retained.blocks > 0 && report_shows_kind(report, process, group->kind))
            POOL_APPEND(report->pool, process->findings, process->finding_count) = group;
    }
    if (process->finding_count > 1)
        qsort(process->findings, process->finding_count, sizeof(struct group *), compare_findings);
}

bool report_shows_kind(const struct report *report, const struct process *process,
                       enum record_kind kind)
{
    /* Most programs leave some open, and nobody can close those of the system's. */
    if (kind == RECORD_DESCRIPTOR)
        return report->settings.show_all || process_may_be_users(process);
    if (kind == RECORD_POSSIBLE)
        return report->settings.show_possible || process->has_unknown_roots;
    return kind != RECORD_REACHABLE;
}

bool module_is_users_by_default(const char *path)
{
    static const struct scope everything;
    return scope_is_users(&everything, path);
}

bool module_is_glibc(const struct module *module)
{
    return module && (strcmp(module->name, "libc.so.6") == 0 ||
                      strcmp(module->name, "ld-linux-x86-64.so.2") == 0);
}

bool module_is_bilge(const struct module *module)
{
    return module && strncmp(module->name, "libbilge.so", strlen("libbilge.so")) == 0;
}

static bool frame_is_in(const struct frame *frame, const char *function)
{
    const char *name = frame->place_count ? frame_function(frame)->function : NULL;
    return name && strncmp(name, function, strlen(function)) == 0;
}

size_t stack_depth(const struct stack *stack)
{
    size_t depth = stack->frame_count;
    if (depth > 2 && frame_is_in(stack->frames[depth - 2], "__libc_start_main"))
        depth--;
    size_t with_glibc = depth;
    while (depth > 0 && module_is_glibc(stack->frames[depth - 1]->module))
        depth--;
    return depth ? depth : with_glibc;
}

bool stack_is_users(const struct stack *stack)
{
    for (size_t i = stack_depth(stack); i-- > 0;)
        if (stack->frames[i]->module && stack->frames[i]->module->is_users)
            return true;
    return false;
}

bool stack_is_cut(const struct stack *stack)
{
    size_t count = stack->frame_count;
    return stack->is_too_deep || count == RECORD_MAX_FRAMES ||
           (count > 0 && stack->frames[count - 1]->lacks_table);
}

const struct group *finding_users_part(const struct group *finding)
{
    if (stack_is_users(finding->stack))
        return finding;
    for (size_t i = 1; i <= finding->descendant_count; i++)
        if (!finding[i].suppressed_by && stack_is_users(finding[i].stack))
            return &finding[i];
    return NULL;
}

bool process_has_users_code(const struct process *process)
{
    /* Every process has the kernel's vDSO, which has no path. */
    for (size_t i = 0; i < process->module_count; i++)
        if (process->modules[i]->is_users && process->modules[i]->path[0] == '/')
            return true;
    return false;
}

bool process_may_be_users(const struct process *process)
{
    return process->module_count == 0 || process->modules[0]->is_users ||
           process_has_users_code(process);
}

const char *process_program_name(const struct process *process)
{
    return process->module_count     ? process->modules[0]->name
           : process->argument_count ? basename(process->command[0])
                                     : "";
}

static int frame_compare(const struct frame *a, const struct frame *b)
{
    if (!a->module || !b->module)
        return COMPARE(!a->module, !b->module);
    int order = a->module == b->module ? 0 : strcmp(a->module->path, b->module->path);
    return order ? order : COMPARE(a->offset, b->offset);
}

int stack_compare(const struct stack *a, const struct stack *b)
{
    if (!a || !b)
        return COMPARE(!a, !b);
    for (size_t i = 0; i < a->frame_count && i < b->frame_count; i++) {
        int order = frame_compare(a->frames[i], b->frames[i]);
        if (order)
            return order;
    }
    return a->frame_count != b->frame_count ? COMPARE(a->frame_count, b->frame_count)
                                            : COMPARE(a->allocator, b->allocator);
}

bool kind_is_lost(enum record_kind kind)
{
    return kind == RECORD_DIRECT || kind == RECORD_CYCLE || kind == RECORD_INDIRECT;
}

bool note_kind_is_bad_free(enum record_note_kind kind)
{
    return kind == RECORD_DOUBLE_FREE || kind == RECORD_INVALID_FREE;
}

bool note_is_bad_free(const struct note *note)
{
    return note_kind_is_bad_free(note->kind);
}

static const struct {
    const char *symbol, *demangled;
} allocators[RECORD_ALLOCATORS] = {
    [RECORD_MALLOC] = { "malloc", NULL },
    [RECORD_CALLOC] = { "calloc", NULL },
    [RECORD_REALLOC] = { "realloc", NULL },
    [RECORD_REALLOCARRAY] = { "reallocarray", NULL },
    [RECORD_MEMALIGN] = { "memalign", NULL },
    [RECORD_POSIX_MEMALIGN] = { "posix_memalign", NULL },
    [RECORD_ALIGNED_ALLOC] = { "aligned_alloc", NULL },
    [RECORD_VALLOC] = { "valloc", NULL },
    [RECORD_NEW] = { "_Znwm", "operator new(unsigned long)" },
    [RECORD_NEW_ARRAY] = { "_Znam", "operator new[](unsigned long)" },
    [RECORD_NEW_NOTHROW] = { "_ZnwmRKSt9nothrow_t", "operator new(unsigned long)" },
    [RECORD_NEW_ARRAY_NOTHROW] = { "_ZnamRKSt9nothrow_t", "operator new[](unsigned long)" },
    [RECORD_NEW_ALIGNED] = { "_ZnwmSt11align_val_t", "operator new(unsigned long)" },
    [RECORD_NEW_ARRAY_ALIGNED] = { "_ZnamSt11align_val_t", "operator new[](unsigned long)" },
    [RECORD_NEW_ALIGNED_NOTHROW] = { "_ZnwmSt11align_val_tRKSt9nothrow_t",
                                     "operator new(unsigned long)" },
    [RECORD_NEW_ARRAY_ALIGNED_NOTHROW] = { "_ZnamSt11align_val_tRKSt9nothrow_t",
                                           "operator new[](unsigned long)" },
    [RECORD_MALLOCX] = { "mallocx", NULL },
    [RECORD_FREE] = { "free", NULL },
    [RECORD_MMAP] = { "mmap", NULL },
    [RECORD_MREMAP] = { "mremap", NULL },
    [RECORD_PTHREAD_CREATE] = { "pthread_create", NULL },
    [RECORD_THRD_CREATE] = { "thrd_create", NULL },
#define NAME_CALL(name) [RECORD_BY_##name] = { #name, NULL },
    RECORD_OPENING_CALLS(NAME_CALL)
};

const char *allocator_name(enum record_allocator allocator)
{
    const char *demangled = allocators[allocator].demangled;
    return demangled ? demangled : allocators[allocator].symbol;
}

const char *allocator_symbol(enum record_allocator allocator)
{
    return allocators[allocator].symbol;
}

size_t symbol_plain_length(const char *symbol)
{
    static const char *const suffixes[] = { "@",     ".constprop.", ".isra.", ".part.",
                                            ".cold", ".lto_priv.",  ".llvm.", ".localalias" };
    size_t length = strlen(symbol);
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        const char *suffix = strstr(symbol, suffixes[i]);
        if (suffix && (size_t)(suffix - symbol) < length)
            length = (size_t)(suffix - symbol);
    }
    return length;
}
