common_sources += \
	src/record/calls.h \
	src/record/format.h \
	src/record/write.c src/record/write.h
