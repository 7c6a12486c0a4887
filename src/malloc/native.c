#include "malloc/native.h"

#include "os/symbols.h"
#include "protocol/executable.h"
#include "world/activity.h"

/* jemalloc is not among them, since bilge provides its calls. */
static const struct library {
    const char *landmark, *prefix, *cause;
} libraries[] = {
    { "tc_malloc", "tc_",
      "it uses tcmalloc's own calls beside malloc; build it without them to check it" },
    { "mi_malloc", "mi_",
      "it uses mimalloc's own calls beside malloc; build it without them to check it" },
};

struct native_allocator native_allocator;

static const struct library *library;
static const struct link_map *library_module;

/* Programs ask for the version only to keep the linker from dropping the library. */
static bool is_own_call(const char *name)
{
    const char *rest = text_after(name, library->prefix);
    return (rest ? strcmp(rest, "version") != 0 : strstr(name, "MallocExtension") != NULL) &&
           symbol_in(library_module, name).module;
}

static bool imports_own_call(const struct link_map *module)
{
    struct symbol_table table = symbols_of(module);
    for (const Elf64_Sym *entry = table.first; entry < table.end; entry++)
        if (entry->st_shndx == SHN_UNDEF && is_own_call(table.names + entry->st_name))
            return true;
    return false;
}

bool native_allocator_notice_use(void)
{
    for (const struct link_map *module = _r_debug.r_map; library && module;
         module = module->l_next) {
        if (imports_own_call(module)) {
            activity_stand_down(library->cause);
            return true;
        }
    }
    return false;
}

void native_allocator_start(void)
{
    library_module = symbol_next("malloc").module;
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
        if (symbol_in(library_module, libraries[i].landmark).module)
            library = &libraries[i];
    bool cramped = limits_leave_no_room();
    if (cramped)
        activity_stand_down(obstacle_text(OBSTACLE_MEMORY_LIMIT));
    if (cramped || library)
        native_allocator = (struct native_allocator){
            cramped || native_allocator_notice_use(),
            next_symbol("malloc"),
            next_symbol("calloc"),
            next_symbol("memalign"),
            next_symbol("realloc"),
            next_symbol("free"),
            next_symbol("malloc_usable_size"),
        };
}

void native_allocator_take_aliases(void)
{
    if (!library || !symbols_make_writable(library_module, true))
        return;
    struct symbol_table table = symbols_of(library_module);
    for (const Elf64_Sym *standard = table.first; standard < table.end; standard++) {
        const char *name = table.names + standard->st_name;
        if (standard->st_shndx == SHN_UNDEF || !symbol_in(symbols_own_module(), name).module)
            continue;
        for (Elf64_Sym *alias = table.first; alias < table.end; alias++)
            if (alias->st_value == standard->st_value &&
                text_after(table.names + alias->st_name, library->prefix))
                symbol_override((struct symbol){ library_module, alias }, name);
    }
    symbols_make_writable(library_module, false);
}

void *native_allocate(const struct heap_request *request)
{
    if (!request->alignment)
        return request->zeroed ? native_allocator.calloc(1, request->size)
                               : native_allocator.malloc(request->size);
    void *block = native_allocator.memalign(request->alignment, request->size);
    return block && request->zeroed ? memset(block, 0, request->size) : block;
}

void *native_reallocate(void *pointer, struct heap_request request)
{
    if (!request.alignment && !request.zeroed)
        return native_allocator.realloc(pointer, request.size);
    size_t old_size = native_allocator.usable_size(pointer);
    void *moved = native_allocate(&request);
    if (moved) {
        memcpy(moved, pointer, old_size < request.size ? old_size : request.size);
        native_allocator.free(pointer);
    }
    return moved;
}
