/* The `off_cpu` table: intervals between a thread's switch records. */
#pragma once

#include "converter/details/context/context.h"

struct off_cpu {
	struct prec_map threads; /* By tid. */
	bool some_cpus_unwatched;
	uint64_t unpaired, untimed;
};

/* Whether the event's samples are taken as a thread leaves its CPU. */
bool off_cpu_samples_switches(const struct prec_event *event);

int off_cpu_begin(struct off_cpu *o, const struct detail_context *ctx, struct prec_error *err);

/* For a sample of such an event. */
int off_cpu_sample(struct off_cpu *o, const struct detail_context *ctx,
		   const struct prec_record *record, const struct sample_keys *keys,
		   struct prec_error *err);

/* For SWITCH and SWITCH_CPU_WIDE. */
int off_cpu_switch(struct off_cpu *o, struct detail_context *ctx, const struct prec_record *record,
		   struct prec_error *err);

void off_cpu_exit(struct off_cpu *o, int32_t tid);

/* End every open interval at @end_ns, as unfinished. */
int off_cpu_cut(struct off_cpu *o, struct detail_context *ctx, uint64_t end_ns,
		struct prec_error *err);
int off_cpu_end(struct off_cpu *o, struct detail_context *ctx, uint64_t end_ns,
		struct prec_error *err);
void off_cpu_deinit(struct off_cpu *o);
