common_sources += \
	src/options/lsan_options.c src/options/lsan_options.h \
	src/options/memcheck.h \
	src/options/option_table.c \
	src/options/options.c src/options/options.h \
	src/options/settings.c src/options/settings.h
