/* A 32-bit program that needs no 32-bit libraries. */
__asm__(".globl _start\n_start: mov $1, %eax\nxor %ebx, %ebx\nint $0x80");
