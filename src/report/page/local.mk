cli_sources += \
	src/report/page/call_paths.c src/report/page/call_paths.h \
	src/report/page/entries.c \
	src/report/page/headline.c \
	src/report/page/memory.c \
	src/report/page/page.c \
	src/report/page/parts.h

# Each module comes after those that it imports. The page holds them as one, without their imports,
# so no two may give one name to different things.
page_modules = $(addprefix src/report/page/,dom.js format.js data.js view.js search.js stack.js \
	entry.js list.js flame.js chart.js memory.js tables.js figures.js main.js)
page_generated = src/report/page/style.inc src/report/page/script.inc
cli_built_sources += $(page_generated)
BUILT_SOURCES += $(page_generated)
CLEANFILES += $(page_generated)
EXTRA_DIST += $(page_modules) \
	$(addprefix src/report/page/,page.css types.d.ts tsconfig.json eslintrc.json)

# Bytes, as the initialiser of an array.
as_initialiser = od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'

src/report/page/style.inc: src/report/page/page.css
	$(AM_V_GEN)$(MKDIR_P) $(@D) && <$< $(as_initialiser) >$@

src/report/page/script.inc: $(page_modules)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed '/^import .*;$$/d; /^import /,/;$$/d' $^ | $(as_initialiser) >$@
