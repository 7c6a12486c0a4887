
# Compiled into both the library and the command line.
launch_sources = \
	src/base/glob.c src/base/glob.h \
	src/base/scope.c src/base/scope.h \
	src/base/text.c src/base/text.h \
	src/runtime/channel.c src/runtime/channel.h \
	src/runtime/environment.c src/runtime/environment.h \
	src/runtime/executable.c src/runtime/executable.h \
	src/runtime/lsan_options.c src/runtime/lsan_options.h \
	src/runtime/option_table.c \
	src/runtime/options.c src/runtime/options.h \
	src/runtime/settings.c src/runtime/settings.h
core_sources += $(launch_sources)
cli_sources += $(launch_sources)

core_sources += \
	src/runtime/announce.c src/runtime/announce.h \
	src/runtime/control_door.c src/runtime/control_door.h src/runtime/control_protocol.h \
	src/runtime/exec.c src/runtime/exec.h \
	src/runtime/identity.c src/runtime/identity.h \
	src/runtime/reporter.c src/runtime/reporter.h \
	src/runtime/reporter_alone.h src/runtime/reporter_helper.c src/runtime/reporter_plain.c
preload_sources += preload/exec.c
cli_unit_sources += tests/unit/test_options.c
