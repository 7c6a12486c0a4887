# The manual pages and the completion, from the tables of commands and options and from the header.
noinst_PROGRAMS += man/fill
man_fill_SOURCES = man/fill.c
man_fill_LDADD = libcli.la

man_MANS = man/bilge.1 man/bilge-valgrind.1 man/bilge.3
completiondir = $(datadir)/bash-completion/completions
completion_DATA = man/bilge
CLEANFILES += $(man_MANS) $(completion_DATA)
EXTRA_DIST += man/bilge.1.in man/bilge-valgrind.1.in man/bilge.3.in man/calls.awk man/completion.bash

with_version = sed 's/@VERSION[@]/$(VERSION)/' $<

man/%.1: man/%.1.in man/fill$(EXEEXT)
	$(AM_V_GEN)$(with_version) | man/fill >$@

man/%.3: man/%.3.in man/calls.awk include/bilge.h
	$(AM_V_GEN)$(MKDIR_P) man && $(with_version) | \
	$(AWK) -f $(srcdir)/man/calls.awk $(srcdir)/include/bilge.h - >$@

man/bilge: man/completion.bash man/fill$(EXEEXT)
	$(AM_V_GEN)man/fill <$< >$@
