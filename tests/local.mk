EXTRA_DIST += tests/system tests/fuzz/inputs tests/fuzz/run tests/programs tests/run

include tests/unit/command/local.mk
include tests/unit/library/local.mk

if TESTS_ENABLED
check_PROGRAMS += tests/unit/library/run tests/unit/command/run
tests_unit_library_run_SOURCES = $(library_unit_sources)
tests_unit_library_run_CFLAGS = -std=gnu11 $(CRITERION_CFLAGS)
tests_unit_library_run_LDADD = libcore.la $(CRITERION_LIBS)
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
