preload_sources += \
	preload/api.c \
	preload/api_entry.S \
	preload/blocking.c \
	preload/frameless.S \
	preload/interpose.h \
	preload/jemalloc.c \
	preload/lifetime.c \
	preload/lsan.c \
	preload/malloc.c \
	preload/opening.c \
	preload/operators.c \
	preload/parked.h \
	preload/queues.c \
	preload/signals.c \
	preload/surroundings.c \
	preload/syscall.c \
	preload/threads.c \
	preload/transfers.c

# The runtime proper, which only the library has.
preload_sources += \
	src/runtime/allocator.c src/runtime/allocator.h \
	src/runtime/control.c src/runtime/control.h \
	src/runtime/clones.c src/runtime/clones.h \
	src/runtime/confinement.c src/runtime/confinement.h \
	src/runtime/ending.c src/runtime/ending.h \
	src/runtime/heap_figures.c src/runtime/heap_figures.h \
	src/runtime/memory_locks.c src/runtime/memory_locks.h \
	src/runtime/next.h \
	src/runtime/operators.c src/runtime/operators.h \
	src/runtime/process.c src/runtime/process.h \
	src/runtime/signals.c src/runtime/signals.h

# Binding at load keeps the loader's resolver out of signal handlers and of bilge's own threads.
# Without -rpath, whose value is not used, libtool would make no shared library.
library_flags = -rpath /usr/lib -avoid-version -no-undefined -Wl,$(jemalloc_object) \
	-Wl,--version-script=$(srcdir)/preload/exports.map -Wl,-z,now -Wl,-z,nodelete
library_inputs = $(jemalloc_object) preload/exports.map

noinst_LTLIBRARIES += libbilge.la
libbilge_la_SOURCES = $(preload_sources)
libbilge_la_CFLAGS = $(core_cflags)
libbilge_la_LIBADD = libcore.la
libbilge_la_LDFLAGS = $(library_flags)
EXTRA_libbilge_la_DEPENDENCIES = $(library_inputs)
EXTRA_DIST += preload/exports.map
