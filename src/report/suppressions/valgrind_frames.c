#include "report/suppressions/valgrind_frames.h"

#include "text/text.h"

#include <string.h>

/* Valgrind's replacements call one another, so that rules name the one underneath. */
static const char *const UNDERLYING[RECORD_ALLOCATORS] = {
    [RECORD_REALLOC] = "malloc",          [RECORD_REALLOCARRAY] = "malloc",
    [RECORD_POSIX_MEMALIGN] = "memalign", [RECORD_ALIGNED_ALLOC] = "memalign",
    [RECORD_VALLOC] = "memalign",
};

/* bilge does not note which of these a bad free came through. */
static const char *const FREES[] = { "realloc", "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm" };

bool valgrind_renames(enum record_allocator allocator)
{
    return UNDERLYING[allocator] || allocator == RECORD_FREE;
}

static void add_to(const char **list, size_t limit, const char *text)
{
    size_t i = 0;
    while (list[i] && text && strcmp(list[i], text) != 0)
        i++;
    if (text && i < limit)
        list[i] = text;
}

static void add_name(struct valgrind_frame *frame, const char *name)
{
    add_to(frame->names, VALGRIND_MAX_NAMES, name);
}

static struct valgrind_frame *add_allocator(struct valgrind_frames *frames, const char *name)
{
    frames->items[frames->count] = (struct valgrind_frame){
        .names = { name },
        .paths = { "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so",
                   "/usr/lib/valgrind/vgpreload_memcheck-amd64-linux.so",
                   "/usr/lib/x86_64-linux-gnu/valgrind/vgpreload_memcheck-amd64-linux.so" },
        .source = "vg_replace_malloc.c",
    };
    return &frames->items[frames->count++];
}

static void add_allocators(struct valgrind_frames *frames, enum record_allocator allocator)
{
    if (UNDERLYING[allocator])
        add_allocator(frames, UNDERLYING[allocator])->is_optional = true;
    frames->first_shown = frames->count;
    struct valgrind_frame *frame = add_allocator(frames, allocator_symbol(allocator));
    add_name(frame, UNDERLYING[allocator]);
    if (allocator == RECORD_REALLOCARRAY)
        add_name(frame, "realloc");
    for (size_t i = 0; allocator == RECORD_FREE && i < sizeof FREES / sizeof *FREES; i++)
        add_name(frame, FREES[i]);
}

/* Of the names that glibc has for one function, Valgrind prefers the public one. */
static const char *public_name(const char *symbol)
{
    if (text_after(symbol, "__libc_start_"))
        return VALGRIND_BELOW_MAIN;
    const char *name = text_after(symbol, "__GI_") ?: symbol;
    name = text_after(name, "_IO_") ?: name;
    return text_after(name, "__") ? name + strspn(name, "_") : name;
}

static bool is_below_main(const char *name)
{
    return strcmp(name, "__libc_start_main") == 0 || strcmp(name, "__libc_start_call_main") == 0 ||
           strcmp(name, "_start") == 0;
}

/* `own` is bilge's place for the same function, or NULL. */
static void name_frame(struct valgrind_frame *item, const struct place *own,
                       const struct valgrind_view *view)
{
    const struct module *module = item->frame->module;
    const char *symbol = item->place->symbol;
    if (symbol && is_below_main(symbol) && !view->shows_below_main)
        add_name(item, VALGRIND_BELOW_MAIN);
    /* Valgrind refuses the newer system call. */
    if (symbol && module_is_glibc(module) && strcmp(public_name(symbol), "clone3") == 0)
        add_name(item, "clone");
    add_name(item, symbol ?: VALGRIND_UNKNOWN);
    add_name(item, item->place->plain_symbol);
    add_name(item, own ? own->symbol : NULL);
    if (symbol && module && !module->is_users)
        add_name(item, public_name(item->place->plain_symbol ?: symbol));
    if (item->is_inlined)
        add_name(item, "UnknownInlinedFun");
    add_to(item->paths, VALGRIND_MAX_PATHS,
           module ? module->real_path ?: module->path : VALGRIND_UNKNOWN);
    add_to(item->paths, VALGRIND_MAX_PATHS, module ? module->path : NULL);
    if (module && module->was_unloaded && !view->keeps_debug_info) {
        add_name(item, VALGRIND_UNKNOWN);
        add_to(item->paths, VALGRIND_MAX_PATHS, VALGRIND_UNKNOWN);
        item->is_optional = item->is_inlined;
    }
}

static void add_call(struct valgrind_frames *frames, const struct frame *frame,
                     const struct valgrind_view *view)
{
    const struct place *places = frame->valgrind_places ?: frame->places;
    size_t count = frame->valgrind_places ? frame->valgrind_place_count : frame->place_count;
    for (size_t i = 0; i < count && frames->count < VALGRIND_MAX_FRAMES; i++) {
        size_t from_end = count - i;
        if (from_end > 1 && view->hides_inlined)
            continue;
        const struct place *line = view->hides_inlined ? places : &places[i];
        struct valgrind_frame *item = &frames->items[frames->count++];
        *item = (struct valgrind_frame){
            .source = line->file ? basename(line->file) : VALGRIND_UNKNOWN,
            .file = line->file,
            .line = line->line,
            .is_inlined = from_end > 1,
            .frame = frame,
            .place = &places[i],
        };
        name_frame(item,
                   from_end <= frame->place_count ? &frame->places[frame->place_count - from_end]
                                                  : NULL,
                   view);
    }
}

static bool is_last_shown(const struct valgrind_frame *frame, const struct valgrind_view *view)
{
    /* After `clone` bilge has the call that started the thread. */
    if (frame->frame && module_is_glibc(frame->frame->module) &&
        strcmp(frame->names[0], "clone") == 0)
        return true;
    return !view->shows_below_main && (strcmp(frame->names[0], "main") == 0 ||
                                       strcmp(frame->names[0], VALGRIND_BELOW_MAIN) == 0);
}

void valgrind_frames_of(const struct stack *stack, const struct valgrind_view *view,
                        struct valgrind_frames *frames)
{
    frames->count = 0;
    add_allocators(frames, stack->allocator);
    for (size_t i = 0, calls = 1; i < stack->frame_count && calls != view->callers; i++) {
        if (module_is_bilge(stack->frames[i]->module))
            continue;
        add_call(frames, stack->frames[i], view);
        calls++;
    }
    frames->end_shown = frames->first_shown;
    while (frames->end_shown < frames->count)
        if (is_last_shown(&frames->items[frames->end_shown++], view))
            break;
}
