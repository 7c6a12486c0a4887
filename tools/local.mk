# The library and the command line find each other by these.
AM_CPPFLAGS += -DLIBDIR_FROM_BINDIR='"$(call relative_path,$(bindir),$(libdir))"' \
	-DBINDIR_FROM_LIBDIR='"$(call relative_path,$(libdir),$(bindir))"'

cli_sources += \
	tools/bilge/session/inspector.c tools/bilge/session/inspector.h \
	tools/bilge/session/message.c tools/bilge/session/message.h \
	tools/bilge/session/metrics_file.c tools/bilge/session/metrics_file.h \
	tools/bilge/session/naming.c tools/bilge/session/naming.h \
	tools/bilge/session/procs.c tools/bilge/session/procs.h \
	tools/bilge/session/session.c tools/bilge/session/session.h \
	tools/bilge/launch/launch.c tools/bilge/launch/launch.h \
	tools/bilge/launch/library.c tools/bilge/launch/library.h \
	tools/bilge/launch/listener.c tools/bilge/launch/listener.h \
	tools/bilge/launch/members.c tools/bilge/launch/members.h \
	tools/bilge/launch/refresh.c tools/bilge/launch/refresh.h \
	tools/bilge/launch/relay.c tools/bilge/launch/relay.h \
	tools/bilge/launch/tree.c tools/bilge/launch/tree.h \
	tools/bilge/trace/input.c tools/bilge/trace/input.h \
	tools/bilge/trace/reruns.c tools/bilge/trace/reruns.h \
	tools/bilge/commands/arguments.c \
	tools/bilge/commands/command.h \
	tools/bilge/commands/commands.c \
	tools/bilge/commands/help.c \
	tools/bilge/commands/inspect.c \
	tools/bilge/commands/report.c \
	tools/bilge/commands/run.c \
	tools/bilge/commands/serve.c \
	tools/bilge/commands/trace.c \
	tools/bilge/valgrind/destination.c tools/bilge/valgrind/destination.h \
	tools/bilge/valgrind/options.c tools/bilge/valgrind/options.h \
	tools/bilge/valgrind/other_options.c tools/bilge/valgrind/other_options.h

noinst_PROGRAMS += bilge
bilge_SOURCES = tools/bilge/commands/main.c
bilge_LDADD = libcli.la

noinst_PROGRAMS += bilge-valgrind
bilge_valgrind_SOURCES = tools/bilge/valgrind/main.c
bilge_valgrind_LDADD = libcli.la

EXTRA_DIST += tools/bench tools/benchmarks tools/demo tools/in-root tools/setup
