/* Calls that look for leaks start here, so that all of bilge's frames lie below the caller's roots.
 * Each goes on to a function that takes the stack pointer as its second argument. */
#include "os/assembly.h"

.macro BELOW_CALLER kind, name, work
    \kind \name
    lea \work(%rip), %rdi
    jmp os_call_with_registers_saved
END \name
.endm

BELOW_CALLER FUNCTION, api_collect, api_collect_below
BELOW_CALLER FUNCTION, api_check, api_check_below
BELOW_CALLER EXPORTED, __lsan_do_leak_check, lsan_check_once_below
BELOW_CALLER EXPORTED, __lsan_do_recoverable_leak_check, lsan_check_below
