/* What every interposer needs. Context: anywhere. */
#ifndef BILGE_PRELOAD_INTERPOSE_H
#define BILGE_PRELOAD_INTERPOSE_H

#include "os/symbols.h"

#define EXPORT __attribute__((visibility("default")))

/* Another name for a function of this file, whatever its type. */
#define EXPORT_ALIAS(name, function) __asm__(".globl " #name "\n.set " #name ", " #function)

/* Exports a function of this file as a version of `name` other than the default, to be found only
 * by those who ask for that version. See versions.map. */
#define EXPORT_VERSION(name, version, function)                                                    \
    __asm__(".globl " #name "." version "\n.set " #name "." version ", " #function "\n"            \
            ".symver " #name "." version ", " #name "@" version ", remove")
#define VERSIONED static __attribute__((used))

/* The result of a search, remembered at each place of use. */
#define REMEMBERED(type, search)                                                                   \
    ({                                                                                             \
        static void *_Atomic remembered_;                                                          \
        void *found_ = remembered_;                                                                \
        if (__builtin_expect(!found_, 0))                                                          \
            remembered_ = found_ = (search);                                                       \
        (type) found_;                                                                             \
    })

#define NEXT_NAMED(type, name) REMEMBERED(type, next_symbol(name))

/* The definition of `name` that the program would have called without bilge, and its oldest
 * version. */
#define REAL(name) NEXT_NAMED(__typeof__(&(name)), #name)
#define REAL_OLDEST(name) REMEMBERED(__typeof__(&(name)), next_oldest_symbol(#name))

#endif
