/* LeakSanitizer's runtime calls. */
#include "collect/check.h"
#include "delivery/reporter.h"
#include "interpose.h"
#include "os/syscall.h"
#include "process/ending.h"
#include "process/identity.h"
#include "process/process.h"
#include "reclaim/exemptions.h"

#include <errno.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
void __lsan_disable(void);
void __lsan_enable(void);
void __lsan_ignore_object(const void *address);
void __lsan_register_root_region(const void *start, size_t size);
void __lsan_unregister_root_region(const void *start, size_t size);

/* api_entry.S leads the two checks to these. */
long lsan_check_below(void *unused, uintptr_t stack_pointer);
long lsan_check_once_below(void *unused, uintptr_t stack_pointer);

/* Misuse is fatal there too. */
static _Noreturn void refuse(const char *line)
{
    os_syscall(SYS_write, STDERR_FILENO, line, strlen(line));
    ending_exit_now(STATUS_LEAKS);
}

EXPORT void __lsan_disable(void)
{
    process_prepare();
    exempt_new_blocks();
}

EXPORT void __lsan_enable(void)
{
    process_prepare();
    if (stop_exempting_new_blocks() != 0)
        refuse("bilge: __lsan_enable was called without a matching __lsan_disable\n");
}

EXPORT void __lsan_ignore_object(const void *address)
{
    exempt_block((uintptr_t)address);
}

EXPORT void __lsan_register_root_region(const void *start, size_t size)
{
    /* Without its roots the program's blocks could be taken for lost. */
    if (exempt_add_roots((struct range){ (uintptr_t)start, (uintptr_t)start + size }) == ENOMEM)
        activity_stand_down("there was no memory for a root region");
}

EXPORT void __lsan_unregister_root_region(const void *start, size_t size)
{
    if (exempt_remove_roots((struct range){ (uintptr_t)start, (uintptr_t)start + size }) != 0 &&
        !activity_has_stood_down())
        refuse("bilge: __lsan_unregister_root_region was given a region that is not registered\n");
}
// NOLINTEND(bugprone-reserved-identifier)

static bool check(uintptr_t stack_pointer, bool is_last)
{
    struct parking parking = { .stack_pointer = stack_pointer };
    return process_identity.checks_on_request && activity_is_adopted() &&
           !process_is_vfork_child() &&
           check_process(&(struct check_request){ RECORD_RUNNING, .parking = &parking,
                                                  .replaces_last = is_last });
}

long lsan_check_below(void *unused, uintptr_t stack_pointer)
{
    (void)unused;
    return check(stack_pointer, false) && reporter_found_leaks();
}

long lsan_check_once_below(void *unused, uintptr_t stack_pointer)
{
    (void)unused;
    int status = check(stack_pointer, true) ? reporter_exit_status() : -1;
    if (status >= 0)
        ending_exit_now(status);
    return 0;
}
