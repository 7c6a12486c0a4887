/* What cpu.h and signals.h declare that C cannot say. */
#include "os/assembly.h"

FUNCTION os_call_with_registers_saved
    .cfi_personality 0x1b, os_unwinding_personality
    .irp register, %rbx, %rbp, %r12, %r13, %r14, %r15
    SAVE \register
    .endr
    push $0
    .cfi_adjust_cfa_offset 8
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rsp, %rsi
    call *%rax
    add $56, %rsp
    .cfi_adjust_cfa_offset -56
    ret
END os_call_with_registers_saved

FUNCTION os_call_with_stack_top
    SAVE %rbp
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdx, %rsp
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
    leave
    .cfi_def_cfa %rsp, 8
    ret
END os_call_with_stack_top

FUNCTION os_enter_handler
    lea -8(%rsi), %rsp
    jmp *%r8
END os_enter_handler

.macro SET_SIGNAL_MASK
    mov $2, %edi /* SIG_SETMASK */
    mov $8, %r10d
    mov $SYS_rt_sigprocmask, %eax
    syscall
.endm

.macro LABEL name
    .globl \name
    .hidden \name
\name:
.endm

/* Until the last label the stack pointer stays at the frame, so another signal can take over. */
FUNCTION os_signal_entry
    mov %edi, %r12d
LABEL os_signal_entry_numbered
    xor %r13d, %r13d
    mov %rsp, %rax
    sub 8+16(%rsp), %rax
    cmp 8+32(%rsp), %rax
    jae os_signal_entry_ended
    btq $SYS_rt_sigprocmask, os_refused_calls(%rip)
    jc os_signal_entry_ended
    inc %r13d
    movq $-1, -16(%rsp)
    lea -16(%rsp), %rsi
    lea -8(%rsp), %rdx
    SET_SIGNAL_MASK
LABEL os_signal_entry_ended
    mov %r12d, %edi
    lea 8(%rsp), %rsi
    mov -8(%rsp), %rdx
    mov %r13d, %ecx
    jmp *os_signal_hook(%rip)
END os_signal_entry

/* Signals can land only between the first label and the last, where rbx holds the argument. */
FUNCTION os_repeat_call
    SAVE %rbx
    push $-1
    .cfi_adjust_cfa_offset 8
    mov %rdi, %rbx
    mov 64(%rbx), %rsi
    xor %edx, %edx
    SET_SIGNAL_MASK
LABEL os_repeat_opened
    mov (%rbx), %rax
    mov 8(%rbx), %rdi
    mov 16(%rbx), %rsi
    mov 24(%rbx), %rdx
    mov 32(%rbx), %r10
    mov 40(%rbx), %r8
    mov 48(%rbx), %r9
    syscall
LABEL os_repeat_returned
    mov 56(%rbx), %rcx
    mov %rax, (%rcx)
    mov %rsp, %rsi
    xor %edx, %edx
    SET_SIGNAL_MASK
LABEL os_repeat_closed
    pop %rax
    .cfi_adjust_cfa_offset -8
    RESTORE %rbx
    ret
END os_repeat_call

FUNCTION os_clone_anyway
    mov %rdi, -16(%rdx)
    mov %rsi, -8(%rdx)
    lea -16(%rdx), %rsi
    mov %rcx, %rdi
    mov %r8, %rdx
    mov %r8, %r10
    mov %r9, %r8
    mov $SYS_clone, %eax
    syscall
    test %rax, %rax
    jz 1f
    ret
1:  .cfi_undefined %rip
    xor %ebp, %ebp
    pop %rax
    pop %rdi
    call *%rax
    xor %edi, %edi
    mov $SYS_exit, %eax
    syscall
    hlt
END os_clone_anyway

/* Unwinders know a signal frame by these exact bytes, provided that no unwind entry covers them or
 * the byte before. */
    nop
    .globl __restore_rt
    .hidden __restore_rt
    .type __restore_rt, @function
__restore_rt:
    movq $SYS_rt_sigreturn, %rax
    syscall
    .size __restore_rt, . - __restore_rt
