/* Finds the words that could point into a range outside the heap. Context: anywhere. */
#ifndef BILGE_BASE_POINTERS_INTO_H
#define BILGE_BASE_POINTERS_INTO_H

#include "base/range.h"

/* Calls `visit` with each such word of `bytes`: an aligned one under any tag in its top bits, and
 * an unaligned one without. */
static inline __attribute__((always_inline)) void
each_pointer_into(struct range target, struct range bytes,
                  void (*visit)(void *argument, uintptr_t address, uintptr_t at), void *argument)
{
    enum { WORD = sizeof(uintptr_t), ADDRESS_WIDTH = 47, TOP_BYTE = 5 };
    if (bytes.end < bytes.start + WORD || target.start >= target.end)
        return;
    uintptr_t last = bytes.end - WORD, word;
    for (uintptr_t at = (bytes.start + WORD - 1) / WORD * WORD; at <= last; at += WORD) {
        word = *(const uintptr_t *)at & (((uintptr_t)1 << ADDRESS_WIDTH) - 1);
        if (__builtin_expect(word - target.start < range_size(target), 0))
            visit(argument, word, at);
    }
    for (uintptr_t top = target.start >> 8 * TOP_BYTE; top <= target.end >> 8 * TOP_BYTE; top++) {
        for (uintptr_t at = bytes.start; at <= last; at++) {
            const char *found = memchr((const char *)at + TOP_BYTE, (int)top, last - at + 1);
            if (!found)
                break;
            at = (uintptr_t)found - TOP_BYTE;
            memcpy(&word, (const void *)at, WORD);
            if (at % WORD != 0 && range_holds(target, word))
                visit(argument, word, at);
        }
    }
}

#endif
