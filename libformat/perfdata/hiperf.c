/*
 * What OpenHarmony's hiperf adds: symbols, and with --dedup_stack a tree of stacks for each
 * process. Its samples then have an empty call chain, followed by a word that names a leaf.
 *
 * On the HongMeng kernel, samples have one more field, between the user registers and the stack: a
 * counted list of the server processes that the call passed through.
 */
#include "libformat/perfdata/survey.h"
#include "libformat/record/record.h"

#define SAMPLE_SERVERS (1ull << 31)

enum {
	KIND_KERNEL = 0,
	KIND_MODULE = 1,
	/* A node is an address's low bits, its caller's index, and a bit that sets the high bits.
	 */
	ADDRESS_BITS = 40,
	INDEX_BITS = 23,
	INDEX_MASK = (1 << INDEX_BITS) - 1,
	MAX_DEPTH = 1024,
};

static int read_file(struct prec_pd_survey *s, struct prec_cursor *c, bool on_arm)
{
	const char *path = prec_pd_string(c);
	uint32_t kind = prec_cursor_u32(c);
	uint64_t code_address = prec_cursor_u64(c);
	uint64_t code_offset = prec_cursor_u64(c);
	const char *build_id = prec_pd_string(c);
	uint32_t count = prec_cursor_u32(c);

	if (c->failed)
		return 0;
	struct prec_pd_file *file = prec_pd_file(s, path, strlen(path));

	if (!file)
		return -1;
	prec_build_id_parse(build_id, &file->build_id);
	if (kind == KIND_KERNEL || kind == KIND_MODULE) {
		file->kind = kind == KIND_KERNEL ? PREC_PD_FILE_KERNEL : PREC_PD_FILE_MODULE;
		file->flags |= PREC_BINARY_KERNEL;
	} else if (code_address == UINT64_MAX) {
		file->kind = PREC_PD_FILE_OFFSETS;
	} else {
		file->code_address = code_address;
		file->code_offset = code_offset;
		file->has_code_offset = true;
	}
	for (uint32_t i = 0; i < count && !c->failed; i++) {
		/* The lowest bit marks a Thumb function. */
		uint64_t address = prec_cursor_u64(c) & ~(uint64_t)on_arm;
		uint32_t size = prec_cursor_u32(c);

		if (prec_pd_add_symbol(s, file, address, size, prec_bytes_of(prec_pd_string(c))))
			return -1;
	}
	return 0;
}

int prec_pd_hiperf_symbols(struct prec_pd_survey *s, struct prec_cursor *c)
{
	const char *arch = prec_definitions_fact(&s->recording->defs, PREC_FACT_ARCH);
	bool on_arm = arch && (prec_starts_with(arch, "arm") || strcmp(arch, "aarch64") == 0);
	uint32_t count = prec_cursor_u32(c);

	for (uint32_t i = 0; i < count && !c->failed; i++) {
		if (read_file(s, c, on_arm))
			return -1;
	}
	return 0;
}

static uint64_t node_key(uint32_t pid, uint32_t index)
{
	return (uint64_t)pid << 32 | index;
}

int prec_pd_hiperf_stacks(struct prec_pd_survey *s, struct prec_cursor *c)
{
	uint32_t tables = prec_cursor_u32(c);

	for (uint32_t i = 0; i < tables && !c->failed; i++) {
		uint32_t pid = prec_cursor_u32(c);

		prec_cursor_take(c, 4); /* The size of its hash table. */
		for (uint32_t left = prec_cursor_u32(c); left; left--) {
			uint32_t index = prec_cursor_u32(c);
			uint64_t node = prec_cursor_u64(c);

			if (c->failed)
				break;
			uint64_t *slot = prec_map_insert(&s->stack_nodes, node_key(pid, index));

			if (!slot)
				return prec_fail_memory(s->err);
			*slot = node;
		}
	}
	return 0;
}

