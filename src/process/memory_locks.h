/* mlockall under a limit that the program keeps to, but that bilge's own mappings would break.
 * Context: a thread of the program. */
#ifndef BILGE_PROCESS_MEMORY_LOCKS_H
#define BILGE_PROCESS_MEMORY_LOCKS_H

/* Does what `real`, libc's mlockall, would have done. Under a limit, only the heap's blocks are
 * locked of all that is bilge's. */
int memory_lock_all(int (*real)(int), int flags);
void memory_note_unlock_all(void);

#endif
