preload_sources += \
	preload/api.c \
	preload/api_entry.S \
	preload/blocking.c \
	preload/descriptors.c \
	preload/exec.c \
	preload/frameless.S \
	preload/interpose.h \
	preload/jemalloc.c \
	preload/lifetime.c \
	preload/lsan.c \
	preload/malloc.c \
	preload/mappings.c \
	preload/opening.c \
	preload/operators.c \
	preload/parked.h \
	preload/queues.c \
	preload/raw_calls.h \
	preload/raw_resources.c \
	preload/signals.c \
	preload/surroundings.c \
	preload/syscall.c \
	preload/thread_entries.h \
	preload/threads.c \
	preload/transfers.c

# Binding at load keeps the loader's resolver out of signal handlers and of bilge's own threads.
# Without -rpath, whose value is not used, libtool would make no shared library.
library_flags = -rpath /usr/lib -avoid-version -no-undefined -Wl,$(jemalloc_object) \
	-Wl,--version-script=$(srcdir)/preload/versions.map -Wl,-z,now -Wl,-z,nodelete
library_inputs = $(jemalloc_object) preload/versions.map

noinst_LTLIBRARIES += libbilge.la
libbilge_la_SOURCES = $(preload_sources)
libbilge_la_CFLAGS = $(core_cflags)
libbilge_la_LIBADD = libcore.la
libbilge_la_LDFLAGS = $(library_flags)
EXTRA_libbilge_la_DEPENDENCIES = $(library_inputs)
EXTRA_DIST += preload/versions.map
