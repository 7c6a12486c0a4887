core_sources += \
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
	src/collect/verdict.c src/collect/verdict.h
