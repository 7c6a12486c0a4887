/* A threaded program hardens itself by turning off dumping and, where seccomp
 * is available, making ptrace fail with EPERM. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static NOINLINE void harden(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = { sizeof code / sizeof *code, code };
    CHECK(prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) == 0);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0 || errno == EINVAL);
}

static void *holder(void *unused)
{
    struct parcel *volatile mine = parcel_new(1);
    for (;;) {
        scrub();
        rest();
        CHECK(parcel_ok(mine, 1));
    }
    return unused;
}

int main(void)
{
    harden();
    start(holder);
    await_rest();
    churn_if_asked();
    step();
    CHECK(prctl(PR_GET_DUMPABLE) == 0);
    lose(DECOY);
    return done();
}
