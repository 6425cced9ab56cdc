/* `cgroups`, `namespaces`, `kernel_symbols`, `bpf_programs`, `text_pokes`; a note of pauses. */
#include "converter/details/sideband/sideband.h"

#include <stdio.h>

#include "libformat/base/text.h"

struct sideband {
	struct prec_map cgroups; /* The ids that have a row. */
	uint64_t pauses;
};

static const char *const namespace_kinds[] = {
	[NET_NS_INDEX] = "net",	      [UTS_NS_INDEX] = "uts",	[IPC_NS_INDEX] = "ipc",
	[PID_NS_INDEX] = "pid",	      [USER_NS_INDEX] = "user", [MNT_NS_INDEX] = "mnt",
	[CGROUP_NS_INDEX] = "cgroup",
};

static const char *const symbol_kinds[] = {
	[PERF_RECORD_KSYMBOL_TYPE_BPF] = "bpf",
	[PERF_RECORD_KSYMBOL_TYPE_OOL] = "trampoline",
};

static const char *const bpf_actions[] = {
	[PERF_BPF_EVENT_PROG_LOAD] = "load",
	[PERF_BPF_EVENT_PROG_UNLOAD] = "unload",
};

/* A cgroup that is made while the recorder lists them is named twice. */
static int add_cgroup(struct sideband *s, struct detail_context *ctx,
		      const struct prec_record *record, struct prec_error *err)
{
	const struct prec_sideband *body = &record->sideband;
	struct db_cgroups row = {
		.recording_id = value_id(ctx->recording_id),
		.kernel_id = value_int(body->id),
		.path = value_string(body->name),
		.time_ns = detail_time(record),
	};

	if (prec_map_find(&s->cgroups, body->id))
		return 0;
	if (!prec_map_insert(&s->cgroups, body->id))
		return prec_fail_memory(err);
	return ROW_ADD(ctx->db, &row, err);
}

static int add_namespaces(struct detail_context *ctx, const struct prec_record *record,
			  struct prec_error *err)
{
	const struct prec_sideband *body = &record->sideband;
	const struct task *task = conversion_find_thread(ctx->conversion, body->tid);

	for (size_t i = 0; i < body->words.count / 2; i++) {
		const char *kind = DETAIL_NAME(namespace_kinds, i);
		uint64_t inode = prec_word(body->words, 2 * i + 1);
		char number[24];

		snprintf(number, sizeof(number), "%zu", i);
		struct db_namespaces row = {
			.recording_id = value_id(ctx->recording_id),
			.time_ns = detail_time(record),
			.thread_id = detail_thread_id(ctx, task),
			.pid = value_int(body->pid),
			.tid = value_int(body->tid),
			.kind = value_string(kind ? kind : number),
			.device = value_int(prec_word(body->words, 2 * i)),
			.inode = value_int(inode),
		};

		/* A kernel built without a kind of namespace leaves its entry zero. */
		if (inode && ROW_ADD(ctx->db, &row, err))
			return -1;
	}
	return 0;
}

static int add_kernel_symbol(struct detail_context *ctx, const struct prec_record *record,
			     struct prec_error *err)
{
	const struct prec_sideband *body = &record->sideband;
	bool gone = body->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	struct db_kernel_symbols row = {
		.recording_id = value_id(ctx->recording_id),
		.time_ns = detail_time(record),
		.action = value_string(gone ? "unload" : "load"),
		.kind = value_string(DETAIL_NAME(symbol_kinds, body->kind)),
		.name = value_string(body->name),
		.address = value_int(body->address),
		.size = value_int(body->length),
	};

	return ROW_ADD(ctx->db, &row, err);
}

static int add_bpf_program(struct detail_context *ctx, const struct prec_record *record,
			   struct prec_error *err)
{
	const struct prec_sideband *body = &record->sideband;
	struct prec_buf tag = { 0 };

	prec_text_hex(&tag, body->bytes.data, body->bytes.size);
	struct db_bpf_programs row = {
		.recording_id = value_id(ctx->recording_id),
		.time_ns = detail_time(record),
		.action = value_string(DETAIL_NAME(bpf_actions, body->kind)),
		.program_id = value_int(body->id),
		.tag = value_string(prec_buf_cstr(&tag)),
	};
	int result = tag.failed ? prec_fail_memory(err) : ROW_ADD(ctx->db, &row, err);

	prec_buf_free(&tag);
	return result;
}

static int add_text_poke(struct detail_context *ctx, const struct prec_record *record,
			 struct prec_error *err)
{
	const struct prec_sideband *body = &record->sideband;
	struct db_text_pokes row = {
		.recording_id = value_id(ctx->recording_id),
		.time_ns = detail_time(record),
		.address = value_int(body->address),
		.old_bytes = value_blob(body->bytes.data, body->old_length),
		.new_bytes = value_blob(body->bytes.data + body->old_length, body->new_length),
	};

	return ROW_ADD(ctx->db, &row, err);
}

static int take_record(void *state, struct detail_context *ctx, const struct prec_record *record,
		       struct prec_error *err)
{
	struct sideband *s = state;
	uint64_t start_ns = 0;

	switch (record->type) {
	case PERF_RECORD_CGROUP:
		return add_cgroup(s, ctx, record, err);
	case PERF_RECORD_NAMESPACES:
		return add_namespaces(ctx, record, err);
	case PERF_RECORD_KSYMBOL:
		return add_kernel_symbol(ctx, record, err);
	case PERF_RECORD_BPF_EVENT:
		return add_bpf_program(ctx, record, err);
	case PERF_RECORD_TEXT_POKE:
		return add_text_poke(ctx, record, err);
	default:
		/* A pause from before the start is repeated from the previous file. */
		prec_definitions_number(ctx->defs, PREC_FACT_START_NS, &start_ns);
		s->pauses += record->time >= start_ns;
		return 0;
	}
}

static int end(void *state, struct detail_context *ctx, struct prec_error *err)
{
	const struct sideband *s = state;

	return DETAIL_PROBLEM(ctx, err, PROBLEM_NOTE, paused, NULL, s->pauses,
			      "events were turned off with --control, and nothing is known of "
			      "that time");
}

static void deinit(void *state)
{
	prec_map_free(&((struct sideband *)state)->cgroups);
}

const struct detail_handler sideband_handler = {
	.state_size = sizeof(struct sideband),
	.types = { PERF_RECORD_CGROUP, PERF_RECORD_NAMESPACES, PERF_RECORD_KSYMBOL,
		   PERF_RECORD_BPF_EVENT, PERF_RECORD_TEXT_POKE, PREC_RECORD_PAUSE },
	.record = take_record,
	.end = end,
	.deinit = deinit,
};
