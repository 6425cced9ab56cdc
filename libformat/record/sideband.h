/*
 * Every record type but samples. One table gives each type's fields, and drives parsing,
 * synthesizing and visiting. A parsed record borrows from its bytes.
 */
#pragma once

#include "libformat/record/sample.h"

/* Each type uses the members listed for it; the others are zero. */
struct prec_sideband {
	/* Most types. SWITCH_CPU_WIDE: the other task. COUNT: -1 for all. */
	int32_t pid, tid;
	int32_t ppid, ptid; /* FORK, EXIT */
	uint64_t time; /* FORK, EXIT, THROTTLE, UNTHROTTLE, COUNT (the interval's end), GAP_* */
	/* LOST, THROTTLE, UNTHROTTLE, BPF_EVENT, CGROUP, AUX_OUTPUT_HW_ID; CALLCHAIN_DEFERRED's
	 * cookie */
	uint64_t id;
	uint64_t stream_id; /* THROTTLE, UNTHROTTLE */
	uint64_t lost;	    /* LOST, LOST_SAMPLES */

	/* MMAP, MMAP2, KSYMBOL, TEXT_POKE (no length); AUX's offset and size */
	uint64_t address, length;
	uint64_t pgoff; /* MMAP, MMAP2 */
	/* MMAP2: either these four, or with PREC_MISC_MMAP_BUILD_ID the build id */
	uint32_t major, minor;
	uint64_t inode, generation;
	struct prec_bytes build_id;
	uint32_t prot;	/* MMAP2 */
	uint64_t flags; /* MMAP2, AUX, KSYMBOL, BPF_EVENT, COUNT */
	uint32_t kind;	/* KSYMBOL's ksym_type, BPF_EVENT's type */

	/* MMAP and MMAP2's filename, COMM's comm, KSYMBOL's name, CGROUP's path */
	const char *name;
	/* CALLCHAIN_DEFERRED's addresses; NAMESPACES' pairs of device and inode */
	struct prec_words words;
	/* BPF_EVENT's tag; TEXT_POKE's old bytes, then its new ones */
	struct prec_bytes bytes;
	uint32_t old_length, new_length; /* TEXT_POKE */
	struct prec_read read;		 /* READ */

	/* COUNT: for that interval alone, and before the event's scale. `cpu` is -1 for all. */
	uint32_t event;
	int32_t cpu;
	uint64_t value, enabled, running; /* `value` is also WAITING's `since`. */
};

/* "MMAP2", "SAMPLE" and so on; NULL for a type that is unknown. */
const char *prec_record_type_name(uint32_t type);

/*
 * Where the trailer starts, in a record that has room for one. That is at its end, but for three
 * types whose size most kernels overstate when several events ask for them: there the trailer
 * follows the body, and stale bytes come after it.
 */
size_t prec_sideband_trailer_at(const uint8_t *record, size_t trailer_size, bool big_endian);

/*
 * The record's misc. While any event on the machine asks for build ids, many kernels set that flag
 * in the MMAP2 records of other events too, which have an inode all the same.
 */
uint16_t prec_sideband_misc(const struct prec_attr *attr, const uint8_t *record, bool big_endian);

/*
 * Parse the record of a known type at @record. @attr is that of the event that wrote it, and
 * gives the trailer's layout; NULL means no trailer. Returns NULL, or what did not fit.
 */
const char *prec_sideband_parse(const struct prec_attr *attr, const uint8_t *record,
				bool big_endian, struct prec_sideband *body,
				struct prec_sample *trailer);

/*
 * Append a record of a known type, in @out's byte order. @attr is as above. A NULL @trailer is
 * all zeros: id 0 stands for the first event, and time 0 for "before everything". False if the
 * result is too large for a record.
 */
bool prec_sideband_write(uint32_t type, uint16_t misc, const struct prec_sideband *body,
			 const struct prec_attr *attr, const struct prec_sample *trailer,
			 struct prec_buf *out);

void prec_sideband_visit(uint32_t type, uint16_t misc, const struct prec_sideband *body,
			 const struct prec_visitor *visitor);
