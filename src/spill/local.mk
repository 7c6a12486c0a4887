core_sources += \
	src/spill/batch.c src/spill/batch.h \
	src/spill/drop.c src/spill/drop.h \
	src/spill/exchange.c src/spill/exchange.h \
	src/spill/footprint.c src/spill/footprint.h \
	src/spill/hazards.c src/spill/hazards.h \
	src/spill/ledger.c src/spill/ledger.h \
	src/spill/losses.c src/spill/losses.h \
	src/spill/pages.c src/spill/pages.h \
	src/spill/pass.c src/spill/pass.h \
	src/spill/restore.c src/spill/restore.h \
	src/spill/store.c src/spill/store.h
