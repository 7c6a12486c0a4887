EXTRA_DIST += tests/cli tests/programs tests/run

if TESTS_ENABLED
check_PROGRAMS += tests/unit/core tests/unit/cli
tests_unit_core_SOURCES = $(core_unit_sources)
tests_unit_core_CFLAGS = -std=gnu11 $(CRITERION_CFLAGS)
tests_unit_core_LDADD = libcore.la $(CRITERION_LIBS)
tests_unit_core_LDFLAGS = -Wl,$(jemalloc_object)
EXTRA_tests_unit_core_DEPENDENCIES = $(jemalloc_object)
tests_unit_cli_SOURCES = $(cli_unit_sources)
tests_unit_cli_CFLAGS = -std=gnu11 $(CRITERION_CFLAGS)
tests_unit_cli_LDADD = libcli.la $(CRITERION_LIBS)

check-local: $(check_PROGRAMS) $(check_LTLIBRARIES)
	$(srcdir)/tests/run $(builddir)
endif
