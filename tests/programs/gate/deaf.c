/* Says its pid, and takes no signal until its input ends, since it waits for a vfork child. */
#include "case.h"

int main(void)
{
    char line[16];
    int length = snprintf(line, sizeof line, "%d\n", getpid());
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (vfork() == 0)
        _exit(write(STDOUT_FILENO, line, (size_t)length) < 0 || read(STDIN_FILENO, line, 1) < 0);
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    return 0;
}
