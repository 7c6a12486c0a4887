/* The table of threads' entry points in frameless.S. */
#ifndef BILGE_PRELOAD_THREAD_ENTRIES_H
#define BILGE_PRELOAD_THREAD_ENTRIES_H

#define THREAD_ENTRIES 1024
#define THREAD_ENTRY_SIZE 16

#endif
