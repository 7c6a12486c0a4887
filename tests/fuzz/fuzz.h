/* What the fuzz targets share. */
#ifndef BILGE_TESTS_FUZZ_H
#define BILGE_TESTS_FUZZ_H

#include "report/model/model.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The saved record that BILGE_FUZZ_RECORD names: leaks for rules to be matched against. */
struct report *sample_report(void);

#endif
