/* Finds the definitions that bilge's interposers hide. Context: anywhere. */
#ifndef BILGE_PROCESS_NEXT_H
#define BILGE_PROCESS_NEXT_H

#include "os/symbols.h"

/* next_symbol, remembered at each place of use. */
#define NEXT_NAMED(type, name)                                                                     \
    ({                                                                                             \
        static void *_Atomic remembered_;                                                          \
        void *found_ = remembered_;                                                                \
        if (__builtin_expect(!found_, 0))                                                          \
            remembered_ = found_ = next_symbol(name);                                              \
        (type) found_;                                                                             \
    })

/* The same for a function that is declared. */
#define NEXT_DEFINITION(name) NEXT_NAMED(__typeof__(&(name)), #name)

#endif
