/* Stands in for the loader of a glibc before 2.35, which gives up on a preload that it cannot
 * satisfy. It runs no program. */
char loaders_state __asm__("_rtld_global");

__attribute__((used)) static int status_for(char **stack)
{
    for (char **entry = stack + (long)stack[0] + 2; *entry; entry++)
        if (__builtin_strncmp(*entry, "LD_PRELOAD=", 11) == 0)
            return 1;
    return 0;
}

__attribute__((visibility("hidden"))) int strncmp(const char *one, const char *other,
                                                  unsigned long size)
{
    for (; size > 0 && *one == *other; size--)
        one++, other++;
    return size > 0;
}

__asm__(".text\n"
        ".globl _start\n"
        "_start: mov %rsp, %rdi\n"
        "call status_for\n"
        "mov %eax, %edi\n"
        "mov $60, %eax\n"
        "syscall");
