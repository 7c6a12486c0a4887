/* mlockall under a limit that the program keeps to, but that bilge's own mappings would break.
 * Context: a thread of the program. */
#ifndef BILGE_PROCESS_MEMORY_LOCKS_H
#define BILGE_PROCESS_MEMORY_LOCKS_H

/* Does what `real`, libc's mlockall, would have done, if need be without locking bilge's window. */
int memory_lock_all(int (*real)(int), int flags);

#endif
