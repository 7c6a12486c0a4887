lib_LTLIBRARIES = libwidget.la
libwidget_la_SOURCES = widget.c
check_PROGRAMS = paints skips
paints_LDADD = libwidget.la
TESTS = $(check_PROGRAMS)
