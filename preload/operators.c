/* C++'s operator new and delete. An allocator library's would bypass malloc. */
#include "runtime/operators.h"
#include "interpose.h"
#include "runtime/allocator.h"

/* Whatever follows the size or pointer is passed on as it came. Among it may be the alignment. */
#define OPERATOR_NEW(name, allocator, aligned, throws)                                             \
    void *operator##name(size_t size, size_t second, size_t third) __asm__(#name);                 \
    EXPORT void *operator##name(size_t size, size_t second, size_t third)                          \
    {                                                                                              \
        if (!operators_are_ours())                                                                 \
            return NEXT_NAMED(__typeof__(&operator##name), #name)(size, second, third);            \
        void *block;                                                                               \
        do {                                                                                       \
            block = (aligned) ? allocate_aligned(size, second, CALLER(allocator))                  \
                              : allocate(size, false, CALLER(allocator));                          \
        } while (!block && (throws) && operators_handle_failure());                                \
        return block;                                                                              \
    }

#define OPERATOR_DELETE(name)                                                                      \
    void operator##name(void *pointer, size_t second, size_t third) __asm__(#name);                \
    EXPORT void operator##name(void *pointer, size_t second, size_t third)                         \
    {                                                                                              \
        if (operators_are_ours())                                                                  \
            release(pointer, CALL_FRAME());                                                        \
        else                                                                                       \
            NEXT_NAMED(__typeof__(&operator##name), #name)(pointer, second, third);                \
    }

EACH_OPERATOR(OPERATOR_NEW, OPERATOR_DELETE)
