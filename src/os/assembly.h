/* Macros for the assembly files. */
#ifndef BILGE_OS_ASSEMBLY_H
#define BILGE_OS_ASSEMBLY_H
/* clang-format off */

#include <cet.h>
#include <sys/syscall.h>

.macro EXPORTED name
    .text
    .p2align 4
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    _CET_ENDBR
.endm

.macro FUNCTION name
    .hidden \name
    EXPORTED \name
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro SAVE register
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
.endm

.macro RESTORE register
    pop \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
.endm

.section .note.GNU-stack, "", @progbits

#endif