/* Store the stack's addresses in @chain, innermost first. Returns how many; 0 if one is absent. */
static size_t unroll(const struct prec_pd_survey *s, uint32_t pid, uint64_t stack_id,
		     uint8_t chain[8 * MAX_DEPTH])
{
	uint64_t depth = stack_id >> INDEX_BITS, high_bits = UINT64_MAX << ADDRESS_BITS;
	uint32_t index = stack_id & INDEX_MASK;

	if (depth > MAX_DEPTH)
		return 0;
	for (size_t i = 0; i < depth; i++) {
		const uint64_t *node = prec_map_find(&s->stack_nodes, node_key(pid, index));

		if (!node)
			return 0;
		prec_store(chain + 8 * i, 8, *node >> 63 ? *node | high_bits : *node & ~high_bits,
			   s->big_endian);
		index = *node >> ADDRESS_BITS & INDEX_MASK;
	}
	return depth;
}

static int rebuild_stack(struct prec_pd_survey *s, const struct prec_pd_input *input,
			 const struct prec_pd_raw_record *record)
{
	struct prec_record parsed;
	struct prec_sample *sample = &parsed.sample;
	uint8_t chain[8 * MAX_DEPTH];

	if (prec_record_parse(s->events, record->bytes.data, &parsed) != PREC_PARSED ||
	    !(sample->fields & PERF_SAMPLE_CALLCHAIN) || sample->callchain.count ||
	    sample->unparsed != 8)
		return prec_pd_keep(s, input, record);
	uint64_t stack_id = prec_load64(record->bytes.data + record->bytes.size - 8, s->big_endian);

	sample->callchain = (struct prec_words){ chain, unroll(s, sample->pid, stack_id, chain),
						 s->big_endian };
	sample->unparsed = 0;
	if (!sample->callchain.count || prec_sample_size(sample) > PREC_MAX_RECORD_BYTES)
		return prec_pd_keep(s, input, record);
	prec_sample_write(sample, parsed.misc, &s->rewritten);
	s->rebuilt_stacks++;
	return prec_pd_keep_rewritten(s);
}

/* Where the sample's list of servers starts, and its size. False if it has none. */
static bool find_servers(const struct prec_pd_survey *s, const struct prec_pd_raw_record *record,
			 size_t *start, size_t *size)
{
	int owner = prec_events_owner(s->events, record->bytes.data);
	struct prec_sample sample;

	if (owner < 0 || !(s->events->items[owner].attr.sample_type & SAMPLE_SERVERS))
		return false;
	struct prec_attr before = s->events->items[owner].attr;

	before.sample_type &= (PERF_SAMPLE_STACK_USER - 1) | PERF_SAMPLE_IDENTIFIER;
	if (prec_sample_parse(&before, record->bytes.data + PREC_HEADER_BYTES,
			      record->bytes.size - PREC_HEADER_BYTES, s->big_endian, &sample))
		return false;
	*start = record->bytes.size - sample.unparsed;
	struct prec_cursor c =
		prec_cursor_over(record->bytes.data + *start, sample.unparsed, s->big_endian);

	prec_cursor_words(&c, prec_cursor_u64(&c), 1);
	*size = c.pos;
	return !c.failed;
}

int prec_pd_hiperf_sample(struct prec_pd_survey *s, const struct prec_pd_input *input,
			  const struct prec_pd_raw_record *record)
{
	struct prec_buf *out = &s->mended;
	size_t start, size;

	if (!find_servers(s, record, &start, &size))
		return rebuild_stack(s, input, record);
	out->size = 0;
	prec_buf_put(out, record->bytes.data, start);
	prec_buf_put(out, record->bytes.data + start + size, record->bytes.size - start - size);
	if (out->failed)
		return prec_fail_memory(s->err);
	prec_buf_fill_in(out, offsetof(struct prec_header, size), 2, out->size);
	const struct prec_pd_raw_record plain = prec_pd_record_in(out);

	s->server_lists++;
	return rebuild_stack(s, NULL, &plain);
}

int prec_pd_hiperf_finish(struct prec_pd_survey *s)
{
	if (s->server_lists &&
	    prec_recording_problem(
		    s->recording, s->err, PREC_KIND(skipped_field), "hiperf", s->server_lists,
		    "samples list the server processes that they ran in, which were skipped: all their frames are taken for the caller's"))
		return -1;
	if (!s->rebuilt_stacks)
		return 0;
	return prec_recording_problem(
		s->recording, s->err, PREC_KIND(rebuilt_stacks), "hiperf", s->rebuilt_stacks,
		"samples have a stack id after their known fields; their call chains come from a table that keeps 40 bits of each address, unless hiperf runs without --dedup_stack");
}
