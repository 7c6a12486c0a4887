cli_sources += \
	src/report/rules/baseline.h \
	src/report/rules/baseline_file.c \
	src/report/rules/baseline_match.c \
	src/report/rules/lines.c src/report/rules/lines.h \
	src/report/rules/rule_index.c src/report/rules/rule_index.h \
	src/report/rules/rules.c src/report/rules/rules.h \
	src/report/rules/site.c src/report/rules/site.h \
	src/report/rules/state.h \
	src/report/rules/suppress.c \
	src/report/rules/suppressions.h \
	src/report/rules/suppressions_match.c \
	src/report/rules/suppressions_parse.c \
	src/report/rules/suppressions_ready.c \
	src/report/rules/valgrind_frames.c src/report/rules/valgrind_frames.h \
	src/report/rules/verdict.c
