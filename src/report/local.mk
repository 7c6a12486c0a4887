cli_sources += \
	src/record/read.c src/record/read.h \
	src/record/saved.h \
	src/report/append.c src/report/append.h \
	src/report/arena.c src/report/arena.h \
	src/report/capture.c src/report/capture.h \
	src/report/catalog.c src/report/catalog.h \
	src/report/compare.c src/report/compare.h \
	src/report/digest.c src/report/digest.h \
	src/report/failure.c src/report/failure.h \
	src/report/file.c src/report/file.h \
	src/report/fold.c src/report/fold.h \
	src/report/github.c src/report/github.h \
	src/report/load.c src/report/load.h \
	src/report/losses.c src/report/losses.h \
	src/report/lsan_log.c src/report/lsan_log.h \
	src/report/memcheck_log.c src/report/memcheck_log.h \
	src/report/model.c src/report/model.h \
	src/report/order.c src/report/order.h \
	src/report/output.c src/report/output.h \
	src/report/printable.c src/report/printable.h \
	src/report/progress.c src/report/progress.h \
	src/report/trace.c src/report/trace.h \
	src/report/words.c src/report/words.h \
	src/report/live/heap.c src/report/live/heap.h \
	src/report/live/phrases.c src/report/live/phrases.h \
	src/report/live/trend.c src/report/live/trend.h \
	src/report/live/view.c src/report/live/view.h \
	src/report/symbols/debug_info.c src/report/symbols/debug_info.h \
	src/report/symbols/fields.c src/report/symbols/fields.h \
	src/report/symbols/globals.c src/report/symbols/globals.h \
	src/report/symbols/places.c src/report/symbols/places.h \
	src/report/symbols/ranges.c src/report/symbols/ranges.h \
	src/report/symbols/result_flow.c src/report/symbols/result_flow.h \
	src/report/symbols/signature.c src/report/symbols/signature.h \
	src/report/symbols/sources.c src/report/symbols/sources.h \
	src/report/symbols/symbols.c src/report/symbols/symbols.h \
	src/report/formats/dot.c \
	src/report/formats/formats.h \
	src/report/formats/html.c \
	src/report/formats/json.c \
	src/report/formats/junit.c \
	src/report/formats/live.h src/report/formats/live_json.c src/report/formats/live_text.c \
	src/report/formats/pprof.c \
	src/report/formats/prometheus.c \
	src/report/formats/sarif.c \
	src/report/formats/saved.c \
	src/report/formats/text.c src/report/formats/text.h \
	src/report/formats/values.c src/report/formats/values.h

page_sources = src/report/formats/page.html src/report/formats/page.css src/report/formats/page.js \
	src/report/formats/page_live.js
report_generated = src/report/formats/profile.pb-c.c src/report/formats/profile.pb-c.h \
	src/report/formats/page.html.inc src/report/formats/page.css.inc src/report/formats/page.js.inc \
	src/report/formats/page_live.js.inc
cli_built_sources += $(report_generated)
BUILT_SOURCES += $(report_generated)
CLEANFILES += $(report_generated)
EXTRA_DIST += $(page_sources) src/report/formats/profile.proto

src/report/formats/%.pb-c.c src/report/formats/%.pb-c.h: src/report/formats/%.proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(top_srcdir) --c_out=. src/report/formats/$*.proto

# A file's bytes, as the initialiser of an array.
src/report/formats/%.inc: src/report/formats/%
	$(AM_V_GEN)$(MKDIR_P) $(@D) && od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@
