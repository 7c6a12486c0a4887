AC_PREREQ([2.69])
AC_INIT([bilge], [0.2.0])
AC_CONFIG_SRCDIR([src/record/format.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([foreign subdir-objects dist-xz no-dist-gzip tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
LT_INIT([disable-static])
AC_CHECK_TOOL([OBJCOPY], [objcopy])
PKG_PROG_PKG_CONFIG

AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <features.h>
#if !defined __linux__ || !defined __x86_64__ || defined __ILP32__ || !__GLIBC_PREREQ(2, 35)
#error unsupported
#endif]])], [], [AC_MSG_ERROR([bilge needs x86-64 Linux with glibc 2.35 or newer; this is $host])])

# BILGE_REQUIRE(PREFIX, pkg-config module, Debian package)
AC_DEFUN([BILGE_REQUIRE],
  [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 is missing: install the package $3])])])

BILGE_REQUIRE([JEMALLOC], [jemalloc >= 5.3], [libjemalloc-dev])
BILGE_REQUIRE([DW], [libdw libelf], [libdw-dev])
BILGE_REQUIRE([PTRACE], [libunwind-ptrace], [libunwind-dev])
BILGE_REQUIRE([JANSSON], [jansson], [libjansson-dev])
BILGE_REQUIRE([ZLIB], [zlib], [zlib1g-dev])
BILGE_REQUIRE([PROTOBUF], [libprotobuf-c], [libprotobuf-c-dev])

AC_CHECK_LIB([iberty], [cplus_demangle], [AC_SUBST([IBERTY_LIBS], [-liberty])],
  [AC_MSG_ERROR([libiberty is missing: install the package libiberty-dev])])

AC_CHECK_PROGS([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"],
  [AC_MSG_ERROR([protoc-c is missing: install the package protobuf-c-compiler])])

PKG_CHECK_VAR([JEMALLOC_LIBDIR], [jemalloc], [libdir])
AC_SUBST([JEMALLOC_ARCHIVE], [$JEMALLOC_LIBDIR/libjemalloc_pic.a])
AS_IF([test ! -f "$JEMALLOC_ARCHIVE"],
  [AC_MSG_ERROR([libjemalloc_pic.a is missing: install the package libjemalloc-dev])])

AC_ARG_ENABLE([tests], [AS_HELP_STRING([--disable-tests], [build without Criterion])])
AS_IF([test "$enable_tests" != no], [
  BILGE_REQUIRE([CRITERION], [criterion], [libcriterion-dev])
  BILGE_REQUIRE([UNWIND], [libunwind], [libunwind-dev])])
AM_CONDITIONAL([TESTS_ENABLED], [test "$enable_tests" != no])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNINGS="-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wstrict-prototypes -Wmissing-prototypes"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers],
  [for tests: build the command line with clang's sanitizers, and build the fuzzers])])
AS_IF([test "$enable_sanitizers" = yes],
  [AC_SUBST([SANITIZERS], ['-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all'])])
AM_CONDITIONAL([SANITIZED], [test "$enable_sanitizers" = yes])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
