/* perf_event_attr of any size and byte order, whatever the installed header's age. */
#pragma once

#include "libformat/base/buf.h"
#include "libformat/record/abi.h"
#include "libformat/record/visit.h"

enum {
	PREC_ATTR_MIN_BYTES = 64,
	PREC_ATTR_KNOWN_BYTES = 144,
};

/* The kernel's names and meanings, but not its layout. */
struct prec_attr {
	uint32_t type, size;
	uint64_t config;
	union {
		uint64_t sample_period, sample_freq;
	};
	uint64_t sample_type, read_format;

	bool disabled, inherit, pinned, exclusive;
	bool exclude_user, exclude_kernel, exclude_hv, exclude_idle;
	bool mmap, comm, freq, inherit_stat, enable_on_exec, task, watermark;
	uint8_t precise_ip;
	bool mmap_data, sample_id_all, exclude_host, exclude_guest;
	bool exclude_callchain_kernel, exclude_callchain_user;
	bool mmap2, comm_exec, use_clockid, context_switch, write_backward, namespaces;
	bool ksymbol, bpf_event, aux_output, cgroup, text_poke, build_id;
	bool inherit_thread, remove_on_exec, sigtrap, defer_callchain, defer_output;

	union {
		uint32_t wakeup_events, wakeup_watermark;
	};
	uint32_t bp_type;
	union {
		uint64_t config1, bp_addr;
	};
	union {
		uint64_t config2, bp_len;
	};
	uint64_t branch_sample_type, sample_regs_user;
	uint32_t sample_stack_user;
	int32_t clockid;
	uint64_t sample_regs_intr;
	uint32_t aux_watermark;
	uint16_t sample_max_stack;
	uint32_t aux_sample_size, aux_action;
	uint64_t sig_data, config3, config4;
};

/* Fields beyond @size are zero, and bytes beyond the known ones are ignored. */
void prec_attr_decode(struct prec_attr *attr, const void *data, size_t size, bool big_endian);

/* Write the kernel's layout as exactly @size bytes, with @size in the size field. */
void prec_attr_encode(const struct prec_attr *attr, void *data, size_t size, bool big_endian);

/* The smallest size in the ABI's history that holds every non-zero field. */
size_t prec_attr_needed_size(const struct prec_attr *attr);

/* Every field, zero or not. A union goes by the name that its neighbours select. */
void prec_attr_visit(const struct prec_attr *attr, const struct prec_visitor *visitor);

/* The word of a sample that holds its id, counted from 0 after the header; -1 if none does. */
int prec_attr_id_pos(const struct prec_attr *attr);

/* The word of a trailer that holds its id, counted from 1 at the end; -1 if none does. */
int prec_attr_is_pos(const struct prec_attr *attr);
