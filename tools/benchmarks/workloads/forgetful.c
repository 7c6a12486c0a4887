/* Preloaded, it makes any program forget one `free` in 5,003, so that there is a real block to
 * trace. bilge's `free` comes first in the search order, so this changes the modules' own tables.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

static void (*real_free)(void *);

/* By size, so that a few frees more at start-up do not change every block that is forgotten. */
static void forgetful_free(void *block)
{
    static _Thread_local unsigned counts[256];
    if (block && ++counts[malloc_usable_size(block) / 16 % 256] % 5003 != 0)
        real_free(block);
}

static void redirect(ElfW(Addr) bias, const ElfW(Addr) * tags, int table, int size)
{
    const ElfW(Sym) *symbols = (const void *)tags[DT_SYMTAB];
    const ElfW(Rela) *entries = (const void *)tags[table];
    for (size_t i = 0; i < tags[size] / sizeof *entries; i++) {
        const char *name =
            (const char *)tags[DT_STRTAB] + symbols[ELF64_R_SYM(entries[i].r_info)].st_name;
        ElfW(Addr) slot = bias + entries[i].r_offset;
        bool is_free =
            strcmp(name, "free") == 0 || (ELF64_R_TYPE(entries[i].r_info) == R_X86_64_COPY &&
                                          *(void **)slot == (void *)real_free);
        if (is_free && mprotect((void *)(slot & ~4095UL), 4096, PROT_READ | PROT_WRITE) == 0)
            *(void (**)(void *))slot = forgetful_free;
    }
}

static __attribute__((constructor)) void start(void)
{
    /* The address of free itself may be the program's stub, which is about to lead here. */
    real_free = (void (*)(void *))dlsym(RTLD_DEFAULT, "__libc_free");
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        ElfW(Addr) tags[DT_NUM] = { 0 };
        if (strstr(module->l_name, "/libbilge") || strstr(module->l_name, "/libc.so") ||
            strstr(module->l_name, "/forgetful") || strstr(module->l_name, "/ld-") ||
            strstr(module->l_name, "vdso"))
            continue;
        for (const ElfW(Dyn) *entry = module->l_ld; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag < DT_NUM)
                tags[entry->d_tag] = entry->d_un.d_ptr;
        redirect(module->l_addr, tags, DT_RELA, DT_RELASZ);
        redirect(module->l_addr, tags, DT_JMPREL, DT_PLTRELSZ);
    }
}
