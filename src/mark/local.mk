core_sources += \
	src/mark/marker.c src/mark/marker.h
