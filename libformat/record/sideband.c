#include "libformat/record/sideband.h"

#include "libformat/base/limits.h"
#include "libformat/record/member.h"

enum {
	BPF_TAG_BYTES = 8,
	MAX_FIELDS = 13,
};

enum shape {
	SHAPE_INTEGER,
	SHAPE_NAME,	/* Text and a NUL, padded to a whole word. */
	SHAPE_BUILD_ID, /* A length, three spare bytes, and room for 20. */
	SHAPE_WORDS,	/* A count, then that many items of `width` words. */
	SHAPE_TAG,
	SHAPE_POKE, /* old_length + new_length bytes, padded to a whole word. */
	SHAPE_READ,
};

/* An MMAP2 has either a build id or an inode. */
enum presence {
	ALWAYS,
	WITH_BUILD_ID,
	WITHOUT_BUILD_ID,
};

struct field {
	const char *name;
	enum shape shape;
	enum prec_value_kind kind;
	uint8_t width;
	struct prec_member member;
	enum presence presence;
};

/* clang-format off */
#define INTEGER(label, field, bytes, style) \
	.name = (label), .kind = PREC_VALUE_##style, .width = (bytes), \
	.member = PREC_MEMBER(struct prec_sideband, field)
#define I32(field) { INTEGER(#field, field, 4, SIGNED) }
#define U32(field) { INTEGER(#field, field, 4, UNSIGNED) }
#define U64(field) { INTEGER(#field, field, 8, UNSIGNED) }
#define HEX(field) { INTEGER(#field, field, 8, HEX) }
#define INODE(field, bytes) { INTEGER(#field, field, bytes, UNSIGNED), .presence = WITHOUT_BUILD_ID }
#define OTHER(label, form) { .name = (label), .shape = SHAPE_##form }
#define WORDS(label, each) { .name = (label), .shape = SHAPE_WORDS, .width = (each) }

static const struct record_def {
	uint32_t type;
	const char *name;
	struct field fields[MAX_FIELDS];
} defs[] = {
	{ PERF_RECORD_MMAP, "MMAP",
	  { I32(pid), I32(tid), HEX(address), HEX(length), HEX(pgoff), OTHER("filename", NAME) } },
	{ PERF_RECORD_LOST, "LOST", { U64(id), U64(lost) } },
	{ PERF_RECORD_COMM, "COMM", { I32(pid), I32(tid), OTHER("comm", NAME) } },
	{ PERF_RECORD_EXIT, "EXIT", { I32(pid), I32(ppid), I32(tid), I32(ptid), U64(time) } },
	{ PERF_RECORD_THROTTLE, "THROTTLE", { U64(time), U64(id), U64(stream_id) } },
	{ PERF_RECORD_UNTHROTTLE, "UNTHROTTLE", { U64(time), U64(id), U64(stream_id) } },
	{ PERF_RECORD_FORK, "FORK", { I32(pid), I32(ppid), I32(tid), I32(ptid), U64(time) } },
	{ PERF_RECORD_READ, "READ", { I32(pid), I32(tid), OTHER("read", READ) } },
	{ PERF_RECORD_SAMPLE, "SAMPLE", { { 0 } } },
	{ PERF_RECORD_MMAP2, "MMAP2",
	  { I32(pid), I32(tid), HEX(address), HEX(length), HEX(pgoff),
	    INODE(major, 4), INODE(minor, 4), INODE(inode, 8), INODE(generation, 8),
	    { .name = "build_id", .shape = SHAPE_BUILD_ID, .presence = WITH_BUILD_ID },
	    U32(prot), { INTEGER("flags", flags, 4, HEX) }, OTHER("filename", NAME) } },
	{ PERF_RECORD_AUX, "AUX",
	  { { INTEGER("offset", address, 8, HEX) }, { INTEGER("size", length, 8, UNSIGNED) },
	    HEX(flags) } },
	{ PERF_RECORD_ITRACE_START, "ITRACE_START", { I32(pid), I32(tid) } },
	{ PERF_RECORD_LOST_SAMPLES, "LOST_SAMPLES", { U64(lost) } },
	{ PERF_RECORD_SWITCH, "SWITCH", { { 0 } } },
	{ PERF_RECORD_SWITCH_CPU_WIDE, "SWITCH_CPU_WIDE",
	  { { INTEGER("next_prev_pid", pid, 4, SIGNED) },
	    { INTEGER("next_prev_tid", tid, 4, SIGNED) } } },
	{ PERF_RECORD_NAMESPACES, "NAMESPACES", { I32(pid), I32(tid), WORDS("namespaces", 2) } },
	{ PERF_RECORD_KSYMBOL, "KSYMBOL",
	  { HEX(address), U32(length), { INTEGER("ksym_type", kind, 2, UNSIGNED) },
	    { INTEGER("flags", flags, 2, HEX) }, OTHER("name", NAME) } },
	{ PERF_RECORD_BPF_EVENT, "BPF_EVENT",
	  { { INTEGER("bpf_type", kind, 2, UNSIGNED) }, { INTEGER("flags", flags, 2, HEX) },
	    U32(id), OTHER("tag", TAG) } },
	{ PERF_RECORD_CGROUP, "CGROUP", { U64(id), OTHER("path", NAME) } },
	{ PERF_RECORD_TEXT_POKE, "TEXT_POKE",
	  { HEX(address), { INTEGER("old_length", old_length, 2, UNSIGNED) },
	    { INTEGER("new_length", new_length, 2, UNSIGNED) }, OTHER("bytes", POKE) } },
	{ PREC_RECORD_AUX_OUTPUT_HW_ID, "AUX_OUTPUT_HW_ID", { { INTEGER("hw_id", id, 8, UNSIGNED) } } },
	{ PREC_RECORD_CALLCHAIN_DEFERRED, "CALLCHAIN_DEFERRED",
	  { { INTEGER("cookie", id, 8, HEX) }, WORDS("callchain", 1) } },
	{ PREC_RECORD_COUNT, "COUNT",
	  { U64(time), U32(event), I32(cpu), I32(pid), I32(tid), U64(value), U64(enabled),
	    U64(running), HEX(flags) } },
	{ PREC_RECORD_GAP_BEGIN, "GAP_BEGIN", { U64(time) } },
	{ PREC_RECORD_GAP_END, "GAP_END", { U64(time) } },
	{ PREC_RECORD_PAUSE, "PAUSE", { U64(time), HEX(flags) } },
	{ PREC_RECORD_RESUME, "RESUME", { U64(time), HEX(flags) } },
	{ PREC_RECORD_DAMAGE, "DAMAGE", { U64(time), HEX(flags) } },
	{ PREC_RECORD_WAITING, "WAITING",
	  { U64(time), I32(pid), I32(tid), { INTEGER("since", value, 8, UNSIGNED) }, HEX(flags) } },
	{ PREC_RECORD_UNSEEN, "UNSEEN", { U64(time), I32(tid), U32(flags) } },
};
/* clang-format on */

