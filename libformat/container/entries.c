#include "libformat/container/entries.h"

enum entry_kind {
	ENTRY_EVENT = 1,
	ENTRY_ID = 2,
	ENTRY_FACT = 3,
	ENTRY_BINARY = 4,
	ENTRY_PROBLEM = 5,
};

/* Returns what end_entry() needs. */
static size_t begin_entry(enum entry_kind kind, struct prec_buf *out)
{
	prec_buf_u32(out, kind);
	prec_buf_u32(out, 0);
	return out->size;
}

static void end_entry(size_t start, struct prec_buf *out)
{
	prec_buf_fill_in(out, start - 4, 4, out->size - start);
}

static const char *optional_text(struct prec_cursor *c)
{
	const char *text = prec_cursor_cstr(c);

	return *text ? text : NULL;
}

static void put_build_id(struct prec_buf *out, const struct prec_build_id *id)
{
	prec_buf_u8(out, id->size);
	prec_buf_put(out, id->bytes, id->size);
}

static void read_build_id(struct prec_cursor *c, struct prec_build_id *id)
{
	struct prec_bytes bytes = prec_cursor_bytes(c, prec_cursor_u8(c));

	c->failed |= bytes.size > sizeof(id->bytes);
	*id = (struct prec_build_id){ .size = c->failed ? 0 : bytes.size };
	if (id->size)
		memcpy(id->bytes, bytes.data, id->size);
}

static int malformed(struct prec_error *err)
{
	return prec_fail(err, PREC_ERROR_MALFORMED, "a definition is malformed");
}

void prec_entry_event(uint32_t index, const struct prec_event *event, struct prec_buf *out)
{
	const char *const *texts[] = { PREC_EVENT_TEXTS(event) };
	size_t start = begin_entry(ENTRY_EVENT, out);
	uint64_t scale;

	memcpy(&scale, &event->scale, sizeof(scale));
	prec_buf_u32(out, index);
	prec_buf_u32(out, event->leader);
	prec_buf_u32(out, event->flags);
	prec_buf_u64(out, scale);
	prec_buf_u32(out, event->stored_attr.size);
	prec_buf_put(out, event->stored_attr.data, event->stored_attr.size);
	for (size_t i = 0; i < PREC_COUNT_OF(texts); i++)
		prec_buf_string(out, *texts[i]);
	end_entry(start, out);
}

static int read_event(struct prec_cursor *c, struct prec_definitions *defs, struct prec_error *err)
{
	struct prec_event event = { 0 };
	const char **texts[] = { PREC_EVENT_TEXTS(&event) };
	uint32_t index = prec_cursor_u32(c);

	event.leader = prec_cursor_u32(c);
	event.flags = prec_cursor_u32(c);
	uint64_t scale = prec_cursor_u64(c);

	memcpy(&event.scale, &scale, sizeof(scale));
	event.stored_attr = prec_cursor_bytes(c, prec_cursor_u32(c));
	for (size_t i = 0; i < PREC_COUNT_OF(texts); i++)
		*texts[i] = optional_text(c);
	if (c->failed || event.stored_attr.size < PREC_ATTR_MIN_BYTES)
		return malformed(err);
	/* Checkpoints repeat events, which never change. */
	if (index < defs->events.count && defs->events.items[index].stored_attr.size)
		return 0;
	return prec_events_set(&defs->events, index, &event, err);
}

void prec_entry_id(const struct prec_id *id, struct prec_buf *out)
{
	size_t start = begin_entry(ENTRY_ID, out);

	prec_buf_u64(out, id->id);
	prec_buf_u32(out, id->event);
	prec_buf_u32(out, id->cpu);
	prec_buf_u32(out, id->tid);
	end_entry(start, out);
}

static int read_id(struct prec_cursor *c, struct prec_definitions *defs, struct prec_error *err)
{
	struct prec_id id = { .id = prec_cursor_u64(c) };

	id.event = prec_cursor_u32(c);
	id.cpu = (int32_t)prec_cursor_u32(c);
	id.tid = (int32_t)prec_cursor_u32(c);
	return c->failed ? malformed(err) : prec_events_add_id(&defs->events, id, err);
}

void prec_entry_fact(const struct prec_fact *fact, struct prec_buf *out)
{
	size_t start = begin_entry(ENTRY_FACT, out);

	prec_buf_string(out, fact->key);
	prec_buf_string(out, fact->value);
	end_entry(start, out);
}

static int read_fact(struct prec_cursor *c, struct prec_definitions *defs, struct prec_error *err)
{
	const char *key = prec_cursor_cstr(c);
	const char *value = prec_cursor_cstr(c);

	return c->failed ? malformed(err) : prec_definitions_set_fact(defs, key, value, err);
}

