/* What each module must forget in a forked child. These functions run in no particular order, so
 * each touches only its own module's state, and starts nothing. Context: the child's only thread.
 */
#ifndef BILGE_BASE_AFTER_FORK_H
#define BILGE_BASE_AFTER_FORK_H

typedef void after_fork_function(void);

/* Heads the body of such a function. */
#define AFTER_FORK(name)                                                                           \
    static void name(void);                                                                        \
    static after_fork_function *const name##_entry                                                 \
        __attribute__((used, section("bilge_after_fork"))) = name;                                 \
    static void name(void)

static inline void after_fork_run_all(void)
{
    extern after_fork_function *const first[] __asm__("__start_bilge_after_fork");
    extern after_fork_function *const end[] __asm__("__stop_bilge_after_fork");
    for (after_fork_function *const *function = first; function < end; function++)
        (*function)();
}

#endif