static const struct record_def *find_def(uint32_t type)
{
	for (size_t i = 0; i < PREC_COUNT_OF(defs); i++)
		if (defs[i].type == type)
			return &defs[i];
	return NULL;
}

const char *prec_record_type_name(uint32_t type)
{
	const struct record_def *def = find_def(type);

	return def ? def->name : NULL;
}

/* The field after @field (NULL: the first) that a record with this @misc has; NULL at the end. */
static const struct field *next_field(const struct record_def *def, const struct field *field,
				      uint16_t misc)
{
	enum presence absent = misc & PREC_MISC_MMAP_BUILD_ID ? WITHOUT_BUILD_ID : WITH_BUILD_ID;

	for (field = field ? field + 1 : def->fields; field < def->fields + MAX_FIELDS; field++)
		if (field->name && field->presence != absent)
			return field;
	return NULL;
}

static void parse_field(struct prec_cursor *c, const struct field *field,
			const struct prec_attr *attr, struct prec_sideband *body)
{
	size_t size;

	switch (field->shape) {
	case SHAPE_INTEGER:
		prec_member_set(body, field->member, prec_cursor_uint(c, field->width));
		break;
	case SHAPE_NAME:
		body->name = prec_cursor_cstr(c);
		break;
	case SHAPE_BUILD_ID:
		size = prec_cursor_u8(c);
		prec_cursor_take(c, 3);
		body->build_id = prec_cursor_bytes(c, PREC_SHORT_BUILD_ID_BYTES);
		if (size < body->build_id.size)
			body->build_id.size = size;
		break;
	case SHAPE_WORDS:
		body->words = prec_cursor_words(c, prec_cursor_u64(c), field->width);
		break;
	case SHAPE_TAG:
		body->bytes = prec_cursor_bytes(c, BPF_TAG_BYTES);
		break;
	case SHAPE_POKE:
		body->bytes = prec_cursor_bytes(c, body->old_length + body->new_length);
		break;
	case SHAPE_READ:
		prec_read_parse(c, attr ? attr->read_format : 0, &body->read);
		break;
	}
}

size_t prec_sideband_trailer_at(const uint8_t *record, size_t trailer_size, bool big_endian)
{
	struct prec_header header = prec_header_load(record, big_endian);
	size_t at_end = header.size - trailer_size;

	if (header.type != PERF_RECORD_KSYMBOL && header.type != PERF_RECORD_BPF_EVENT &&
	    header.type != PERF_RECORD_TEXT_POKE)
		return at_end;

	const struct record_def *def = find_def(header.type);
	struct prec_cursor c = prec_cursor_over(record, at_end, big_endian);
	struct prec_sideband body = { 0 };

	prec_cursor_take(&c, PREC_HEADER_BYTES);
	for (const struct field *f = NULL; (f = next_field(def, f, header.misc));)
		parse_field(&c, f, NULL, &body);
	prec_cursor_take(&c, -c.pos % 8);
	return c.failed ? at_end : c.pos;
}

