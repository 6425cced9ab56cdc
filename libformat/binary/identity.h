/* What identifies an ELF file and places its bytes in memory, read without libelf. */
#pragma once

#include "libformat/base/bytes.h"
#include "libformat/base/error.h"
#include "libformat/record/binary.h"

/*
 * Fill in `build_id`, `file_size`, `mtime_ns`, `digest`, `machine` and the segments from the
 * file open at @fd, of either class and byte order. The caller frees `segments`.
 * A file that is not ELF is PREC_ERROR_MALFORMED.
 */
int prec_binary_identify(int fd, struct prec_binary *binary, struct prec_error *err);

/* The same from an image in memory, such as the vDSO. */
int prec_binary_identify_image(struct prec_bytes image, struct prec_binary *binary,
			       struct prec_error *err);

/* Find the GNU build id among ELF notes, such as /sys/kernel/notes. */
bool prec_build_id_from_notes(struct prec_bytes notes, bool big_endian, struct prec_build_id *ret);
