core_sources += \
	src/base/arena.c src/base/arena.h \
	src/base/lock.c src/base/lock.h \
	src/base/map.c src/base/map.h \
	src/base/range.c src/base/range.h \
	src/base/scan.c src/base/scan.h \
	src/base/vector.c src/base/vector.h \
	src/collect/background.c src/collect/background.h \
	src/collect/cycle.c src/collect/cycle.h \
	src/collect/inquiries.c src/collect/inquiries.h \
	src/collect/journal.c src/collect/journal.h \
	src/collect/pace.c src/collect/pace.h \
	src/collect/publish.c src/collect/publish.h \
	src/collect/settings.h \
	src/collect/survey.c src/collect/survey.h \
	src/collect/triggers.c src/collect/triggers.h \
	src/collect/turn.c src/collect/turn.h \
	src/collect/verdict.c src/collect/verdict.h \
	src/heap/annex.h \
	src/heap/block.c src/heap/block.h \
	src/heap/heap.c src/heap/heap.h \
	src/heap/huge_pages.c src/heap/huge_pages.h \
	src/heap/jemalloc.h \
	src/heap/jemalloc_host.c \
	src/heap/large.c src/heap/large.h \
	src/heap/pointers.h \
	src/heap/space.c src/heap/space.h \
	src/heap/tag.h \
	src/heap/usage.c src/heap/usage.h \
	src/leak/census.c src/leak/census.h \
	src/leak/components.c src/leak/components.h \
	src/leak/dominators.c src/leak/dominators.h \
	src/leak/explanation.c src/leak/explanation.h \
	src/leak/graph.c src/leak/graph.h \
	src/leak/holders.c src/leak/holders.h \
	src/leak/live_graph.c src/leak/live_graph.h \
	src/leak/ownership.c \
	src/leak/paths.c src/leak/paths.h \
	src/leak/questions.c src/leak/questions.h \
	src/leak/references.c src/leak/references.h \
	src/leak/shape.c src/leak/shape.h \
	src/leak/streams.c src/leak/streams.h \
	src/leak/study.c src/leak/study.h \
	src/mark/marker.c src/mark/marker.h \
	src/os/assembly.h \
	src/os/clock.h \
	src/os/cpu.c src/os/cpu.h \
	src/os/filter.c src/os/filter.h \
	src/os/futex.h \
	src/os/headroom.c src/os/headroom.h \
	src/os/memory.c src/os/memory.h \
	src/os/pagemap.c src/os/pagemap.h \
	src/os/procfs.c src/os/procfs.h \
	src/os/signals.h \
	src/os/stacks.S \
	src/os/symbols.c src/os/symbols.h \
	src/os/syscall.h \
	src/os/task.c src/os/task.h \
	src/reclaim/answers.h \
	src/reclaim/attachments.c src/reclaim/attachments.h \
	src/reclaim/exemptions.c src/reclaim/exemptions.h \
	src/reclaim/finalizers.c src/reclaim/finalizers.h \
	src/reclaim/generations.c src/reclaim/generations.h \
	src/reclaim/held.c src/reclaim/held.h \
	src/reclaim/probation.c src/reclaim/probation.h \
	src/reclaim/quarantine.c src/reclaim/quarantine.h \
	src/reclaim/sites.c src/reclaim/sites.h \
	src/reclaim/sweep.c src/reclaim/sweep.h \
	src/reclaim/weak.c src/reclaim/weak.h \
	src/reclaim/zombies.c src/reclaim/zombies.h \
	src/record/format.h \
	src/record/write.c src/record/write.h \
	src/roots/kernel.c \
	src/roots/mappings.c src/roots/mappings.h \
	src/roots/queues.c src/roots/queues.h \
	src/roots/roots.c src/roots/roots.h \
	src/roots/threads.c \
	src/world/glibc.c src/world/glibc.h \
	src/world/guests.c src/world/guests.h \
	src/world/safepoint.c src/world/safepoint.h \
	src/world/snapshot.c src/world/snapshot.h \
	src/world/stop_signal.c src/world/stop_signal.h \
	src/world/thread.c src/world/thread.h \
	src/world/world.c src/world/world.h

cli_sources += src/record/write.c

# jemalloc as one object, with the names and the hooks that jemalloc.symbols gives it. Without its
# constructor it starts at the first malloc, which some processes never make.
jemalloc_object = src/heap/jemalloc-private.o
$(jemalloc_object): $(JEMALLOC_ARCHIVE) $(srcdir)/src/heap/jemalloc.symbols
	$(AM_V_GEN)$(MKDIR_P) src/heap && $(CC) -r -nostdlib -Wl,-u,malloc -o $@.whole $(JEMALLOC_ARCHIVE) && \
	$(OBJCOPY) --redefine-syms=$(srcdir)/src/heap/jemalloc.symbols -R .init_array $@.whole $@ && \
	rm $@.whole
CLEANFILES += $(jemalloc_object)
EXTRA_DIST += src/heap/jemalloc.symbols

core_unit_sources += tests/unit/test_dominators.c
core_unit_sources += tests/unit/test_heap_graphs.c
core_unit_sources += tests/unit/test_filter.c
