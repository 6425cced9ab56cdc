/* Static probes, as <sys/sdt.h> describes them in a file's notes. */
#pragma once

#include "libformat/binary/elf_file.h"

#define SDT_PREFIX "sdt_"

/* One place of a probe, which may have many. The texts are the file's. */
struct sdt_site {
	const char *provider, *name, *arguments;
	uint64_t address, offset;
	uint64_t semaphore; /* Its offset in the file; 0 if it has none. */
};

/* The next in a file that is in memory. Start with *@position at 0; false after the last. */
bool sdt_next(const struct elf_file *file, size_t *position, struct sdt_site *ret);

/*
 * Append what has tracefs fetch the site's arguments to @fetches, and their names and types to
 * @shape. Returns a bit for each that the kernel cannot fetch, the first's lowest.
 */
unsigned sdt_fetch(const struct elf_file *file, const struct sdt_site *site,
		   struct prec_buf *fetches, struct prec_buf *shape);
