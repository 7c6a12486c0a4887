common_sources += \
	src/text/glob.c src/text/glob.h \
	src/text/scope.c src/text/scope.h \
	src/text/text.c src/text/text.h
