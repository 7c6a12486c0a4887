EXTRA_DIST += tests/cli tests/fuzz/inputs tests/fuzz/run tests/programs tests/run

if TESTS_ENABLED
check_PROGRAMS += tests/unit/core tests/unit/cli
tests_unit_core_SOURCES = $(core_unit_sources)
tests_unit_core_CFLAGS = -std=gnu11 $(CRITERION_CFLAGS)
tests_unit_core_LDADD = libcore.la $(CRITERION_LIBS)
tests_unit_core_LDFLAGS = -Wl,$(jemalloc_object)
EXTRA_tests_unit_core_DEPENDENCIES = $(jemalloc_object)
tests_unit_cli_SOURCES = $(cli_unit_sources)
tests_unit_cli_CFLAGS = -std=gnu11 $(SANITIZERS) $(CRITERION_CFLAGS)
tests_unit_cli_LDADD = libcli.la $(CRITERION_LIBS)

check-local: $(check_PROGRAMS) $(check_LTLIBRARIES)
	@$(srcdir)/tests/run $(builddir)

# All that tests/run needs, and the tests that need no other package.
.PHONY: check-programs check-unit
check-programs: all
	@$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS) $(check_LTLIBRARIES)
check-unit: check-programs
	tests/unit/core && tests/unit/cli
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
