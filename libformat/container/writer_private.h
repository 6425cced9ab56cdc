/* The writer's state, shared by its three files: records, definitions and attachments. */
#pragma once

#include "libformat/container/columns.h"
#include "libformat/container/emitter.h"
#include "libformat/container/live.h"
#include "libformat/container/writer.h"

struct writer_attachment {
	struct prec_buf head; /* Of its next block. */
	uint64_t size;
	bool grows;	  /* Later bytes override earlier ones, so a missing end must show. */
	bool unconfirmed; /* No block yet states its present size. */
};

struct prec_writer {
	struct prec_writer_opts opts;
	struct prec_emitter emitter;
	bool has_file;
	bool has_interpreted_frames;

	struct prec_definitions defs;
	struct prec_buf entries; /* Definitions that the file lacks. */
	struct prec_frame_registers registers;
	struct prec_live live;
	uint64_t watermark, last_time;

	/* The block being filled, in `encoder` or in `plain`. It is empty if decoded_size is 0. */
	enum prec_effort effort, block_effort;
	struct prec_data_head block;
	struct prec_encoder *encoder;
	struct prec_buf plain;
	size_t run_start, weight;
	size_t full_weight; /* It grows to opts.block_bytes. */
	bool changes_lead;
	int32_t ring;
	uint64_t last_change; /* Counting this block. */

	uint64_t record_bytes; /* Of this file's DATA and TRACE blocks. */

	/* For spacing checkpoints. */
	uint64_t checkpoint_bytes, last_checkpoint_bytes, checkpoint_sequence, checkpoint_applied;
	bool definitions_changed;

	struct writer_attachment *attachments;
	size_t attachment_count, attachment_capacity;
};

/* The zstd level that an effort stands for; 0 for none. */
int prec_writer_level(const struct prec_writer *writer, enum prec_effort effort);

/* Write the definitions that the file lacks; or all of them, after a header. */
int prec_writer_put_new_definitions(struct prec_writer *writer, struct prec_error *err);
int prec_writer_put_all_definitions(struct prec_writer *writer, struct prec_error *err);

/* Write an empty piece for each attachment whose size a reader could not otherwise be sure of. */
int prec_writer_confirm_attachments(struct prec_writer *writer, struct prec_error *err);
void prec_writer_forget_attachments(struct prec_writer *writer);
