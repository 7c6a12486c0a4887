core_sources += \
	src/backtrace/backtrace.c src/backtrace/backtrace.h \
	src/backtrace/depot.c src/backtrace/depot.h \
	src/backtrace/fde.c src/backtrace/fde.h \
	src/backtrace/memo.c src/backtrace/memo.h \
	src/backtrace/modules.c src/backtrace/modules.h \
	src/backtrace/readable.c src/backtrace/readable.h \
	src/backtrace/rule.c src/backtrace/rule.h \
	src/backtrace/sites.c src/backtrace/sites.h \
	src/backtrace/tuples.c src/backtrace/tuples.h \
	src/backtrace/walk.c src/backtrace/walk.h \
	src/backtrace/writer.c src/backtrace/writer.h

# The library again, for tests: it holds every stack against libunwind's, and aborts on a difference.
# libgcc_s comes first so that exceptions keep their own unwinder.
if TESTS_ENABLED
check_LTLIBRARIES += libbilge-checking.la
libbilge_checking_la_SOURCES = $(preload_sources) src/backtrace/check.c
libbilge_checking_la_CFLAGS = $(core_cflags) $(UNWIND_CFLAGS) -DBILGE_CHECK_STACKS
libbilge_checking_la_LIBADD = libcore.la
libbilge_checking_la_LDFLAGS = $(library_flags) \
	-Wl,--no-as-needed,-lgcc_s -Wl,-lunwind
EXTRA_libbilge_checking_la_DEPENDENCIES = $(library_inputs)
endif
