/* Containers written to memory and read back, for the suites on writing, reading and damage. */
#pragma once

#include "libformat/container/block.h"
#include "libformat/container/writer.h"
#include "libformat/reader/reader.h"
#include "tests/unit/unit.h"

/* A call that returns 0 or -1, and puts its error in `err`. */
#define ASSERT_OK(call) ck_assert_msg((call) == 0, "%s", err.cause)

/* A file in memory, which can be opened by its path. */
struct memory_file {
	int fd;
	char path[32];
};

struct memory_file memory_file_create(const void *data, size_t size);
struct prec_buf memory_file_contents(const struct memory_file *file);

struct draft {
	struct prec_writer *writer;
	struct memory_file file;
	struct prec_attr attr;
	struct prec_buf record; /* The last that was added. */
};

/* A writer with one event, of id 1, that samples @extra_fields too. Its file has begun. */
struct draft draft_begin(struct prec_writer_opts opts, uint64_t extra_fields);

/* End the file, and return it. The draft goes on in a new one. */
struct memory_file draft_rotate(struct draft *draft);

/* End the file, return it, and free the rest. */
struct memory_file draft_end(struct draft *draft);

void draft_sample(struct draft *draft, int32_t ring, uint64_t time, uint64_t ip);
void draft_sideband(struct draft *draft, uint64_t time, uint32_t type, uint16_t misc,
		    struct prec_sideband body);

/* Advance the watermark, and write what is buffered. */
void draft_flush(struct draft *draft, uint64_t watermark);

struct prec_reader *open_reader(const struct memory_file *file, struct prec_reader_opts opts);

/* NULL at the end. */
const struct prec_record *next_record(struct prec_reader *reader);
