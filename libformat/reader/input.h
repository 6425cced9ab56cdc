/* Opens what the user named as something that can be read twice, and tells its format. */
#pragma once

#include "libformat/base/error.h"

#include <stdbool.h>

struct prec_input {
	int fd;
	uint64_t size; /* 0 for a directory. */
	uint64_t modified_ns;
	uint64_t tail_hash; /* Of the last bytes before `size`. */
	bool is_directory;
};

/* What is plainly not a recording is refused here; the survey refuses the rest. */
int prec_input_open(const char *path, struct prec_input *ret, struct prec_error *err);

bool prec_input_has_perf_data_at(const struct prec_input *input, uint64_t offset);

/* Move *@end back to where the first perf.data, or @or_container, begins from @from on. */
int prec_input_find_start(const struct prec_input *input, uint64_t from, bool or_container,
			  uint64_t *end, struct prec_error *err);

/* Fail if it has been cut or overwritten since it was opened. It may have grown. */
int prec_input_check(const struct prec_input *input, struct prec_error *err);