/* A minor number has 20 bits, an inode's is not 0, and a generation has 32 bits. */
uint16_t prec_sideband_misc(const struct prec_attr *attr, const uint8_t *record, bool big_endian)
{
	struct prec_header header = prec_header_load(record, big_endian);

	if (header.type != PERF_RECORD_MMAP2 || header.size < 64 || !attr || attr->build_id ||
	    prec_load32(record + 44, big_endian) >> 20 || !prec_load64(record + 48, big_endian) ||
	    prec_load64(record + 56, big_endian) >> 32)
		return header.misc;
	return header.misc & ~PREC_MISC_MMAP_BUILD_ID;
}

const char *prec_sideband_parse(const struct prec_attr *attr, const uint8_t *record,
				bool big_endian, struct prec_sideband *body,
				struct prec_sample *trailer)
{
	struct prec_header header = prec_header_load(record, big_endian);
	uint16_t misc = prec_sideband_misc(attr, record, big_endian);
	const struct record_def *def = find_def(header.type);

	if (header.type >= PREC_RECORD_USER_START)
		attr = NULL;
	size_t trailer_size = prec_trailer_size(attr);

	*body = (struct prec_sideband){ 0 };
	if (header.size < PREC_HEADER_BYTES + trailer_size)
		return "sample_id";
	struct prec_cursor c = prec_cursor_over(record, header.size - trailer_size, big_endian);

	c.pos = PREC_HEADER_BYTES;
	for (const struct field *f = NULL; (f = next_field(def, f, misc));) {
		parse_field(&c, f, attr, body);
		if (c.failed)
			return f->name;
	}
	size_t trailer_at = prec_sideband_trailer_at(record, trailer_size, big_endian);

	c = prec_cursor_over(record + trailer_at, trailer_size, big_endian);
	prec_trailer_parse(attr, &c, trailer);
	return NULL;
}

static void write_field(const struct field *field, const struct prec_sideband *body,
			struct prec_buf *out)
{
	size_t size;

	switch (field->shape) {
	case SHAPE_INTEGER:
		prec_buf_uint(out, field->width, prec_member_get(body, field->member));
		break;
	case SHAPE_NAME:
		prec_buf_string(out, body->name);
		break;
	case SHAPE_BUILD_ID:
		size = body->build_id.size < PREC_SHORT_BUILD_ID_BYTES ? body->build_id.size
								       : PREC_SHORT_BUILD_ID_BYTES;
		prec_buf_u8(out, size);
		prec_buf_zeros(out, 3);
		prec_buf_put(out, body->build_id.data, size);
		prec_buf_zeros(out, PREC_SHORT_BUILD_ID_BYTES - size);
		break;
	case SHAPE_WORDS:
		prec_buf_u64(out, body->words.count / field->width);
		prec_buf_words(out, body->words);
		break;
	case SHAPE_TAG:
		prec_buf_put(out, body->bytes.data, body->bytes.size);
		prec_buf_zeros(out, body->bytes.size ? 0 : BPF_TAG_BYTES);
		break;
	case SHAPE_POKE:
		prec_buf_put(out, body->bytes.data, body->bytes.size);
		break;
	case SHAPE_READ:
		prec_read_write(&body->read, out);
		break;
	}
}

bool prec_sideband_write(uint32_t type, uint16_t misc, const struct prec_sideband *body,
			 const struct prec_attr *attr, const struct prec_sample *trailer,
			 struct prec_buf *out)
{
	static const struct prec_sample zeros;
	const struct record_def *def = find_def(type);
	size_t start = prec_record_begin(out, type, misc);

	for (const struct field *f = NULL; (f = next_field(def, f, misc));)
		write_field(f, body, out);
	prec_buf_zeros(out, (start - out->size) % 8);
	if (type < PREC_RECORD_USER_START)
		prec_trailer_write(attr, trailer ? trailer : &zeros, out);
	return prec_record_end(out, start);
}

static void visit_field(const struct field *field, const struct prec_sideband *body,
			const struct prec_visitor *v)
{
	uint64_t number;

	switch (field->shape) {
	case SHAPE_INTEGER:
		number = prec_member_get(body, field->member);
		prec_visit(v, field->kind, field->name,
			   field->kind == PREC_VALUE_SIGNED ? (uint64_t)(int32_t)number : number);
		break;
	case SHAPE_NAME:
		prec_visit_bytes(v, PREC_VALUE_TEXT, field->name, prec_bytes_of(body->name));
		break;
	case SHAPE_BUILD_ID:
		prec_visit_bytes(v, PREC_VALUE_BYTES, field->name, body->build_id);
		break;
	case SHAPE_WORDS:
		prec_visit_words(v, field->name, body->words);
		break;
	case SHAPE_TAG:
	case SHAPE_POKE:
		prec_visit_bytes(v, PREC_VALUE_BYTES, field->name, body->bytes);
		break;
	case SHAPE_READ:
		prec_read_visit(&body->read, v);
		break;
	}
}

void prec_sideband_visit(uint32_t type, uint16_t misc, const struct prec_sideband *body,
			 const struct prec_visitor *visitor)
{
	const struct record_def *def = find_def(type);

	for (const struct field *f = NULL; (f = next_field(def, f, misc));)
		visit_field(f, body, visitor);
}
