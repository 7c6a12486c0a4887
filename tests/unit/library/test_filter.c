/* What bilge foresees of a seccomp filter, held against what the kernel then does. */
#include "os/filter.h"
#include "os/syscall.h"

#include <criterion/criterion.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RANDOM_STEPS = 24, PROLOGUE = 5, TRIALS = 300, REFUSED_BY_KERNEL = 9 };

static unsigned seed = 1;

static uint32_t below(uint32_t limit)
{
    return (uint32_t)rand_r(&seed) % limit;
}

static struct sock_filter random_step(uint32_t steps_left)
{
    static const uint16_t operations[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND,
                                           BPF_OR,  BPF_XOR, BPF_LSH, BPF_RSH };
    static const uint16_t comparisons[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
    static const uint16_t moves[] = {
        BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA, BPF_ST,           BPF_STX,
        BPF_LD | BPF_MEM,   BPF_LDX | BPF_MEM,  BPF_ALU | BPF_NEG
    };
    uint16_t source = below(2) ? BPF_X : BPF_K;
    switch (below(4)) {
    case 0:
        return (struct sock_filter){ BPF_LD | BPF_W | BPF_ABS, 0, 0,
                                     (uint32_t)offsetof(struct seccomp_data, args) + 4 * below(8) };
    case 1:
        return (struct sock_filter){ BPF_ALU | operations[below(8)] | source, 0, 0, below(8) };
    case 2:
        return (struct sock_filter){ moves[below(7)], 0, 0, 0 };
    default:
        return (struct sock_filter){ BPF_JMP | comparisons[below(4)] | source,
                                     (uint8_t)below(steps_left), (uint8_t)below(steps_left),
                                     below(8) };
    }
}

static int fate_in_kernel(const struct sock_fprog *filter, const uint32_t *with)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter) != 0)
            _exit(REFUSED_BY_KERNEL);
        long result = os_syscall(SYS_getppid, with[0], with[1], with[2], with[3]);
        _exit(result < 0 ? OS_CALL_FAILS : OS_CALL_ALLOWED);
    }
    cr_assert_eq(waitpid(child, &status, 0), child);
    return WEXITSTATUS(status);
}

Test(filter, foresees_what_the_kernel_does_and_never_less)
{
    struct sock_filter steps[PROLOGUE + RANDOM_STEPS + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_LD | BPF_IMM, 3),
        BPF_STMT(BPF_ST, 0),
        [PROLOGUE + RANDOM_STEPS] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog filter = { sizeof steps / sizeof *steps, steps };
    int failures = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        for (uint32_t i = 0; i < RANDOM_STEPS; i++)
            steps[PROLOGUE + i] = random_step(RANDOM_STEPS + 1 - i);
        struct os_call_form form = { SYS_getppid, 0xf, { below(8), below(8), below(8), below(8) } };
        int fate = fate_in_kernel(&filter, form.arguments);
        cr_assert_eq((int)os_filter_foresee(&filter, &form), fate, "trial %d", trial);
        form.known = (uint8_t)below(0xf);
        cr_assert_geq((int)os_filter_foresee(&filter, &form), fate, "trial %d", trial);
        failures += fate == OS_CALL_FAILS;
    }
    cr_assert(failures > TRIALS / 20 && failures < TRIALS - TRIALS / 20);
}
