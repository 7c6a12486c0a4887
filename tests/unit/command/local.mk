command_unit_sources = \
	tests/unit/command/test_baseline.c \
	tests/unit/command/test_options.c \
	tests/unit/command/test_policy.c \
	tests/unit/command/test_report.c \
	tests/unit/command/test_suppressions.c \
	tests/unit/command/test_symbols.c \
	tests/unit/command/test_trend.c
