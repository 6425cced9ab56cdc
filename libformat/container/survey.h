/* The first pass over a container: checks every block, and fills in a struct prec_recording. */
#pragma once

#include "libformat/recording/recording.h"

/*
 * Survey the recording that starts at @start in the @size bytes of @fd. *next is where another
 * starts, or @size. With no sound header to be found, the error is PREC_ERROR_NOT_RECORDING.
 */
int prec_container_survey(struct prec_recording *recording, int fd, uint64_t start, uint64_t size,
			  uint64_t *next, struct prec_error *err);
