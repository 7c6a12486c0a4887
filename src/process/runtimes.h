/* Under bilge-valgrind, libc and libstdc++ free what they keep before the last check, as they do
 * under Valgrind. Context: a thread of the program that is ending it. */
#ifndef BILGE_PROCESS_RUNTIMES_H
#define BILGE_PROCESS_RUNTIMES_H

/* Only for `exit`, once its handlers have run: it flushes the streams, and takes libc's locks. */
void runtimes_release(void);

/* The process's set of enum memcheck_request, less what has been done. */
unsigned runtimes_memcheck_request(void);

#endif
