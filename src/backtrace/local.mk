core_sources += \
	src/backtrace/backtrace.c src/backtrace/backtrace.h \
	src/backtrace/depot.c src/backtrace/depot.h \
	src/backtrace/fde.c src/backtrace/fde.h \
	src/backtrace/file_tables.c src/backtrace/file_tables.h \
	src/backtrace/memo.c src/backtrace/memo.h \
	src/backtrace/modules.c src/backtrace/modules.h \
	src/backtrace/readable.c src/backtrace/readable.h \
	src/backtrace/replaced_allocator.c src/backtrace/replaced_allocator.h \
	src/backtrace/returns.c src/backtrace/returns.h \
	src/backtrace/rule.c src/backtrace/rule.h \
	src/backtrace/starter.c src/backtrace/starter.h \
	src/backtrace/tuples.c src/backtrace/tuples.h \
	src/backtrace/walk.c src/backtrace/walk.h \
	src/backtrace/writer.c src/backtrace/writer.h
