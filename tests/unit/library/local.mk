library_unit_sources = \
	tests/unit/library/test_backtrace.c \
	tests/unit/library/test_depot.c \
	tests/unit/library/test_dominators.c \
	tests/unit/library/test_filter.c \
	tests/unit/library/test_heap_graphs.c \
	tests/unit/library/test_mapping_table.c \
	tests/unit/library/test_pace.c \
	tests/unit/library/test_safepoint.c \
	tests/unit/library/test_sweep.c