void prec_entry_binary(const struct prec_binary *binary, struct prec_buf *out)
{
	size_t start = begin_entry(ENTRY_BINARY, out);

	prec_buf_string(out, binary->path);
	prec_buf_u32(out, binary->major);
	prec_buf_u32(out, binary->minor);
	prec_buf_u64(out, binary->inode);
	prec_buf_u64(out, binary->generation);
	put_build_id(out, &binary->build_id);
	prec_buf_u64(out, binary->file_size);
	prec_buf_u64(out, binary->mtime_ns);
	prec_buf_u64(out, binary->digest);
	prec_buf_u32(out, binary->machine);
	prec_buf_u32(out, binary->flags);
	prec_buf_u32(out, binary->segment_count);
	for (size_t i = 0; i < binary->segment_count; i++) {
		prec_buf_u64(out, binary->segments[i].offset);
		prec_buf_u64(out, binary->segments[i].address);
		prec_buf_u64(out, binary->segments[i].file_size);
		prec_buf_u64(out, binary->segments[i].memory_size);
		prec_buf_u32(out, binary->segments[i].flags);
	}
	end_entry(start, out);
}

static int read_binary(struct prec_cursor *c, struct prec_definitions *defs, struct prec_error *err)
{
	struct prec_segment segments[PREC_MAX_SEGMENTS];
	struct prec_binary binary = { .path = prec_cursor_cstr(c), .segments = segments };

	binary.major = prec_cursor_u32(c);
	binary.minor = prec_cursor_u32(c);
	binary.inode = prec_cursor_u64(c);
	binary.generation = prec_cursor_u64(c);
	read_build_id(c, &binary.build_id);
	binary.file_size = prec_cursor_u64(c);
	binary.mtime_ns = prec_cursor_u64(c);
	binary.digest = prec_cursor_u64(c);
	binary.machine = prec_cursor_u32(c);
	binary.flags = prec_cursor_u32(c);
	binary.segment_count = prec_cursor_u32(c);
	if (binary.segment_count > PREC_MAX_SEGMENTS)
		return malformed(err);
	for (size_t i = 0; i < binary.segment_count; i++) {
		segments[i].offset = prec_cursor_u64(c);
		segments[i].address = prec_cursor_u64(c);
		segments[i].file_size = prec_cursor_u64(c);
		segments[i].memory_size = prec_cursor_u64(c);
		segments[i].flags = prec_cursor_u32(c);
	}
	return c->failed ? malformed(err) : prec_definitions_add_binary(defs, &binary, err);
}

void prec_entry_problem(const struct prec_problem *problem, struct prec_buf *out)
{
	size_t start = begin_entry(ENTRY_PROBLEM, out);

	prec_buf_string(out, problem->kind);
	prec_buf_string(out, problem->subject);
	prec_buf_string(out, problem->message);
	prec_buf_u64(out, problem->count);
	end_entry(start, out);
}

static int read_problem(struct prec_cursor *c, struct prec_definitions *defs,
			struct prec_error *err)
{
	struct prec_problem problem = { .kind = prec_cursor_cstr(c) };

	problem.subject = optional_text(c);
	problem.message = prec_cursor_cstr(c);
	problem.count = prec_cursor_u64(c);
	if (c->failed)
		return malformed(err);
	const struct prec_problem *known = prec_definitions_problem(defs, problem.kind);

	/* A copy repeats its original's flaws, to which this reading may have added its own. */
	if (known && known->count > problem.count && !problem.subject &&
	    prec_problem_is(known, PREC_FLAW))
		return 0;
	return prec_definitions_set_problem(defs, &problem, err);
}

int prec_entries_read(struct prec_bytes body, struct prec_definitions *defs, struct prec_error *err)
{
	static int (*const readers[])(struct prec_cursor *, struct prec_definitions *,
				      struct prec_error *) = {
		[ENTRY_EVENT] = read_event,	[ENTRY_ID] = read_id,
		[ENTRY_FACT] = read_fact,	[ENTRY_BINARY] = read_binary,
		[ENTRY_PROBLEM] = read_problem,
	};
	struct prec_cursor c = prec_cursor_over(body.data, body.size, false);

	while (prec_cursor_left(&c)) {
		uint32_t kind = prec_cursor_u32(&c);
		struct prec_cursor entry = prec_cursor_split(&c, prec_cursor_u32(&c));

		if (c.failed)
			return malformed(err);
		if (kind < PREC_COUNT_OF(readers) && readers[kind] &&
		    readers[kind](&entry, defs, err))
			return -1;
	}
	return 0;
}

void prec_attachment_info_write(const struct prec_attachment_info *info, struct prec_buf *out)
{
	prec_buf_u32(out, info->kind);
	prec_buf_u32(out, info->pid);
	prec_buf_u64(out, info->time);
	prec_buf_u64(out, info->inode);
	put_build_id(out, &info->build_id);
	prec_buf_string(out, info->name);
	if (info->start)
		prec_buf_u64(out, info->start);
}

void prec_attachment_info_read(struct prec_cursor *c, struct prec_attachment_info *ret)
{
	ret->kind = prec_cursor_u32(c);
	ret->pid = (int32_t)prec_cursor_u32(c);
	ret->time = prec_cursor_u64(c);
	ret->inode = prec_cursor_u64(c);
	read_build_id(c, &ret->build_id);
	ret->name = prec_cursor_cstr(c);
	ret->start = prec_cursor_left(c) >= sizeof(ret->start) ? prec_cursor_u64(c) : 0;
}
