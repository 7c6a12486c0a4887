# One non-recursive makefile. Each included file lists the sources of its folder.
ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/src -I$(top_srcdir)/include
common_cflags = -std=gnu11 $(WARNINGS)
AM_CFLAGS = $(common_cflags) $(SANITIZERS)

check_PROGRAMS =
noinst_PROGRAMS =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE README.md CONTRIBUTING.md bilge.pc.in \
	$(addprefix debian/,changelog control copyright rules source/format)
AM_MAKEFLAGS = --no-print-directory
AM_DISTCHECK_CONFIGURE_FLAGS = --enable-werror
.DELETE_ON_ERROR:

dist_doc_DATA = $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/docs/*.*))

include_HEADERS = include/bilge.h include/bilge-criterion.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = bilge.pc
CLEANFILES += bilge.pc

# Installed files find each other by relative paths, so a prefix may be moved.
relative_path = $(shell realpath -ms --relative-to='$(1)' '$(2)')

bilge.pc: bilge.pc.in Makefile
	$(AM_V_GEN)sed -e 's|@VERSION[@]|$(VERSION)|' \
		-e 's|@LIBDIR@|$(call relative_path,$(pkgconfigdir),$(libdir))|' \
		-e 's|@INCLUDEDIR@|$(call relative_path,$(pkgconfigdir),$(includedir))|' $< >$@

# Not through libtool, which cannot take a prefix with a space, and would add a .la file.
install-exec-local: bilge bilge-valgrind libbilge.la
	$(MKDIR_P) "$(DESTDIR)$(bindir)" "$(DESTDIR)$(libdir)"
	$(INSTALL_PROGRAM) bilge bilge-valgrind "$(DESTDIR)$(bindir)"
	$(INSTALL_PROGRAM) .libs/libbilge.so "$(DESTDIR)$(libdir)"

uninstall-local:
	rm -f "$(DESTDIR)$(bindir)/bilge" "$(DESTDIR)$(bindir)/bilge-valgrind" \
		"$(DESTDIR)$(libdir)/libbilge.so"

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

# Code that runs inside other people's processes.
core_cflags = $(common_cflags) -fvisibility=hidden -ftls-model=initial-exec -fno-plt
core_sources =
preload_sources =

# The command line, less its main function, and the libraries that it needs.
cli_sources =
cli_built_sources =
cli_cflags = $(AM_CFLAGS) $(DW_CFLAGS) $(JANSSON_CFLAGS) $(ZLIB_CFLAGS) $(PROTOBUF_CFLAGS) \
	$(PTRACE_CFLAGS)
cli_libs = $(DW_LIBS) $(JANSSON_LIBS) $(ZLIB_LIBS) $(PROTOBUF_LIBS) $(IBERTY_LIBS) $(PTRACE_LIBS)

# Compiled into both.
common_sources =

include src/backtrace/local.mk
include src/base/local.mk
include src/collect/local.mk
include src/delivery/local.mk
include src/heap/local.mk
include src/leak/local.mk
include src/malloc/local.mk
include src/mark/local.mk
include src/options/local.mk
include src/os/local.mk
include src/process/local.mk
include src/protocol/local.mk
include src/reclaim/local.mk
include src/record/local.mk
include src/resources/local.mk
include src/roots/local.mk
include src/spill/local.mk
include src/text/local.mk
include src/world/local.mk
include src/report/local.mk
include src/trace/local.mk
include preload/local.mk
include tools/local.mk
include man/local.mk
include tests/local.mk

noinst_LTLIBRARIES += libcore.la libcli.la
libcore_la_SOURCES = $(core_sources) $(common_sources)
libcore_la_CFLAGS = $(core_cflags)
libcli_la_SOURCES = $(cli_sources) $(common_sources)
nodist_libcli_la_SOURCES = $(cli_built_sources)
libcli_la_CFLAGS = $(cli_cflags)
libcli_la_LIBADD = $(cli_libs)

# These follow the builder's flags. Link-time optimisation would merge the library's wrappers with
# the functions of libc that they wrap, and fortified calls would pass the wrappers by.
$(libcore_la_OBJECTS) $(libbilge_la_OBJECTS) $(libbilge_checking_la_OBJECTS): \
	override CFLAGS += -fno-lto -U_FORTIFY_SOURCE
