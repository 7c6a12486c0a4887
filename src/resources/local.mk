core_sources += \
	src/resources/descriptors.c src/resources/descriptors.h \
	src/resources/inventory.c src/resources/inventory.h \
	src/resources/lost_mappings.c src/resources/lost_mappings.h \
	src/resources/mapping_table.c src/resources/mapping_table.h \
	src/resources/origin.c src/resources/origin.h \
	src/resources/started_threads.c src/resources/started_threads.h
