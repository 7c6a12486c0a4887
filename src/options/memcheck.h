/* What bilge-valgrind asks of the check at the end of a process: the bits of its option. */
#ifndef BILGE_OPTIONS_MEMCHECK_H
#define BILGE_OPTIONS_MEMCHECK_H

enum memcheck_request {
    MEMCHECK_LIST_REACHABLE = 1 << 0,

    /* Kinds of pointer into the middle of a block that count as pointers to its start. */
    MEMCHECK_STD_STRING = 1 << 1,
    MEMCHECK_LENGTH_64 = 1 << 2,
    MEMCHECK_NEW_ARRAY = 1 << 3,
    MEMCHECK_MULTIPLE_INHERITANCE = 1 << 4,
    MEMCHECK_HEURISTICS = MEMCHECK_STD_STRING | MEMCHECK_LENGTH_64 | MEMCHECK_NEW_ARRAY |
                          MEMCHECK_MULTIPLE_INHERITANCE,

    /* What these runtimes keep for themselves is not to be reported. */
    MEMCHECK_RELEASE_LIBC = 1 << 5,
    MEMCHECK_RELEASE_CXX = 1 << 6,
    MEMCHECK_TRACE_CHILDREN = 1 << 7,
};

#endif
