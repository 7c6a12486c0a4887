core_sources += \
	src/mark/doubts.c src/mark/doubts.h \
	src/mark/marker.c src/mark/marker.h
