core_sources += \
	src/heap/block.c src/heap/block.h \
	src/heap/chunks.c src/heap/chunks.h \
	src/heap/heap.c src/heap/heap.h \
	src/heap/huge_pages.c src/heap/huge_pages.h \
	src/heap/invariants.c src/heap/invariants.h \
	src/heap/jemalloc.h \
	src/heap/jemalloc_host.c \
	src/heap/lanes.c src/heap/lanes.h \
	src/heap/large.c src/heap/large.h \
	src/heap/locked_pages.c src/heap/locked_pages.h \
	src/heap/ordinals.c src/heap/ordinals.h \
	src/heap/pointers.h \
	src/heap/side_table.h \
	src/heap/space.c src/heap/space.h \
	src/heap/tag.h \
	src/heap/usage.c src/heap/usage.h

# jemalloc as one object, with the names and the hooks that jemalloc.symbols gives it. Without its
# constructor it starts at the first malloc, which some processes never make.
jemalloc_object = src/heap/jemalloc-private.o
$(jemalloc_object): $(JEMALLOC_ARCHIVE) $(srcdir)/src/heap/jemalloc.symbols
	$(AM_V_GEN)$(MKDIR_P) src/heap && $(CC) -r -nostdlib -Wl,-u,malloc,--wrap=je_arena_choose_hard \
		-o $@.whole $(JEMALLOC_ARCHIVE) && \
	$(OBJCOPY) --redefine-syms=$(srcdir)/src/heap/jemalloc.symbols -R .init_array $@.whole $@ && \
	rm $@.whole
CLEANFILES += $(jemalloc_object)
EXTRA_DIST += src/heap/jemalloc.symbols
