#include "report/symbols/symbols.h"

#include "report/symbols/fields.h"
#include "report/symbols/functions.h"
#include "report/symbols/globals.h"
#include "report/symbols/places.h"
#include "report/symbols/site.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each open module holds descriptors, and a test suite may run thousands of programs. */
enum { MAX_OPEN_MODULES = 64 };

struct symbolizer {
    struct pool *pool;
    const struct report_settings *settings;
    struct sources *sources;
    uint32_t pid;
    bool from_saved_record;
    bool may_be_stale; /* a process has run since the open modules were last checked */
    struct module *open[MAX_OPEN_MODULES];
    size_t open_count;
};

struct symbolizer *symbolizer_new(struct pool *pool, const struct report_settings *settings)
{
    struct symbolizer *symbolizer = POOL_NEW(pool, struct symbolizer, 1);
    symbolizer->pool = pool;
    symbolizer->settings = settings;
    symbolizer->sources = sources_new(pool);
    return symbolizer;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
    while (symbolizer->open_count > 0) {
        struct module *module = symbolizer->open[--symbolizer->open_count];
        debug_info_close(module->debug_info);
        module->debug_info = NULL;
    }
}

void symbolizer_visit(struct symbolizer *symbolizer, const struct record_process *process)
{
    symbolizer->pid = process ? process->pid : 0;
    symbolizer->from_saved_record = !process;
    symbolizer->may_be_stale = true;
}

__attribute__((format(printf, 3, 4))) static bool
try_path(const struct symbolizer *symbolizer, struct module *module, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    module->debug_info = debug_info_open(path, module, symbolizer->settings->debug_folder);
    return module->debug_info != NULL;
}

static bool try_debug_folder(const struct symbolizer *symbolizer, struct module *module,
                             const char *folder)
{
    return folder && try_path(symbolizer, module, "%s/.build-id/%.2s/%s.debug", folder,
                              module->build_id, module->build_id + 2);
}

/* A file that was replaced, or lies in another mount namespace, is known by its build id alone. */
static bool open_module(const struct symbolizer *symbolizer, struct module *module)
{
    if (try_path(symbolizer, module, "%s", module->path))
        return true;
    return module->build_id[0] &&
           (try_path(symbolizer, module, "/proc/%u/root%s", symbolizer->pid, module->path) ||
            try_path(symbolizer, module, "/proc/%u/exe", symbolizer->pid) ||
            try_debug_folder(symbolizer, module, symbolizer->settings->debug_folder) ||
            try_debug_folder(symbolizer, module, SYSTEM_DEBUG_FOLDER));
}

static struct debug_info *debug_info_of(struct symbolizer *symbolizer, struct module *module)
{
    if (!module || module->symbols == SYMBOLS_GONE)
        return NULL;
    for (size_t i = 0; symbolizer->may_be_stale && i < symbolizer->open_count; i++)
        if (debug_info_is_stale(symbolizer->open[i]->debug_info))
            symbolizer_close(symbolizer);
    symbolizer->may_be_stale = false;
    if (module->debug_info)
        return module->debug_info;
    if (symbolizer->open_count == MAX_OPEN_MODULES)
        symbolizer_close(symbolizer);
    if (open_module(symbolizer, module))
        symbolizer->open[symbolizer->open_count++] = module;
    module->symbols = module->debug_info ? module->debug_info->quality : SYMBOLS_GONE;
    return module->debug_info;
}

/* Reading code is slow, so it is done only as far out as the block may be handed on. */
static void read_results(struct symbolizer *symbolizer, const struct stack *stack)
{
    for (size_t i = 0; i < stack->frame_count && i < RECORD_COMPARED_FRAMES; i++) {
        struct frame *frame = stack->frames[i];
        if (!frame->has_results && stack->allocator != RECORD_FREE &&
            !module_is_glibc(frame->module)) {
            struct debug_info *info = debug_info_of(symbolizer, frame->module);
            if (info)
                find_results(info, frame);
            frame->has_results = true;
        }
        const struct place *place = frame_function(frame);
        if (place->result == RESULT_KEPT && frame->module && frame->module->is_users &&
            !place->is_wrapper && !place->is_library)
            return;
    }
}

void symbolize_stack(struct symbolizer *symbolizer, struct stack *stack)
{
    if (stack->site)
        return;
    for (size_t i = 0; i < stack->frame_count; i++) {
        struct frame *frame = stack->frames[i];
        if (frame->place_count == 0)
            find_places(symbolizer->pool, symbolizer->sources,
                        debug_info_of(symbolizer, frame->module), frame);
    }
    read_results(symbolizer, stack);
    struct place *site = choose_site(stack, symbolizer->settings);
    if (!site || !site->file || site->source || symbolizer->from_saved_record)
        return;
    const struct debug_info *info = debug_info_of(symbolizer, stack->site_frame->module);
    if (info)
        site->source =
            sources_line(symbolizer->sources, site->file, site->line, info->status.st_mtime);
}

/* Nearly every stack ends in these. Nothing is inlined there, so they are not worth glibc's DWARF.
 */
static bool starts_program_or_thread(const struct stack *stack, size_t index)
{
    const char *name = frame_function(stack->frames[index])->symbol ?: "";
    const char *callee = index ? frame_function(stack->frames[index - 1])->symbol : NULL;
    return strcmp(name, "__libc_start_call_main") == 0 || strcmp(name, "start_thread") == 0 ||
           (callee &&
            (strcmp(callee, "__libc_start_call_main") == 0 || strcmp(callee, "start_thread") == 0));
}

void symbolize_as_valgrind(struct symbolizer *symbolizer, struct stack *stack)
{
    symbolize_stack(symbolizer, stack);
    for (size_t i = 0; i < stack->frame_count; i++) {
        struct frame *frame = stack->frames[i];
        struct module *module = frame->module;
        char path[PATH_MAX];
        if (module && !module->real_path)
            module->real_path =
                realpath(module->path, path) ? pool_string(symbolizer->pool, path) : module->path;
        if (frame->valgrind_places || symbolizer->from_saved_record)
            continue;
        struct debug_info *info = debug_info_of(symbolizer, module);
        if (info)
            find_valgrind_places(
                symbolizer->pool, symbolizer->sources,
                starts_program_or_thread(stack, i) ? info : debug_info_with_dwarf(info), frame);
    }
}

void symbolize_functions(struct symbolizer *symbolizer, struct module *module)
{
    if (module->function_count > 0 || module->symbols == SYMBOLS_STRIPPED ||
        symbolizer->from_saved_record)
        return;
    struct debug_info *info = debug_info_of(symbolizer, module);
    if (info)
        list_functions(symbolizer->pool, info, module);
}

const char *symbolize_field(struct symbolizer *symbolizer, const struct edge *edge)
{
    /* This one returns a status, not the block. */
    if (edge->stack->allocator == RECORD_POSIX_MEMALIGN)
        return NULL;
    for (size_t i = 0; i < edge->stack->frame_count; i++) {
        const struct frame *frame = edge->stack->frames[i];
        struct debug_info *info = debug_info_of(symbolizer, frame->module);
        if (!info)
            return NULL;
        bool returned;
        const char *field = find_field(symbolizer->pool, info, frame->offset, edge, &returned);
        if (field || !returned)
            return field;
    }
    return NULL;
}

const char *symbolize_global(struct symbolizer *symbolizer, struct module *module, uint64_t address,
                             const char **file)
{
    struct debug_info *info = debug_info_of(symbolizer, module);
    return info ? find_global(symbolizer->pool, info, address, file) : NULL;
}
