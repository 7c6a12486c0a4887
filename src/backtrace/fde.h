/* Finds the entry of .eh_frame that describes an instruction. Context: anywhere. */
#ifndef BILGE_BACKTRACE_FDE_H
#define BILGE_BACKTRACE_FDE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reading past the end gives zeros. */
struct bytes {
    uintptr_t at, end;
};

static inline uint64_t bytes_fixed(struct bytes *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size && bytes->at < bytes->end; i++)
        value |= (uint64_t)(*(const uint8_t *)bytes->at++) << 8 * i;
    return value;
}

static inline uint8_t bytes_next(struct bytes *bytes)
{
    return (uint8_t)bytes_fixed(bytes, 1);
}

static inline uint64_t bytes_leb128(struct bytes *bytes, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = bytes_next(bytes);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 ? value | ~(uint64_t)0x7f << shift : value;
    }
    return value;
}

static inline uint64_t bytes_unsigned(struct bytes *bytes)
{
    return bytes_leb128(bytes, false);
}

static inline int64_t bytes_signed(struct bytes *bytes)
{
    return (int64_t)bytes_leb128(bytes, true);
}

/* Splits off the next `size` bytes. */
static inline struct bytes bytes_take(struct bytes *bytes, uint64_t size)
{
    uintptr_t start = bytes->at;
    bytes->at = size < bytes->end - start ? start + size : bytes->end;
    return (struct bytes){ start, bytes->at };
}

struct fde {
    uintptr_t function;
    uint64_t code_alignment;
    int64_t data_alignment;
    bool is_signal_frame;
    struct bytes common_program, program;
};

bool fde_find(struct fde *fde, uintptr_t instruction, uintptr_t header, struct bytes module);

#endif
