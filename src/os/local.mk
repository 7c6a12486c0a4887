core_sources += \
	src/os/assembly.h \
	src/os/clock.h \
	src/os/cpu.c src/os/cpu.h \
	src/os/faults.c src/os/faults.h \
	src/os/filter.c src/os/filter.h \
	src/os/futex.h \
	src/os/headroom.c src/os/headroom.h \
	src/os/memory.c src/os/memory.h \
	src/os/pagemap.c src/os/pagemap.h \
	src/os/procfs.c src/os/procfs.h \
	src/os/signals.h \
	src/os/stacks.S \
	src/os/symbols.c src/os/symbols.h \
	src/os/syscall.h \
	src/os/task.c src/os/task.h \
	src/os/wipe.h
