/* Opens what the user named as something that can be read twice, and tells its format. */
#pragma once

#include "libformat/base/error.h"

#include <stdbool.h>

struct prec_input {
	int fd;
	uint64_t size, modified_ns;
	bool is_perf_data;
};

/* What is plainly not a recording is refused here; the survey refuses the rest. */
int prec_input_open(const char *path, struct prec_input *ret, struct prec_error *err);
