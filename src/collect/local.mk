core_sources += \
	src/collect/background.c src/collect/background.h \
	src/collect/blind_spots.c src/collect/blind_spots.h \
	src/collect/callers.c src/collect/callers.h \
	src/collect/check.c src/collect/check.h \
	src/collect/collection.c src/collect/collection.h \
	src/collect/collector_lock.c src/collect/collector_lock.h \
	src/collect/examination.c src/collect/examination.h \
	src/collect/history.c src/collect/history.h \
	src/collect/journal.c src/collect/journal.h \
	src/collect/pace.c src/collect/pace.h \
	src/collect/publish.c src/collect/publish.h \
	src/collect/queries.c src/collect/queries.h \
	src/collect/recipient.h \
	src/collect/samples.c src/collect/samples.h \
	src/collect/settings.h \
	src/collect/spilling.c src/collect/spilling.h \
	src/collect/triggers.c src/collect/triggers.h
