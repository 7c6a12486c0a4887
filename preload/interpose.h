/* What every interposer needs. Context: anywhere. */
#ifndef BILGE_PRELOAD_INTERPOSE_H
#define BILGE_PRELOAD_INTERPOSE_H

#include "os/symbols.h"

/* The name must also be in exports.map. */
#define EXPORT __attribute__((visibility("default")))

/* Another name for a function of this file, whatever its type. */
#define EXPORT_ALIAS(name, function) __asm__(".globl " #name "\n.set " #name ", " #function)

/* next_symbol, remembered at each place of use. */
#define NEXT_NAMED(type, name)                                                                     \
    ({                                                                                             \
        static void *_Atomic remembered_;                                                          \
        void *found_ = remembered_;                                                                \
        if (__builtin_expect(!found_, 0))                                                          \
            remembered_ = found_ = next_symbol(name);                                              \
        (type) found_;                                                                             \
    })

/* The definition of `name` that the program would have called without bilge. */
#define REAL(name) NEXT_NAMED(__typeof__(&(name)), #name)

#endif
