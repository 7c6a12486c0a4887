
# Compiled into both the library and the command line.
option_sources = \
	src/base/glob.c src/base/glob.h \
	src/base/scope.c src/base/scope.h \
	src/base/text.c src/base/text.h \
	src/runtime/option_table.c \
	src/runtime/options.c src/runtime/options.h \
	src/runtime/settings.c src/runtime/settings.h
core_sources += $(option_sources)
cli_sources += $(option_sources)
