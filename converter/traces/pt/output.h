/* The samples that are made of a path: of instructions, of branches and of calls. */
#pragma once

#include "converter/details/spans/decoded.h"
#include "converter/traces/pt/blocks.h"
#include "converter/traces/stream/decoder.h"

struct pt_output {
	struct trace_context *ctx;
	int instructions, branches, calls; /* The numbers of their events, or -1. */
	struct prec_record record;
};

/* Where and when a thread does something. */
struct pt_moment {
	struct pt_output *output;
	const struct trace_stream *stream;
	const struct task *task;
	uint64_t ns;
};

/* Add the events that the options ask for. */
int pt_output_begin(struct pt_output *output, struct trace_context *ctx, struct prec_error *err);

/* It stands for @count instructions. @chain is as the kernel would write it. */
int pt_output_instruction(const struct pt_moment *now, uint64_t ip, uint64_t count,
			  struct prec_words chain, struct prec_error *err);

/* The exit of @from was taken. */
int pt_output_branch(const struct pt_moment *now, const struct pt_spot *from, uint64_t to,
		     bool is_in_transaction, struct prec_error *err);

/* It does nothing unless calls are asked for. */
int pt_output_call(const struct pt_moment *now, enum decoded_call what, uint64_t ip,
		   uint64_t return_address, struct prec_error *err);
