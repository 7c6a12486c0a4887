cli_sources += \
	src/report/support/append.c src/report/support/append.h \
	src/report/support/capture.c src/report/support/capture.h \
	src/report/support/failure.c src/report/support/failure.h \
	src/report/support/file.c src/report/support/file.h \
	src/report/support/lines.c src/report/support/lines.h \
	src/report/support/pool.c src/report/support/pool.h \
	src/report/support/printable.c src/report/support/printable.h \
	src/report/support/progress.c src/report/support/progress.h \
	src/report/model/live_heap.h \
	src/report/model/model.c src/report/model/model.h \
	src/report/model/saved.h \
	src/report/model/story.h \
	src/report/model/verdict.h \
	src/report/symbols/counting.c src/report/symbols/counting.h \
	src/report/symbols/debug_info.c src/report/symbols/debug_info.h \
	src/report/symbols/fields.c src/report/symbols/fields.h \
	src/report/symbols/functions.c src/report/symbols/functions.h \
	src/report/symbols/globals.c src/report/symbols/globals.h \
	src/report/symbols/places.c src/report/symbols/places.h \
	src/report/symbols/ranges.c src/report/symbols/ranges.h \
	src/report/symbols/result_flow.c src/report/symbols/result_flow.h \
	src/report/symbols/short_name.c src/report/symbols/short_name.h \
	src/report/symbols/signature.c src/report/symbols/signature.h \
	src/report/symbols/site.c src/report/symbols/site.h \
	src/report/symbols/sources.c src/report/symbols/sources.h \
	src/report/symbols/statements.c src/report/symbols/statements.h \
	src/report/symbols/symbols.c src/report/symbols/symbols.h \
	src/report/load/catalog.c src/report/load/catalog.h \
	src/report/load/live_heap.c \
	src/report/load/load.c src/report/load/load.h \
	src/report/load/order.c src/report/load/order.h \
	src/report/load/read.c src/report/load/read.h \
	src/report/suppressions/match.c \
	src/report/suppressions/parse.c \
	src/report/suppressions/ready.c \
	src/report/suppressions/rule_index.c src/report/suppressions/rule_index.h \
	src/report/suppressions/suppressions.h \
	src/report/suppressions/valgrind_frames.c src/report/suppressions/valgrind_frames.h \
	src/report/findings/call_list.c src/report/findings/call_list.h \
	src/report/findings/compare.c src/report/findings/compare.h \
	src/report/findings/digest.c src/report/findings/digest.h \
	src/report/findings/fold.c src/report/findings/fold.h \
	src/report/findings/story_words.c src/report/findings/story_words.h \
	src/report/findings/words.c src/report/findings/words.h \
	src/report/policy/baseline.h \
	src/report/policy/baseline_file.c \
	src/report/policy/baseline_match.c \
	src/report/policy/baseline_similar.c src/report/policy/baseline_similar.h \
	src/report/policy/chain.c src/report/policy/chain.h \
	src/report/policy/facts.c src/report/policy/facts.h \
	src/report/policy/policy.c src/report/policy/policy.h \
	src/report/policy/rules.c src/report/policy/rules.h \
	src/report/policy/state.h \
	src/report/policy/suppress.c \
	src/report/policy/verdict.c \
	src/report/live/phrases.c src/report/live/phrases.h \
	src/report/live/pools.c src/report/live/pools.h \
	src/report/live/trend.c src/report/live/trend.h \
	src/report/live/view.c src/report/live/view.h \
	src/report/formats/dot.c \
	src/report/formats/formats.h \
	src/report/formats/json.c \
	src/report/formats/junit.c \
	src/report/formats/live.h \
	src/report/formats/live_json.c \
	src/report/formats/live_text.c \
	src/report/formats/output.c src/report/formats/output.h \
	src/report/formats/pprof.c \
	src/report/formats/prometheus.c \
	src/report/formats/sarif.c \
	src/report/formats/saved.c \
	src/report/formats/text.c src/report/formats/text.h \
	src/report/formats/values.c src/report/formats/values.h \
	src/report/logs/github.c src/report/logs/github.h \
	src/report/logs/losses.c src/report/logs/losses.h \
	src/report/logs/lsan_log.c src/report/logs/lsan_log.h \
	src/report/logs/memcheck_errors.c src/report/logs/memcheck_errors.h \
	src/report/logs/memcheck_log.c src/report/logs/memcheck_log.h \
	src/report/logs/memcheck_xml.c src/report/logs/memcheck_xml.h

include src/report/page/local.mk

report_generated = src/report/formats/profile.pb-c.c src/report/formats/profile.pb-c.h
cli_built_sources += $(report_generated)
BUILT_SOURCES += $(report_generated)
CLEANFILES += $(report_generated)
EXTRA_DIST += src/report/formats/profile.proto

src/report/formats/%.pb-c.c src/report/formats/%.pb-c.h: src/report/formats/%.proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(top_srcdir) --c_out=. src/report/formats/$*.proto
