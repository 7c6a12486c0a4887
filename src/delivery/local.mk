preload_sources += \
	src/delivery/announce.c src/delivery/announce.h \
	src/delivery/inspection.c src/delivery/inspection.h \
	src/delivery/inspection_server.c src/delivery/inspection_server.h \
	src/delivery/reporter.c src/delivery/reporter.h \
	src/delivery/reporter_alone.h \
	src/delivery/reporter_helper.c \
	src/delivery/reporter_plain.c
