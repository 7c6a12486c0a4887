core_sources += \
	src/base/lock.c src/base/lock.h \
	src/os/clock.h src/os/futex.h \
	src/os/memory.c src/os/memory.h \
	src/os/syscall.h \
	src/record/format.h \
	src/record/write.c src/record/write.h

cli_sources += src/record/write.c
