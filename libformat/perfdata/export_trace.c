/*
 * The hardware trace of an exported perf.data. All of it stands before the kernel's records, since
 * perf decodes as those go by. Pieces that were read together are one AUXTRACE record again.
 */
#include "libformat/perfdata/export_parts.h"

#include <stdlib.h>

enum {
	AUXTRACE_RECORD_BYTES = 48,
};

static void put_time_conv(struct prec_buf *out, const struct prec_definitions *defs)
{
	uint64_t values[PREC_TIME_CONV_FIELDS];
	const size_t words = PREC_TIME_CONV_FIELDS - 1;

	if (prec_definitions_numbers(defs, PREC_FACT_TIME_CONV, values, PREC_COUNT_OF(values)) !=
	    PREC_COUNT_OF(values))
		return;
	size_t start = prec_record_begin(out, PREC_PD_RECORD_TIME_CONV, 0);

	for (size_t i = 0; i < words; i++)
		prec_buf_u64(out, values[i]);
	prec_buf_u8(out, true); /* cap_user_time_zero */
	prec_buf_u8(out, values[words]);
	prec_record_end(out, start);
}

int prec_export_tracer(struct prec_export *export, struct prec_error *err)
{
	struct prec_buf *out = &export->out;
	struct prec_tracer_info info;
	int found = prec_tracer_read(&export->recording->defs, &info, err);

	if (found <= 0)
		return found;
	put_time_conv(out, &export->recording->defs);
	size_t start = prec_record_begin(out, PREC_PD_RECORD_AUXTRACE_INFO, 0);

	prec_buf_u32(out, info.kind);
	prec_buf_u32(out, 0);
	for (size_t i = 0; i < info.count; i++)
		prec_buf_u64(out, info.words[i]);
	export->omitted.records += !prec_record_end(out, start);
	free(info.words);
	return 1;
}

/* Whether there is a piece number @index, and it goes on where the one before it ends. */
static bool is_joined(const struct prec_recording *recording, size_t index)
{
	if (!index || index >= recording->trace_count)
		return false;
	const struct prec_trace_piece *piece = &recording->trace[index], *before = piece - 1;

	return piece->head.flags & PREC_TRACE_JOINED && piece->head.stream == before->head.stream &&
	       piece->head.offset == before->head.offset + before->extent.raw_size;
}

static void begin_read(struct prec_export *export, size_t index)
{
	const struct prec_trace_head *head = &export->recording->trace[index].head;
	struct prec_buf *out = &export->out;
	uint64_t size = 0;

	do
		size += export->recording->trace[index].extent.raw_size;
	while (is_joined(export->recording, ++index));
	export->trace_padding = -size % 8;
	prec_buf_u64(&export->trace_index, export->written + out->size);
	prec_buf_u64(&export->trace_index, AUXTRACE_RECORD_BYTES);
	size_t start = prec_record_begin(out, PREC_PD_RECORD_AUXTRACE, 0);

	prec_buf_u64(out, size + export->trace_padding);
	prec_buf_u64(out, head->offset);
	prec_buf_u64(out, head->reference);
	prec_buf_u32(out, head->stream);
	prec_buf_u32(out, head->tid);
	prec_buf_u32(out, head->cpu);
	prec_buf_u32(out, head->flags & PREC_TRACE_OVERWRITTEN || head->flags & PREC_TRACE_SNAPSHOT
				  ? PREC_PD_SNAPSHOT_MARK | export->trace_padding << 8 |
					    (uint8_t)head->flags
				  : 0);
	prec_record_end(out, start);
}

int prec_export_trace_piece(struct prec_export *export, size_t index, struct prec_error *err)
{
	const struct prec_recording *recording = export->recording;

	if (!is_joined(recording, index))
		begin_read(export, index);
	if (prec_extent_read(recording, &recording->trace[index].extent, &export->out, err))
		return -1;
	if (!is_joined(recording, index + 1))
		prec_buf_zeros(&export->out, export->trace_padding);
	return 0;
}
