/* What the fuzz targets share. A target aborts when a promise is broken. */
#pragma once

#include "libformat/base/buf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_fail(const char *promise, const char *file, int line);

#define REQUIRE(promise) ((promise) ? (void)0 : fuzz_fail(#promise, __FILE__, __LINE__))

/* A copy with nothing after it, so that the sanitizer sees a read past its end. */
uint8_t *fuzz_copy(const void *data, size_t size);

/* Read each byte, for the sanitizer's sake. */
void fuzz_touch(const void *data, size_t size);

/* A file in memory. */
struct fuzz_file {
	int fd;
	char path[32];
};

struct fuzz_file fuzz_file_create(const void *data, size_t size);

/*
 * The same, but a container's checksums and stored sizes are first made right, so that a mutation
 * reaches what they guard. A block whose header ends in ff ff is left as it is.
 */
struct fuzz_file fuzz_file_create_repaired(const void *data, size_t size);

/* Read a recording of either format, and put it through one of recfile's commands. */
void fuzz_recording(const char *path, size_t choice);
