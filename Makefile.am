# One non-recursive makefile. Each included file lists the sources of its folder.
ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/src -I$(top_srcdir)/include
AM_CFLAGS = -std=gnu11 $(WARNINGS)

bin_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE README.md docs

include_HEADERS = include/bilge.h include/bilge-criterion.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = bilge.pc

# Code that runs inside other people's processes.
core_cflags = $(AM_CFLAGS) -fvisibility=hidden -ftls-model=initial-exec -fno-plt -U_FORTIFY_SOURCE
core_sources =
preload_sources =

# The command line, less its main function, and the libraries that it needs.
cli_sources =
cli_built_sources =
cli_cflags = $(AM_CFLAGS) $(DW_CFLAGS) $(JANSSON_CFLAGS) $(ZLIB_CFLAGS) $(PROTOBUF_CFLAGS)
cli_libs = $(DW_LIBS) $(JANSSON_LIBS) $(ZLIB_LIBS) $(PROTOBUF_LIBS) $(IBERTY_LIBS)

# Criterion tests of each half.
core_unit_sources =
cli_unit_sources =

include src/local.mk
include src/backtrace/local.mk
include src/runtime/local.mk
include src/report/local.mk
include src/report/rules/local.mk
include preload/local.mk
include tools/local.mk
include tests/local.mk

noinst_LTLIBRARIES += libcore.la libcli.la
libcore_la_SOURCES = $(core_sources)
libcore_la_CFLAGS = $(core_cflags)
libcli_la_SOURCES = $(cli_sources)
nodist_libcli_la_SOURCES = $(cli_built_sources)
libcli_la_CFLAGS = $(cli_cflags)
libcli_la_LIBADD = $(cli_libs)
