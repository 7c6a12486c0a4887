/* Calls a function of libc with the thread parked. Context: a thread of the program. */
#ifndef BILGE_PRELOAD_PARKED_H
#define BILGE_PRELOAD_PARKED_H

#include "os/symbols.h"
#include "world/safepoint.h"
#include "world/socket_timeouts.h"

struct hidden_function {
    safepoint_function *_Atomic function;
    bool is_libcs;
};

static __attribute__((noinline, cold, unused)) void find_hidden(struct hidden_function *hidden,
                                                                const char *name)
{
    hidden->is_libcs = symbol_next(name).module == symbols_libc();
    hidden->function = next_symbol(name);
}

/* Another preload's wrapper may do anything, so a thread in one is stopped like any that runs. */
#define CALL_PARKED(name, ...)                                                                     \
    ({                                                                                             \
        static struct hidden_function hidden_;                                                     \
        if (__builtin_expect(!hidden_.function, 0))                                                \
            find_hidden(&hidden_, name);                                                           \
        socket_timeouts_note_call();                                                               \
        safepoint_call_parked(hidden_.is_libcs, hidden_.function, __VA_ARGS__);                    \
    })

#endif
