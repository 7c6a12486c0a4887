/* Whether bilge stands in for C++'s allocation operators. Context: a thread of the program. */
#ifndef BILGE_MALLOC_OPERATORS_H
#define BILGE_MALLOC_OPERATORS_H

#include <stdbool.h>

/* NEW(name, allocator, aligned, throws) and DELETE(name) */
#define EACH_OPERATOR(NEW, DELETE)                                                                 \
    NEW(_Znwm, RECORD_NEW, false, true)                                                            \
    NEW(_Znam, RECORD_NEW_ARRAY, false, true)                                                      \
    NEW(_ZnwmRKSt9nothrow_t, RECORD_NEW_NOTHROW, false, false)                                     \
    NEW(_ZnamRKSt9nothrow_t, RECORD_NEW_ARRAY_NOTHROW, false, false)                               \
    NEW(_ZnwmSt11align_val_t, RECORD_NEW_ALIGNED, true, true)                                      \
    NEW(_ZnamSt11align_val_t, RECORD_NEW_ARRAY_ALIGNED, true, true)                                \
    NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, RECORD_NEW_ALIGNED_NOTHROW, true, false)               \
    NEW(_ZnamSt11align_val_tRKSt9nothrow_t, RECORD_NEW_ARRAY_ALIGNED_NOTHROW, true, false)         \
    DELETE(_ZdlPv)                                                                                 \
    DELETE(_ZdaPv)                                                                                 \
    DELETE(_ZdlPvm)                                                                                \
    DELETE(_ZdaPvm)                                                                                \
    DELETE(_ZdlPvRKSt9nothrow_t)                                                                   \
    DELETE(_ZdaPvRKSt9nothrow_t)                                                                   \
    DELETE(_ZdlPvSt11align_val_t)                                                                  \
    DELETE(_ZdaPvSt11align_val_t)                                                                  \
    DELETE(_ZdlPvmSt11align_val_t)                                                                 \
    DELETE(_ZdaPvmSt11align_val_t)                                                                 \
    DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)                                                    \
    DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)

#define OPERATOR_NUMBER(name, ...) OPERATOR##name,
enum operator_number { EACH_OPERATOR(OPERATOR_NUMBER, OPERATOR_NUMBER) OPERATORS };

/* Zero until it is decided; then positive for yes. */
extern _Atomic int operators_decision __attribute__((visibility("hidden")));

bool operators_decide(void);

/* No if the program has replaced malloc or any operator: then each call goes where it would have.
 */
static inline bool operators_are_ours(void)
{
    int decision = operators_decision;
    return __builtin_expect(decision > 0, 1) || (decision == 0 && operators_decide());
}

/* The definition that bilge's hides, or NULL. */
void *operators_next(enum operator_number number);

/* Call after a module may have been unloaded. */
void operators_forget_code(void);

/* Calls the new handler and returns true, or throws std::bad_alloc. */
bool operators_handle_failure(void);

#endif
