/* What a function's type says about who is to blame for a block that it allocates. */
#ifndef BILGE_REPORT_RULES_SIGNATURE_H
#define BILGE_REPORT_RULES_SIGNATURE_H

#include <stddef.h>
#include <stdint.h>

enum signature {
    SIGNATURE_UNKNOWN,
    SIGNATURE_RETURNS_POINTER, /* or a struct, which may hold one */
    SIGNATURE_TAKES_POINTERS,  /* through which it may hand the block over */
    SIGNATURE_NUMBERS,         /* it has no way to, but its caller may choose the size */
    SIGNATURE_CLOSED,          /* it has no way to */
};

struct debug_info;

/* Of the function at a call, or the one `depth` levels of inlining further out. */
enum signature signature_at(struct debug_info *info, uint64_t return_address, size_t depth);

#endif
