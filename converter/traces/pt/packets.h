/*
 * What a stream's packets say, as libipt's query decoder reads them: it knows their forms, the
 * clocks, and the errata. libipt's block decoder is not used, since after missing code it can go on
 * only at the next PSB, which would lose most of a program at each visit to the kernel.
 */
#pragma once

#include "converter/traces/pt/periods.h"

#include <intel-pt.h>

/* What comes next in the trace. An address is 0 where the trace has none. */
enum pt_sign_kind {
	PT_SIGN_UNREAD,
	PT_SIGN_ANSWER,	   /* To a branch that the code leaves open. */
	PT_SIGN_AT,	   /* Execution comes to `from`; without that, tracing is off. */
	PT_SIGN_ON,	   /* Tracing begins at `to`. */
	PT_SIGN_OFF,	   /* A branch to `to` ends it. */
	PT_SIGN_INTERRUPT, /* Before the instruction at `from`. It leads to `to`. */
	PT_SIGN_OVERFLOW,  /* The CPU dropped packets, up to `to`. */
	PT_SIGN_BREAK,	   /* Bytes are missing. */
	PT_SIGN_DAMAGE,	   /* The rest of the period cannot be read. */
	PT_SIGN_END,	   /* The cursor has no more, for now. */
};

struct pt_sign {
	enum pt_sign_kind kind;
	uint64_t from, to;
	uint64_t tsc; /* Or 0. */
	bool is_off;  /* An interrupt ends the tracing. */
};

/* To begin, zero it, and set the first two. */
struct pt_packets {
	const struct pt_config *config;
	struct trace_cursor *cursor;

	struct pt_sign sign; /* Set its kind to PT_SIGN_UNREAD to go on. */
	int error;	     /* libipt's, for PT_SIGN_DAMAGE. */
	uint64_t bytes;	     /* Of the periods that were begun, for the caller to count. */
	bool is_in_transaction, is_in_guest;
	/* The CPU was seen to put a target after the answers to later branches. */
	bool defers_targets;

	struct pt_periods periods;
	struct pt_period period;
	struct pt_query_decoder *decoder;
	bool is_unopened; /* The period comes after the sign. */
	int status;
	uint64_t taken; /* Answers and events, in this period. */
	uint64_t offset_after_target;
	enum pt_exec_mode mode, next_mode;
	uint64_t next_mode_ip;
};

int pt_packets_read(struct pt_packets *packets, struct prec_error *err);

/* Set the sign, if it is not yet read. */
static inline int pt_packets_look(struct pt_packets *packets, struct prec_error *err)
{
	return packets->sign.kind == PT_SIGN_UNREAD ? pt_packets_read(packets, err) : 0;
}

/* For PT_SIGN_ANSWER. False if the answer is of the other kind, or the sign has changed. */
bool pt_packets_take_decision(struct pt_packets *packets, bool *is_taken);
bool pt_packets_take_target(struct pt_packets *packets, uint64_t *ret);

/* Call it for each address that the trace gives, once the sign after that has been read. */
static inline enum pt_exec_mode pt_packets_mode_at(struct pt_packets *packets, uint64_t ip)
{
	if (ip == packets->next_mode_ip || !packets->next_mode_ip)
		packets->mode = packets->next_mode;
	return packets->mode;
}

/* Give up the rest of the period. */
void pt_packets_fail(struct pt_packets *packets, int error);

/* Of the last answer, and of the next PSB; 0 if there is none. */
uint64_t pt_packets_tsc(const struct pt_packets *packets);
uint64_t pt_packets_next_tsc(const struct pt_packets *packets);

void pt_packets_free(struct pt_packets *packets);
