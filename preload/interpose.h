/* What every interposer needs. Context: anywhere. */
#ifndef BILGE_PRELOAD_INTERPOSE_H
#define BILGE_PRELOAD_INTERPOSE_H

#include "process/next.h"

/* The name must also be in exports.map. */
#define EXPORT __attribute__((visibility("default")))

/* Another name for a function of this file, whatever its type. */
#define EXPORT_ALIAS(name, function) __asm__(".globl " #name "\n.set " #name ", " #function)

/* The definition of `name` that the program would have called without bilge. */
#define REAL(name) NEXT_DEFINITION(name)

#endif
