/* What the kernel does not report about itself: where it lies, its build ids, and its symbols. */
#pragma once

#include "libformat/container/writer.h"
#include "recorder/capture/kallsyms.h"
#include "recorder/target/synthesize.h"

/* kernel_layout.c */

bool kernel_is_sampled(const struct prec_events *events);

/* Mappings of the kernel and its modules; none if their addresses are hidden. */
int kernel_add_mappings(struct synthesizer *synth, struct prec_error *err);
int kernel_note_build_ids(struct prec_writer *writer, struct prec_error *err);

/* Where the kernel's code starts, and the symbol that says so; 0 if that is hidden. */
uint64_t kernel_text_address(const char **symbol);

/* A number that changes when a module is loaded or removed. */
int kernel_modules_hash(uint64_t *ret, struct prec_error *err);

/* kernel_names.c: a recording gets the symbols that samples hit, or all for a hardware trace. */

enum {
	RECENT_ADDRESSES = 4096
};

/* Set `writer`, and zero the rest. */
struct kernel_names {
	struct prec_writer *writer;
	struct kallsyms table;
	bool loaded, hidden;
	bool wants_all; /* Since the last flush. */
	bool has_all;	/* This file has the whole table. */
	uint64_t modules_hash;
	struct prec_map wanted; /* Addresses that were hit since the last flush. */
	struct prec_map stored; /* Hashes of the symbols that this file has. */
	/* Some addresses that are wanted or stored, which spares most samples both maps. */
	uint64_t recent[RECENT_ADDRESSES];
};

void kernel_names_deinit(struct kernel_names *names);
int kernel_names_see(struct kernel_names *names, const struct prec_sample *sample, bool in_kernel,
		     struct prec_error *err);
void kernel_names_begin_file(struct kernel_names *names);
int kernel_names_flush(struct kernel_names *names, struct prec_error *err);
