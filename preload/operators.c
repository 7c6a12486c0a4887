/* C++'s operator new and delete. An allocator library's would bypass malloc. */
#include "malloc/operators.h"
#include "interpose.h"
#include "malloc/allocator.h"

#define HIDDEN(name) ((__typeof__(&operator##name))operators_next(OPERATOR##name))

/* Whatever follows the size or pointer is passed on as it came. Among it may be the alignment.
 * Only C++ can catch what the new handler throws, so a new that must not throw is retried there. */
#define OPERATOR_NEW(name, allocator, aligned, throws)                                             \
    void *operator##name(size_t size, size_t second, size_t third) __asm__(#name);                 \
    EXPORT void *operator##name(size_t size, size_t second, size_t third)                          \
    {                                                                                              \
        if (!operators_are_ours())                                                                 \
            return HIDDEN(name)(size, second, third);                                              \
        void *block;                                                                               \
        do {                                                                                       \
            block = (aligned) ? allocate_aligned(size, second, CALLER(allocator))                  \
                              : allocate(size, false, CALLER(allocator));                          \
        } while (!block && (throws) && operators_handle_failure());                                \
        return block || !HIDDEN(name) ? block : HIDDEN(name)(size, second, third);                 \
    }

#define OPERATOR_DELETE(name)                                                                      \
    void operator##name(void *pointer, size_t second, size_t third) __asm__(#name);                \
    EXPORT void operator##name(void *pointer, size_t second, size_t third)                         \
    {                                                                                              \
        if (operators_are_ours())                                                                  \
            release(pointer, CALL_FRAME());                                                        \
        else                                                                                       \
            HIDDEN(name)(pointer, second, third);                                                  \
    }

EACH_OPERATOR(OPERATOR_NEW, OPERATOR_DELETE)
