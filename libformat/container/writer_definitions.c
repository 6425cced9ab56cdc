/* The writer's definitions: kept for checkpoints, and queued for the file as they come. */
#include "libformat/container/entries.h"
#include "libformat/container/writer_private.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	BLOCK_ENTRY_BYTES = 256 << 10
};

int prec_writer_put_new_definitions(struct prec_writer *writer, struct prec_error *err)
{
	const struct prec_bytes body = prec_buf_bytes(&writer->entries);

	if (writer->entries.failed)
		return prec_fail_memory(err);
	writer->entries.size = 0;
	if (!body.size || !writer->has_file)
		return 0;
	return prec_emitter_put(&writer->emitter,
				&(struct prec_block_parts){
					.type = PREC_BLOCK_DEFINITIONS,
					.pieces = &body,
					.piece_count = 1,
					.zstd_level = prec_writer_level(writer, writer->effort) },
				err);
}

/* Call after each entry, to keep blocks small. */
static int queued(struct prec_writer *writer, struct prec_error *err)
{
	writer->definitions_changed = true;
	if (writer->entries.size < BLOCK_ENTRY_BYTES && !writer->entries.failed)
		return 0;
	return prec_writer_put_new_definitions(writer, err);
}

/* Version 1 can read all but pruned samples and interpreted frames. */
static unsigned min_reader(const struct prec_writer *writer)
{
	const struct prec_events *events = &writer->defs.events;

	for (size_t i = 0; i < events->count; i++)
		if (events->items[i].flags & PREC_EVENT_PRUNED)
			return PREC_PRUNING_VERSION;
	return writer->has_interpreted_frames ? PREC_PRUNING_VERSION : 1;
}

static int put_header(struct prec_writer *writer, struct prec_error *err)
{
	struct prec_header_head head = {
		.version = PREC_FORMAT_VERSION,
		.min_reader = min_reader(writer),
		.flags = writer->opts.big_endian ? PREC_HEADER_BIG_ENDIAN : 0,
	};
	struct prec_buf bytes = { 0 };

	memcpy(head.uuid, writer->emitter.uuid, sizeof(head.uuid));
	prec_header_head_write(&head, &bytes);
	const struct prec_block_parts parts = { .type = PREC_BLOCK_HEADER,
						.head = prec_buf_bytes(&bytes) };
	int result = bytes.failed ? prec_fail_memory(err)
				  : prec_emitter_put(&writer->emitter, &parts, err);

	prec_buf_free(&bytes);
	return result;
}

int prec_writer_put_all_definitions(struct prec_writer *writer, struct prec_error *err)
{
	const struct prec_definitions *defs = &writer->defs;
	struct prec_buf *out = &writer->entries;
	int result = put_header(writer, err);

	out->size = 0;
	for (size_t i = 0; !result && i < defs->events.count; i++) {
		if (defs->events.items[i].stored_attr.size)
			prec_entry_event(i, &defs->events.items[i], out);
		result = queued(writer, err);
	}
	for (size_t i = 0; !result && i < defs->events.id_count; i++) {
		prec_entry_id(&defs->events.ids[i], out);
		result = queued(writer, err);
	}
	for (size_t i = 0; !result && i < defs->fact_count; i++) {
		prec_entry_fact(&defs->facts[i], out);
		result = queued(writer, err);
	}
	for (size_t i = 0; !result && i < defs->binary_count; i++) {
		prec_entry_binary(&defs->binaries[i], out);
		result = queued(writer, err);
	}
	for (size_t i = 0; !result && i < defs->problem_count; i++) {
		prec_entry_problem(&defs->problems[i], out);
		result = queued(writer, err);
	}
	writer->definitions_changed = false;
	return result ? -1 : prec_writer_put_new_definitions(writer, err);
}

static int set_event(struct prec_writer *writer, size_t index, const struct prec_event *event,
		     struct prec_error *err)
{
	if (prec_events_set(&writer->defs.events, index, event, err) ||
	    (writer->has_file && event->flags & PREC_EVENT_PRUNED && put_header(writer, err)))
		return -1;
	prec_entry_event(index, &writer->defs.events.items[index], &writer->entries);
	return queued(writer, err);
}

