/* Containers: blocks, definitions, columns, attachments and the ELF identity of those. */
#include "tests/fuzz/fuzz.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_file file = fuzz_file_create_repaired(data, size);

	fuzz_recording(file.path, size);
	close(file.fd);
	return 0;
}
