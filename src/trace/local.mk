cli_sources += \
	src/trace/balance.c src/trace/balance.h \
	src/trace/blocks.c src/trace/blocks.h \
	src/trace/counter.c src/trace/counter.h \
	src/trace/frames.c src/trace/frames.h \
	src/trace/local.c src/trace/local.h \
	src/trace/loops.c src/trace/loops.h \
	src/trace/machine.h src/trace/machine_x86_64.c \
	src/trace/naming.c src/trace/naming.h \
	src/trace/pursuit.c src/trace/pursuit.h \
	src/trace/quarry.c src/trace/quarry.h \
	src/trace/search.c src/trace/search.h \
	src/trace/subject.c src/trace/subject.h \
	src/trace/tracee.c src/trace/tracee.h \
	src/trace/tracer.c src/trace/tracer.h \
	src/trace/variables.c src/trace/variables.h
