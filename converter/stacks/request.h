/* What a walker is asked about. */
#pragma once

#include "converter/unwind/unwind.h"
#include "libformat/record/interpreted.h"

/* What holds for a whole recording. */
struct walker_settings {
	const char *arch;
	bool raw_chains; /* Take the kernel's chains as they are, in place of anything better. */
	/* A uprobe at a function's usual first instruction gets its caller, from Linux 6.12 on. */
	bool probes_add_caller;
};

/* A sample, and all else that its stack depends on. */
struct stack_request {
	const struct prec_record *record;
	const struct prec_event *event;
	struct address_view view;
	struct prec_words deferred;
	uint64_t probed_pc;	      /* See probed.h. */
	struct unwind_result unwound; /* Zero, or what walker_unwind() has made it. */
};

static inline enum address_space space_of_sample(const struct prec_record *record)
{
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_USER:
		return SPACE_USER;
	case PERF_RECORD_MISC_KERNEL:
		return SPACE_KERNEL;
	default:
		return SPACE_FOREIGN;
	}
}

/* Its native part. */
static inline struct prec_words chain_of(const struct prec_sample *sample)
{
	struct prec_words chain = prec_sample_chain(sample);

	prec_chain_split(&chain);
	return chain;
}

static inline struct prec_interpreted interpreted_of(const struct prec_sample *sample)
{
	struct prec_words chain = prec_sample_chain(sample);

	return prec_chain_split(&chain);
}
