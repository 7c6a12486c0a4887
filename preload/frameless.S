/* Interposers that must leave no frame of their own. */
#include "os/assembly.h"
#include "thread_entries.h"

/* The child returns first, and overwrites the return address, so that is kept in a register. */
EXPORTED vfork
    SAVE %rax
    call process_before_vfork
    RESTORE %rax
    pop %rdi
    .cfi_adjust_cfa_offset -8
    .cfi_register %rip, %rdi
    mov $SYS_vfork, %eax
    syscall
    push %rdi
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rip, -8
    mov %rax, %rdi
    test %rax, %rax
    jnz process_after_vfork
    ret
END vfork

.globl __vfork
.set __vfork, vfork

FUNCTION thread_entries
    .set entry, 0
    .rept THREAD_ENTRIES
    .if entry
    _CET_ENDBR
    .endif
    mov $entry, %esi
    jmp enter_thread
    .balign THREAD_ENTRY_SIZE
    .set entry, entry + 1
    .endr
END thread_entries

.lcomm programs_main, 8

/* Notes where main's frame begins, and clears the stack below it: the constructors have left copies
 * of pointers there, which main's frames would not all overwrite. */
FUNCTION enter_main
    mov %rsp, ending_main_frame(%rip)
    mov %rdi, %r8
    mov $2048, %ecx
    sub $16384, %rsp
    .cfi_adjust_cfa_offset 16384
    mov %rsp, %rdi
    xor %eax, %eax
    rep stosq
    add $16384, %rsp
    .cfi_adjust_cfa_offset -16384
    mov %r8, %rdi
    jmp *programs_main(%rip)
END enter_main

EXPORTED __libc_start_main
    mov %rdi, programs_main(%rip)
    .irp register, %rsi, %rdx, %rcx, %r8, %r9
    SAVE \register
    .endr
    lea start_main_name(%rip), %rdi
    call next_symbol
    .irp register, %r9, %r8, %rcx, %rdx, %rsi
    RESTORE \register
    .endr
    lea enter_main(%rip), %rdi
    jmp *%rax
END __libc_start_main

.section .rodata
start_main_name:
    .string "__libc_start_main"
