EXTRA_DIST += tests/system tests/fuzz/inputs tests/fuzz/run tests/programs tests/run

include tests/unit/command/local.mk
include tests/unit/library/local.mk

if TESTS_ENABLED
# The checking build: the library with its assertions on, beside a command that preloads it. A second
# copy also holds every stack against libunwind's; libgcc_s comes first there, so that exceptions
# keep their own unwinder.
check_LTLIBRARIES += libcore-checking.la libpreload-checking.la checking/libbilge.la libbilge-libunwind.la
libcore_checking_la_SOURCES = $(libcore_la_SOURCES)
libcore_checking_la_CFLAGS = $(core_cflags) -DBILGE_CHECKING=true
libpreload_checking_la_SOURCES = $(preload_sources)
libpreload_checking_la_CFLAGS = $(libcore_checking_la_CFLAGS)
checking_libbilge_la_SOURCES =
checking_libbilge_la_LIBADD = libpreload-checking.la libcore-checking.la
checking_libbilge_la_LDFLAGS = $(library_flags)
EXTRA_checking_libbilge_la_DEPENDENCIES = $(library_inputs)
libbilge_libunwind_la_SOURCES = src/backtrace/check.c
libbilge_libunwind_la_CFLAGS = $(libcore_checking_la_CFLAGS) $(UNWIND_CFLAGS)
libbilge_libunwind_la_LIBADD = $(checking_libbilge_la_LIBADD)
libbilge_libunwind_la_LDFLAGS = $(library_flags) -Wl,--no-as-needed,-lgcc_s -Wl,-lunwind
EXTRA_libbilge_libunwind_la_DEPENDENCIES = $(library_inputs)
check_PROGRAMS += checking/bilge
checking_bilge_SOURCES = $(bilge_SOURCES)
checking_bilge_LDADD = $(bilge_LDADD)

check_PROGRAMS += tests/unit/library/run tests/unit/command/run
tests_unit_library_run_SOURCES = $(library_unit_sources)
tests_unit_library_run_CFLAGS = -std=gnu11 -DBILGE_CHECKING=true $(CRITERION_CFLAGS)
tests_unit_library_run_LDADD = libcore-checking.la $(CRITERION_LIBS)
tests_unit_library_run_LDFLAGS = -Wl,$(jemalloc_object)
EXTRA_tests_unit_library_run_DEPENDENCIES = $(jemalloc_object)
tests_unit_command_run_SOURCES = $(command_unit_sources)
tests_unit_command_run_CFLAGS = -std=gnu11 $(SANITIZERS) $(CRITERION_CFLAGS)
tests_unit_command_run_LDADD = libcli.la $(CRITERION_LIBS)

check-local: $(check_PROGRAMS) $(check_LTLIBRARIES)
	@$(srcdir)/tests/run $(builddir)

# All that tests/run needs, and the tests that need no other package.
.PHONY: check-programs check-unit
check-programs: all
	@$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS) $(check_LTLIBRARIES)
check-unit: check-programs
	tests/unit/library/run && tests/unit/command/run
endif

if SANITIZED
noinst_PROGRAMS += tests/fuzz/baseline tests/fuzz/options tests/fuzz/record tests/fuzz/suppressions
fuzz_support = tests/fuzz/support.c tests/fuzz/fuzz.h
tests_fuzz_baseline_SOURCES = tests/fuzz/baseline.c $(fuzz_support)
tests_fuzz_baseline_LDADD = libcli.la
tests_fuzz_baseline_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_options_SOURCES = tests/fuzz/options.c $(fuzz_support)
tests_fuzz_options_LDADD = libcli.la
tests_fuzz_options_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_record_SOURCES = tests/fuzz/record.c $(fuzz_support)
tests_fuzz_record_LDADD = libcli.la
tests_fuzz_record_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_suppressions_SOURCES = tests/fuzz/suppressions.c $(fuzz_support)
tests_fuzz_suppressions_LDADD = libcli.la
tests_fuzz_suppressions_LDFLAGS = -fsanitize=fuzzer
endif

clean-local:
	rm -rf test-results corpus
