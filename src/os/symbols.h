/* The dynamic symbols of loaded modules. Unlike dlsym this takes no lock, allocates nothing and
 * leaves dlerror alone. Context: anywhere. */
#ifndef BILGE_OS_SYMBOLS_H
#define BILGE_OS_SYMBOLS_H

#include <link.h>
#include <stdbool.h>

struct symbol {
    const struct link_map *module; /* NULL if it was not found */
    Elf64_Sym *entry;
};

const struct link_map *symbols_own_module(void);
const struct link_map *symbols_libc(void);

/* All that a module defines or imports. */
struct symbol_table {
    Elf64_Sym *first, *end;
    const char *names;
};

struct symbol_table symbols_of(const struct link_map *module);

/* The default version of `name` in one module. */
struct symbol symbol_in(const struct link_map *module, const char *name);

/* The definition that the program gets, and the first one after this library. */
struct symbol symbol_first(const char *name);
struct symbol symbol_next(const char *name);

/* Their addresses, or NULL. */
void *first_symbol(const char *name);
void *next_symbol(const char *name);
void *next_oldest_symbol(const char *name);

/* Makes later searches that find `theirs` arrive at this library's `name`. Its module's table must
 * have been made writable. */
void symbol_override(struct symbol theirs, const char *name);
bool symbols_make_writable(const struct link_map *module, bool writable);

/* In a library's table of pointers, which may be read-only. One thread at a time. */
void symbol_replace_pointer(struct symbol table, const void *old, void *replacement);

/* Makes even a search that starts in libc, as under RTLD_DEEPBIND or through its handle, find this
 * library's definitions of these names. The list ends with NULL. */
void symbols_override_in_libc(const char *const *names);

#endif
