core_sources += \
	src/base/after_fork.h \
	src/base/arena.c src/base/arena.h \
	src/base/assert.c src/base/assert.h \
	src/base/lock.c src/base/lock.h \
	src/base/map.c src/base/map.h \
	src/base/pointers_into.h \
	src/base/range.c src/base/range.h \
	src/base/scan.c src/base/scan.h \
	src/base/vector.c src/base/vector.h
