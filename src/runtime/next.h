/* Finds the definitions that bilge's interposers hide. Unlike dlsym this takes no lock, allocates
 * nothing and leaves dlerror alone. Context: anywhere. */
#ifndef BILGE_RUNTIME_NEXT_H
#define BILGE_RUNTIME_NEXT_H

#include <elf.h>

/* The default version of `name` in the first module after this library, or NULL. */
void *next_symbol(const char *name);

/* The same, remembered at each place of use. `name` must be declared. */
#define NEXT_DEFINITION(name)                                                                      \
    ({                                                                                             \
        static __typeof__(&(name)) _Atomic remembered_;                                            \
        __typeof__(&(name)) found_ = remembered_;                                                  \
        if (__builtin_expect(!found_, 0))                                                          \
            remembered_ = found_ = (__typeof__(&(name)))next_symbol(#name);                        \
        found_;                                                                                    \
    })

#endif
