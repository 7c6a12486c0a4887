preload_sources += \
	src/process/clones.c src/process/clones.h \
	src/process/confinement.c src/process/confinement.h \
	src/process/ending.c src/process/ending.h \
	src/process/exec.c src/process/exec.h \
	src/process/heap_advice.c src/process/heap_advice.h \
	src/process/identity.c src/process/identity.h \
	src/process/memory_locks.c src/process/memory_locks.h \
	src/process/process.c src/process/process.h \
	src/process/runtimes.c src/process/runtimes.h \
	src/process/shell.c src/process/shell.h \
	src/process/signals.c src/process/signals.h
