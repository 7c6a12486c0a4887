/* The start of the process, forks and endings. */
#include "interpose.h"
#include "options/options.h"
#include "os/procfs.h"
#include "process/clones.h"
#include "process/ending.h"
#include "process/process.h"
#include "resources/descriptors.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static __attribute__((constructor)) void start(int argc, char **argv, char **environment)
{
    process_start(argc, argv, environment);
}

int register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
                    void *module) __asm__("__register_atfork");

EXPORT int register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
                           void *module)
{
    process_prepare();
    return NEXT_NAMED(__typeof__(&register_atfork), "__register_atfork")(before, in_parent,
                                                                         in_child, module);
}

EXPORT pid_t _Fork(void)
{
    process_before_bare_fork();
    pid_t child = REAL(_Fork)();
    process_after_bare_fork(child == 0);
    return child;
}

EXPORT int clone(int (*routine)(void *), void *stack, int flags, void *argument, ...)
{
    struct clone_call call = { routine, stack, flags, .argument = argument };
    va_list rest;
    va_start(rest, argument);
    call.parent_tid = va_arg(rest, void *);
    call.storage = va_arg(rest, void *);
    call.child_tid = va_arg(rest, void *);
    va_end(rest);
    return clones_start(REAL(clone), call);
}

EXPORT_ALIAS(__clone, clone);

EXPORT void _exit(int status)
{
    ending_exit_now(status);
}

EXPORT_ALIAS(_Exit, _exit);

/* In libc's, the parent ends past the interposer above. */
EXPORT int daemon(int keep_folder, int keep_streams)
{
    return clones_daemonise(keep_folder, keep_streams);
}

EXPORT void quick_exit(int status)
{
    ending_note_quick_exit(OS_PUSHED_REGISTERS(), status);
    REAL(quick_exit)(status);
    __builtin_unreachable();
}

VERSIONED void old_quick_exit(int status)
{
    ending_note_quick_exit(OS_PUSHED_REGISTERS(), status);
    REAL_OLDEST(quick_exit)(status);
}

EXPORT_VERSION(quick_exit, "GLIBC_2.10", old_quick_exit);

/* Many tools close standard error last of all, to catch write errors. */
EXPORT int fclose(FILE *stream)
{
    if (stream == stderr && !process_options.launcher)
        procfs_hold_standard_error(ending_has_begun());
    descriptor_note_close(descriptor_of_stream(stream));
    return REAL(fclose)(stream);
}
