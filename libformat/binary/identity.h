/* What a recording knows about a mapped file, and whether a file at hand can be that one. */
#pragma once

#include "libformat/binary/elf_file.h"
#include "libformat/binary/recording_index.h"

struct file_identity {
	struct prec_binary file; /* Its path lacks " (deleted)". Numbers are 0 where unknown. */
	uint64_t map_address, map_offset, map_size; /* The size is 0 for a mapping of data. */
	bool same_inode; /* This machine's file at that path has the recorded device and inode. */
	bool replaced;	 /* This machine's file at that path is known to be another. */
};

/*
 * @identity has what the record of a mapping at @time_ns says. Add what the rest of the recording
 * and this machine say. The segments stay the recording's.
 */
int identity_complete(const struct recording_index *index, uint64_t time_ns,
		      struct file_identity *identity, struct prec_error *err);

/*
 * For a file that no build id vouches for: 1 if nothing speaks against it, else 0; or -1.
 * @supplied means that the user or the recording gave it, rather than its being at the same path.
 */
int identity_allows(const struct recording_index *index, const struct file_identity *identity,
		    const struct elf_file *file, bool supplied, struct prec_error *err);
