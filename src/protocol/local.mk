common_sources += \
	src/protocol/channel.c src/protocol/channel.h \
	src/protocol/environment.c src/protocol/environment.h \
	src/protocol/executable.c src/protocol/executable.h \
	src/protocol/inspection.h src/protocol/trace.h \
	src/protocol/spill_folder.h
