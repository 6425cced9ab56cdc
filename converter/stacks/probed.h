/*
 * Where a thread really is while the kernel serves a uprobe. At first its program counter is just
 * past the breakpoint, and then in a page where a copy of the instruction is stepped through.
 * Neither can be named or unwound, and a traced program spends much of its time in both.
 */
#pragma once

#include "converter/machine/machine.h"
#include "libformat/recording/definitions.h"

struct probed_places {
	const char *arch; /* NULL if the recording has no uprobes. */
	bool is_x86;
	struct prec_map places;	  /* By process and address: those that have been hit. */
	struct prec_map last_hit; /* By thread. */
};

/* Call it on a zeroed one. */
void probed_begin(struct probed_places *probed, const struct prec_definitions *defs);

/*
 * If it has an `arch`, give it each sample in time order. *@ret is the address that likely
 * stands for the sample's user program counter; 0 if that stands for itself.
 */
int probed_follow(struct probed_places *probed, const struct prec_event *event,
		  const struct prec_record *record, const struct task *task, uint64_t *ret,
		  struct prec_error *err);
void probed_free(struct probed_places *probed);

static inline bool probed_by(const struct prec_event *event)
{
	return event->pmu && !strcmp(event->pmu, "uprobe");
}

/* Whether @mapping, which may be NULL, is that page. */
static inline bool probed_is_page(const struct mapping *mapping)
{
	return mapping && mapping->binding.module &&
	       !strcmp(mapping->binding.module->name, "[uprobes]");
}
