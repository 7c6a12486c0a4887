#include "base/assert.h"

#include "os/signals.h"
#include "text/text.h"

#include <sys/prctl.h>
#include <unistd.h>

void assertion_failed(const char *condition, const char *file, unsigned line)
{
    char bytes[512];
    struct text_buffer text = TEXT_BUFFER(bytes);
    text_add(&text, "bilge: ", file, ":");
    text_add_number(&text, line, 10);
    text_add(&text, ": assertion failed: ", condition, "\n");
    os_write_all(STDERR_FILENO, text.bytes, text.length);
    /* A snapshot's death would only make the program try again in place. */
    char name[16] = "";
    os_syscall(SYS_prctl, PR_GET_NAME, name);
    if (text_after(name, "bilge-snapshot"))
        os_syscall(SYS_kill, os_syscall(SYS_getppid), SIGKILL);
    os_die_of(SIGABRT);
    __builtin_trap();
}