int prec_writer_add_event(struct prec_writer *writer, const struct prec_event *event,
			  struct prec_error *err)
{
	return set_event(writer, writer->defs.events.count, event, err);
}

int prec_writer_add_id(struct prec_writer *writer, struct prec_id id, struct prec_error *err)
{
	if (prec_events_add_id(&writer->defs.events, id, err))
		return -1;
	prec_entry_id(&id, &writer->entries);
	return queued(writer, err);
}

static struct prec_frame_registers registers_of(const char *arch)
{
	static const struct {
		const char *prefix;
		struct prec_frame_registers registers;
	} machines[] = {
		{ "aarch64", { .sp = 31, .ip = 32, .fp = 29 } },
		{ "arm64", { .sp = 31, .ip = 32, .fp = 29 } },
		{ "arm", { .sp = 13, .ip = 15, .fp = 11 } },
		{ "ppc", { .sp = 1, .ip = 32, .fp = 31 } },
		{ "riscv", { .sp = 2, .ip = 0, .fp = 8 } },
	};
	const struct prec_frame_registers x86 = { .sp = 7, .ip = 8, .fp = 6 };

	for (size_t i = 0; i < PREC_COUNT_OF(machines); i++)
		if (prec_starts_with(arch, machines[i].prefix))
			return machines[i].registers;
	return x86;
}

int prec_writer_set_fact(struct prec_writer *writer, const char *key, const char *value,
			 struct prec_error *err)
{
	if (prec_definitions_set_fact(&writer->defs, key, value, err))
		return -1;
	if (strcmp(key, PREC_FACT_ARCH) == 0)
		writer->registers = registers_of(value);
	prec_entry_fact(&(struct prec_fact){ key, prec_definitions_fact(&writer->defs, key) },
			&writer->entries);
	return queued(writer, err);
}

int prec_writer_set_number(struct prec_writer *writer, const char *key, uint64_t value,
			   struct prec_error *err)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, value);
	return prec_writer_set_fact(writer, key, text, err);
}

int prec_writer_add_binary(struct prec_writer *writer, const struct prec_binary *binary,
			   struct prec_error *err)
{
	size_t before = writer->defs.binary_count;

	if (prec_definitions_add_binary(&writer->defs, binary, err))
		return -1;
	if (writer->defs.binary_count == before)
		return 0;
	prec_entry_binary(binary, &writer->entries);
	return queued(writer, err);
}

int prec_writer_set_problem(struct prec_writer *writer, const struct prec_problem *problem,
			    struct prec_error *err)
{
	if (prec_definitions_set_problem(&writer->defs, problem, err))
		return -1;
	prec_entry_problem(problem, &writer->entries);
	return queued(writer, err);
}

int prec_writer_copy_definitions(struct prec_writer *writer, const struct prec_definitions *defs,
				 struct prec_error *err)
{
	int result = 0;

	for (size_t i = 0; !result && i < defs->events.count; i++)
		if (defs->events.items[i].stored_attr.size)
			result = set_event(writer, i, &defs->events.items[i], err);
	for (size_t i = 0; !result && i < defs->events.id_count; i++)
		result = prec_writer_add_id(writer, defs->events.ids[i], err);
	for (size_t i = 0; !result && i < defs->fact_count; i++)
		result =
			prec_writer_set_fact(writer, defs->facts[i].key, defs->facts[i].value, err);
	for (size_t i = 0; !result && i < defs->binary_count; i++)
		result = prec_writer_add_binary(writer, &defs->binaries[i], err);
	for (size_t i = 0; !result && i < defs->problem_count; i++)
		result = prec_writer_set_problem(writer, &defs->problems[i], err);
	return result;
}

const struct prec_definitions *prec_writer_definitions(const struct prec_writer *writer)
{
	return &writer->defs;
}
