cli_sources += \
	src/record/read.h src/record/saved.h \
	src/report/arena.c src/report/arena.h \
	src/report/failure.c src/report/failure.h \
	src/report/file.h src/report/load.h src/report/model.h src/report/output.h \
	src/report/printable.c src/report/printable.h \
	src/report/progress.h
