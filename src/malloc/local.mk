preload_sources += \
	src/malloc/allocator.c src/malloc/allocator.h \
	src/malloc/delay.c src/malloc/delay.h \
	src/malloc/heap_figures.c src/malloc/heap_figures.h \
	src/malloc/labels.c src/malloc/labels.h \
	src/malloc/mapping_labels.c src/malloc/mapping_labels.h \
	src/malloc/native.c src/malloc/native.h \
	src/malloc/operators.c src/malloc/operators.h
