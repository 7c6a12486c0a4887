/* Foresees what a seccomp filter will do with a system call. Context: anywhere. */
#ifndef BILGE_OS_FILTER_H
#define BILGE_OS_FILTER_H

#include <linux/filter.h>
#include <stdint.h>

struct os_call_form {
    uint16_t number;
    uint8_t known; /* a bit for each argument that always has the value below */
    uint32_t arguments[4];
};

/* From mild to grave. Whatever hands the call to someone else counts as fatal. */
enum os_call_fate { OS_CALL_ALLOWED, OS_CALL_FAILS, OS_CALL_FATAL };

/* The worst that can happen, whatever the other arguments are. */
enum os_call_fate os_filter_foresee(const struct sock_fprog *filter,
                                    const struct os_call_form *form);

#endif
