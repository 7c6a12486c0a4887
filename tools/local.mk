# The library and the command line find each other by these.
AM_CPPFLAGS += -DLIBDIR_FROM_BINDIR='"$(call relative_path,$(bindir),$(libdir))"' \
	-DBINDIR_FROM_LIBDIR='"$(call relative_path,$(libdir),$(bindir))"'

cli_sources += \
	tools/bilge/arguments.c \
	tools/bilge/command.h \
	tools/bilge/command_inspect.c \
	tools/bilge/command_report.c \
	tools/bilge/command_run.c \
	tools/bilge/command_serve.c \
	tools/bilge/commands.c \
	tools/bilge/help.c \
	tools/bilge/inspector.c tools/bilge/inspector.h \
	tools/bilge/launch.c tools/bilge/launch.h \
	tools/bilge/library.c tools/bilge/library.h \
	tools/bilge/listener.c tools/bilge/listener.h \
	tools/bilge/members.c tools/bilge/members.h \
	tools/bilge/message.c tools/bilge/message.h \
	tools/bilge/naming.c tools/bilge/naming.h \
	tools/bilge/procs.c tools/bilge/procs.h \
	tools/bilge/refresh.c tools/bilge/refresh.h \
	tools/bilge/relay.c tools/bilge/relay.h \
	tools/bilge/session.c tools/bilge/session.h \
	tools/bilge/tree.c tools/bilge/tree.h

noinst_PROGRAMS += bilge
bilge_SOURCES = tools/bilge/main.c
bilge_LDADD = libcli.la

cli_sources += tools/bilge/valgrind_options.c tools/bilge/valgrind_options.h
noinst_PROGRAMS += bilge-valgrind
bilge_valgrind_SOURCES = tools/bilge/valgrind_main.c
bilge_valgrind_LDADD = libcli.la

EXTRA_DIST += tools/bench tools/benchmarks tools/demo tools/in-root tools/setup
