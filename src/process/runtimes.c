#include "process/runtimes.h"

#include "backtrace/modules.h"
#include "options/memcheck.h"
#include "options/options.h"
#include "os/symbols.h"
#include "os/syscall.h"

static unsigned released;

/* Another thread could be using what is freed. A child that is not traced has no log. */
static bool may_release(void)
{
    const unsigned *threads = next_symbol("__nptl_nthreads");
    return threads && *threads <= 1 &&
           (process_options.memcheck & MEMCHECK_TRACE_CHILDREN ||
            (uint64_t)os_syscall(SYS_getpid) == process_options.command_pid);
}

static void release(enum memcheck_request runtime, const char *name)
{
    void (*function)(void) = runtimes_memcheck_request() & runtime ? first_symbol(name) : NULL;
    if (!function)
        return;
    released |= runtime;
    function();
}

void runtimes_release(void)
{
    if (!process_options.memcheck || !may_release())
        return;
    /* Afterwards the loader cannot find what was opened with dlopen. */
    modules_note_loaded();
    release(MEMCHECK_RELEASE_CXX, "_ZN9__gnu_cxx9__freeresEv");
    release(MEMCHECK_RELEASE_LIBC, "__libc_freeres");
}

unsigned runtimes_memcheck_request(void)
{
    return (unsigned)process_options.memcheck & ~released;
}
