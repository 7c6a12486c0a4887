core_sources += \
	src/leak/census.c src/leak/census.h \
	src/leak/components.c src/leak/components.h \
	src/leak/dominators.c src/leak/dominators.h \
	src/leak/explanation.c src/leak/explanation.h \
	src/leak/graph.c src/leak/graph.h \
	src/leak/holders.c src/leak/holders.h \
	src/leak/live_graph.c src/leak/live_graph.h \
	src/leak/ownership.c \
	src/leak/paths.c src/leak/paths.h \
	src/leak/profile.c src/leak/profile.h \
	src/leak/questions.c src/leak/questions.h \
	src/leak/references.c src/leak/references.h \
	src/leak/shape.c src/leak/shape.h \
	src/leak/start_pointers.c src/leak/start_pointers.h \
	src/leak/streams.c src/leak/streams.h
