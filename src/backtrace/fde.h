/* Finds the entry of .eh_frame or .debug_frame that describes an instruction. Context: anywhere. */
#ifndef BILGE_BACKTRACE_FDE_H
#define BILGE_BACKTRACE_FDE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reading past the end gives zeros. */
struct reader {
    uintptr_t at, end;
};

static inline uint64_t read_fixed(struct reader *reader, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size && reader->at < reader->end; i++)
        value |= (uint64_t)(*(const uint8_t *)reader->at++) << 8 * i;
    return value;
}

static inline uint8_t read_next(struct reader *reader)
{
    return (uint8_t)read_fixed(reader, 1);
}

static inline uint64_t read_leb128(struct reader *reader, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = read_next(reader);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 ? value | ~(uint64_t)0x7f << shift : value;
    }
    return value;
}

static inline uint64_t read_unsigned(struct reader *reader)
{
    return read_leb128(reader, false);
}

static inline int64_t read_signed(struct reader *reader)
{
    return (int64_t)read_leb128(reader, true);
}

/* Splits off the next `size` bytes. */
static inline struct reader read_take(struct reader *reader, uint64_t size)
{
    uintptr_t start = reader->at;
    reader->at = size < reader->end - start ? start + size : reader->end;
    return (struct reader){ start, reader->at };
}

struct fde {
    uintptr_t function, size;
    uint64_t code_alignment;
    int64_t data_alignment;
    bool is_signal_frame;
    struct reader common_program, program;
};

struct frame_section {
    struct reader bytes; /* nothing outside them is read */
    bool is_debug_frame; /* which starts at the first of them, and is not relocated */
    uintptr_t load_bias;
};

/* False if the entry at `address` describes no function. */
bool fde_read(struct fde *fde, const struct frame_section *section, uintptr_t address);

/* Through the table in .eh_frame_hdr. */
bool fde_find(struct fde *fde, uintptr_t instruction, uintptr_t header, struct reader module);

#endif
