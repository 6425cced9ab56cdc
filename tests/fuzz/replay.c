/* Runs a fuzz target on the files that are named, without libFuzzer. */
#include "libformat/base/io.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		struct prec_buf input = { 0 };

		fprintf(stderr, "replaying %s\n", argv[i]);
		REQUIRE(!prec_read_file(argv[i], SIZE_MAX, &input));
		uint8_t *exact = fuzz_copy(input.data, input.size);

		LLVMFuzzerTestOneInput(exact, input.size);
		free(exact);
		prec_buf_free(&input);
	}
	return 0;
}
