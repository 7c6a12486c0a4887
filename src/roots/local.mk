core_sources += \
	src/roots/kernel.c \
	src/roots/mappings.c src/roots/mappings.h \
	src/roots/queues.c src/roots/queues.h \
	src/roots/roots.c src/roots/roots.h \
	src/roots/threads.c \
	src/roots/unreadable.c
