#include "tools/bilge/trace/input.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static bool write_all(int descriptor, const char *bytes, size_t size)
{
    for (ssize_t done; size > 0; bytes += done, size -= (size_t)done)
        if ((done = write(descriptor, bytes, size)) <= 0)
            return false;
    return true;
}

/* It goes on feeding when the copy has failed, and then says so by the copy's mode. A terminal
 * gives a background job an error, which ends its input. */
static _Noreturn void feed(int from, int to, int copy)
{
    char bytes[1 << 16];
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGTTIN, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    for (ssize_t size; (size = read(from, bytes, sizeof bytes)) > 0;) {
        if (copy >= 0 && !write_all(copy, bytes, (size_t)size))
            fchmod(copy, 0);
        if (!write_all(to, bytes, (size_t)size))
            break;
    }
    _exit(0);
}

static bool start_feeder(struct input *input, int from, int copy, struct failure *failure)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0 || (input->feeder = fork()) < 0)
        return fail(failure, "cannot feed standard input: %s", strerror(errno));
    if (input->feeder == 0) {
        close(ends[0]);
        feed(from, ends[1], copy);
    }
    dup2(ends[0], STDIN_FILENO);
    close(ends[0]);
    close(ends[1]);
    return true;
}

bool input_record(struct input *input, struct failure *failure)
{
    struct stat status;
    *input = (struct input){ lseek(STDIN_FILENO, 0, SEEK_CUR), -1, 0 };
    if (fstat(STDIN_FILENO, &status) != 0 ||
        !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || isatty(STDIN_FILENO)))
        return true;
    const char *folder = getenv("TMPDIR");
    input->copy = open(folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (input->copy < 0)
        input->copy = memfd_create("input", MFD_CLOEXEC);
    if (input->copy < 0)
        return fail(failure, "cannot keep a copy of standard input: %s", strerror(errno));
    return start_feeder(input, STDIN_FILENO, input->copy, failure);
}

void input_stop(struct input *input)
{
    /* One that has ended may have been waited for already, and its id be another's by now. */
    if (input->feeder > 0 && waitpid(input->feeder, NULL, WNOHANG) == 0) {
        kill(input->feeder, SIGKILL);
        waitpid(input->feeder, NULL, 0);
    }
    input->feeder = 0;
}

bool input_stop_recording(struct input *input, struct failure *failure)
{
    struct stat status;
    input_stop(input);
    return input->copy < 0 || (fstat(input->copy, &status) == 0 && status.st_mode & S_IRUSR) ||
           fail(failure, "there was no room in TMPDIR for a copy of standard input");
}

bool input_replay(struct input *input, struct failure *failure)
{
    if (input->copy < 0) {
        lseek(STDIN_FILENO, input->start, SEEK_SET);
        return true;
    }
    lseek(input->copy, 0, SEEK_SET);
    return start_feeder(input, input->copy, -1, failure);
}
