/* The whole converter, from either format to a database that SQLite finds sound. */
#include "converter/pipeline.h"
#include "tests/fuzz/fuzz.h"

#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int require_ok(void *context, int count, char **values, char **names)
{
	(void)context;
	(void)names;
	REQUIRE(count == 1 && !strcmp(values[0], "ok"));
	return 0;
}

static void check_database(const char *path)
{
	sqlite3 *db;

	REQUIRE(!sqlite3_open_v2(path, &db, SQLITE_OPEN_READONLY, NULL));
	REQUIRE(!sqlite3_exec(db, "PRAGMA integrity_check", require_ok, NULL, NULL));
	sqlite3_close(db);
}

static void convert(const struct convert_options *options, const char *input)
{
	struct prec_error err = { 0 };
	struct pipeline pipeline;
	uint64_t size;

	REQUIRE(!pipeline_open(&pipeline, options, &err));
	bool refused = pipeline_add_input(&pipeline, input, &err);

	/* A refusal blames the input: not the memory, the disk or the database. */
	if (refused)
		REQUIRE(*err.cause && err.code != PREC_ERROR_MEMORY &&
			err.code != PREC_ERROR_SYSTEM);
	else
		REQUIRE(!pipeline_commit(&pipeline, &size, &err));
	pipeline_close(&pipeline);
	if (!refused) {
		check_database(options->output);
		REQUIRE(!unlink(options->output));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_file file = fuzz_file_create_repaired(data, size);
	char output[64];
	struct convert_options options = {
		.output = output,
		.itrace = itrace_defaults(),
		.jobs = 1,
		.symbols.symfs = "root",
	};

	snprintf(output, sizeof(output), "/dev/shm/perf2sql-fuzz-%d.db", getpid());
	convert(&options, file.path);
	close(file.fd);
	return 0;
}
