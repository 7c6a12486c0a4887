/* Classic BPF over values that may be unknown. A jump on an unknown value is followed both ways. */
#include "os/filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>

enum { MOST_STEPS = 1 << 15, MOST_FORKS = 16 };

/* A word, or this. */
#define UNKNOWN ((int64_t)-1)

struct machine {
    size_t at;
    int64_t a, x, memory[BPF_MEMWORDS];
};

struct trial {
    const struct sock_fprog *filter;
    const struct os_call_form *form;
    unsigned steps;
};

static int64_t load_data(const struct os_call_form *form, uint32_t offset)
{
    if (offset == offsetof(struct seccomp_data, nr))
        return form->number;
    if (offset == offsetof(struct seccomp_data, arch))
        return AUDIT_ARCH_X86_64;
    size_t argument = (offset - offsetof(struct seccomp_data, args)) / sizeof(uint64_t);
    if (argument >= sizeof form->arguments / sizeof *form->arguments ||
        !(form->known >> argument & 1))
        return UNKNOWN;
    return offset % sizeof(uint64_t) ? 0 : form->arguments[argument];
}

static int64_t load(const struct trial *trial, const struct machine *machine,
                    struct sock_filter step)
{
    switch (BPF_MODE(step.code)) {
    case BPF_ABS:
        return load_data(trial->form, step.k);
    case BPF_IMM:
        return step.k;
    case BPF_MEM:
        return machine->memory[step.k % BPF_MEMWORDS];
    default:
        return sizeof(struct seccomp_data);
    }
}

static int64_t compute(unsigned operation, int64_t left, int64_t right)
{
    uint32_t a = (uint32_t)left, b = (uint32_t)right;
    if (operation == BPF_AND && (left == 0 || right == 0))
        return 0;
    if (left == UNKNOWN || right == UNKNOWN)
        return UNKNOWN;
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return (uint32_t)(a * b);
    case BPF_DIV:
        return b ? a / b : UNKNOWN;
    case BPF_AND:
        return a & b;
    case BPF_OR:
        return a | b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << b % 32;
    case BPF_RSH:
        return a >> b % 32;
    default:
        return 0 - a;
    }
}

static bool holds(unsigned comparison, int64_t left, int64_t right)
{
    return comparison == BPF_JEQ   ? left == right
           : comparison == BPF_JGT ? left > right
           : comparison == BPF_JGE ? left >= right
                                   : (left & right) != 0;
}

static enum os_call_fate fate_of(int64_t result)
{
    uint32_t action = (uint32_t)result & SECCOMP_RET_ACTION_FULL;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        return OS_CALL_ALLOWED;
    return action == SECCOMP_RET_ERRNO ? OS_CALL_FAILS : OS_CALL_FATAL;
}

static enum os_call_fate worse(enum os_call_fate one, enum os_call_fate other)
{
    return one > other ? one : other;
}

static enum os_call_fate run(struct trial *trial, struct machine machine, unsigned forks)
{
    enum os_call_fate fate = OS_CALL_ALLOWED;
    while (machine.at < trial->filter->len && forks < MOST_FORKS && ++trial->steps < MOST_STEPS) {
        struct sock_filter step = trial->filter->filter[machine.at++];
        int64_t operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            machine.a = load(trial, &machine, step);
            break;
        case BPF_LDX:
            machine.x = load(trial, &machine, step);
            break;
        case BPF_ST:
        case BPF_STX:
            machine.memory[step.k % BPF_MEMWORDS] = step.code == BPF_ST ? machine.a : machine.x;
            break;
        case BPF_ALU:
            machine.a = compute(BPF_OP(step.code), machine.a, operand);
            break;
        case BPF_MISC:
            machine.a = machine.x = BPF_MISCOP(step.code) == BPF_TAX ? machine.a : machine.x;
            break;
        case BPF_RET:
            return worse(fate, fate_of(BPF_RVAL(step.code) == BPF_A ? machine.a : step.k));
        default:
            if (BPF_OP(step.code) == BPF_JA) {
                machine.at += step.k;
            } else if (machine.a != UNKNOWN && operand != UNKNOWN) {
                machine.at += holds(BPF_OP(step.code), machine.a, operand) ? step.jt : step.jf;
            } else {
                struct machine other = machine;
                other.at += step.jt;
                machine.at += step.jf;
                fate = worse(fate, run(trial, other, forks + 1));
            }
        }
    }
    return OS_CALL_FATAL;
}

enum os_call_fate os_filter_foresee(const struct sock_fprog *filter,
                                    const struct os_call_form *form)
{
    return run(&(struct trial){ filter, form, 0 }, (struct machine){ 0 }, 0);
}
