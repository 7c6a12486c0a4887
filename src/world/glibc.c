#include "world/glibc.h"

#include "os/cpu.h"
#include "os/memory.h"
#include "os/symbols.h"
#include "os/syscall.h"

struct glibc_layout glibc_layout;

static size_t descriptor_size, static_tls_size;
static struct range own_tls_image;

/* Debuggers get each field as its width, its count and its offset. */
static bool learn_offset(const char *name, size_t *offset)
{
    const uint32_t *field = next_symbol(name);
    *offset = field ? field[2] : 0;
    return field;
}

static int learn_own_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (module->dlpi_addr != symbols_own_module()->l_addr)
        return 0;
    for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
         at++) {
        uintptr_t start = module->dlpi_addr + at->p_vaddr;
        if (at->p_type == PT_LOAD) {
            glibc_layout.own_data = (struct range){ module->dlpi_addr, start + at->p_memsz };
        } else if (at->p_type == PT_TLS && module->dlpi_tls_data) {
            own_tls_image = (struct range){ start, start + at->p_filesz };
            glibc_layout.own_tls_size = at->p_memsz;
            glibc_layout.own_tls_distance = os_thread_pointer() - (uintptr_t)module->dlpi_tls_data;
        }
    }
    return glibc_layout.own_tls_size > 0;
}

/* No symbol gives the place of a stack's start and size, but for the main thread glibc leaves the
 * one zero and puts the stack's end in the other. */
static bool learn_stack_fields(struct glibc_layout *layout)
{
    const uintptr_t *words = (const uintptr_t *)layout->main_thread;
    for (size_t i = 1; i < descriptor_size / sizeof *words; i++) {
        if (words[i] == layout->main_stack_end && words[i - 1] == 0) {
            layout->stack_at = (i - 1) * sizeof *words;
            return true;
        }
    }
    return false;
}

bool glibc_learn_layout(void)
{
    struct glibc_layout *layout = &glibc_layout;
    const char *const *loader = next_symbol("__nptl_rtld_global");
    const uint32_t *size = next_symbol("_thread_db_sizeof_pthread");
    const uintptr_t *stack_end = next_symbol("__libc_stack_end");
    void (*get_tls_info)(size_t *, size_t *) = next_symbol("_dl_get_tls_static_info");
    size_t used_at, user_at, alignment;
    if (!loader || !size || !stack_end || !get_tls_info ||
        !learn_offset("_thread_db_rtld_global__dl_stack_used", &used_at) ||
        !learn_offset("_thread_db_rtld_global__dl_stack_user", &user_at) ||
        !learn_offset("_thread_db_pthread_list", &layout->list_at) ||
        !learn_offset("_thread_db_pthread_tid", &layout->tid_at) ||
        !learn_offset("_thread_db_pthread_dtvp", &layout->dtv_at))
        return false;
    layout->libc = symbol_next("gnu_get_libc_version").module;
    descriptor_size = *size;
    get_tls_info(&static_tls_size, &alignment);
    layout->main_thread = os_thread_pointer();
    layout->main_stack_end = *stack_end;
    layout->used = (const struct glibc_list *)(*loader + used_at);
    layout->user = (const struct glibc_list *)(*loader + user_at);
    layout->cached = layout->user + 1;
    return glibc_thread_tid(layout->main_thread) == os_syscall(SYS_gettid) &&
           learn_stack_fields(layout) && dl_iterate_phdr(learn_own_module, NULL);
}

struct range glibc_thread_stack(uintptr_t thread)
{
    const uintptr_t *field = (const uintptr_t *)(thread + glibc_layout.stack_at);
    if (!glibc_layout.stack_at || !field[0])
        return (struct range){ 0 };
    return (struct range){ field[0], field[0] + field[1] };
}

struct range glibc_thread_storage(uintptr_t thread)
{
    /* glibc counts the descriptor as part of the static TLS. */
    return (struct range){ thread + descriptor_size - static_tls_size, thread + descriptor_size };
}

struct range glibc_frame_range(uintptr_t thread)
{
    /* The kernel maps nothing else this near the main stack. */
    enum { MAIN_STACK_REACH = 128 << 20 };
    uintptr_t end = glibc_layout.main_stack_end, start = glibc_thread_stack(thread).start;
    if (thread == glibc_layout.main_thread)
        return (struct range){ end - MAIN_STACK_REACH, end };
    return (struct range){ start, start ? glibc_thread_storage(thread).start : 0 };
}

int32_t glibc_thread_tid(uintptr_t thread)
{
    return *(const volatile int32_t *)(thread + glibc_layout.tid_at);
}

uintptr_t glibc_imitate_thread(void)
{
    /* The start of a descriptor is fixed by the ABI. */
    struct header {
        uintptr_t pointer, dtv, self, flags, unused, stack_guard, pointer_guard;
    };
    size_t below = align_up(static_tls_size, OS_PAGE_SIZE);
    char *memory = os_map_private(below + descriptor_size);
    if (!memory)
        return 0;
    uintptr_t thread = (uintptr_t)memory + below;
    const struct header *model = (const struct header *)os_thread_pointer();
    *(struct header *)thread = (struct header){ .pointer = thread,
                                                .self = thread,
                                                .stack_guard = model->stack_guard,
                                                .pointer_guard = model->pointer_guard };
    memcpy((void *)(thread - glibc_layout.own_tls_distance), (const void *)own_tls_image.start,
           range_size(own_tls_image));
    return thread;
}
