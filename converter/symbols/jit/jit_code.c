/* Parsers for perf-PID.map and jitdump. A runtime may still be writing either when it is read. */
#include "converter/symbols/jit/jit_code.h"

#include "converter/symbols/jit/jit_times.h"
#include "libformat/base/text.h"
#include "libformat/binary/listing.h"

#define JITDUMP_MAGIC 0x4A695444
#define JITDUMP_HEADER_BYTES 40
#define JITDUMP_RECORD_HEADER_BYTES 16
#define JITDUMP_RAW_TICKS 1
#define JITDUMP_ALIGNMENT 8
#define JITDUMP_SAME_FILE "\xff"

/* One function's unwind rules that are larger than this are not used. */
#define MAX_EH_FRAME_BYTES (64 << 10)

/* V8 signs its header so. It numbers lines by where `perf inject` puts code: after an ELF header.
 */
#define V8_SIGNATURE 0xDEADBEEF
#define V8_LINE_SHIFT 0x40

enum jitdump_record {
	JITDUMP_LOAD = 0,
	JITDUMP_MOVE = 1,
	JITDUMP_LINES = 2,
	JITDUMP_UNWINDING = 4,
};

struct line_entry {
	uint64_t address;
	int32_t line;
	const char *file;
};

struct jitdump {
	struct pool *pool;
	struct jit_code *code;
	struct jitdump_header header;
	int32_t pid;
	bool has_pids;
	struct prec_map by_index; /* From the runtime's number for a function to ours. */
	struct prec_cursor lines; /* For the next function, if that is at `lines_address`. */
	uint64_t lines_address;
	struct prec_bytes eh_frame; /* For the next function. */
};

static void add_function(struct pool *pool, struct jit_code *code,
			 const struct jit_function *function)
{
	if (pool_grow(pool, code->items, code->capacity, code->count + 1))
		code->items[code->count++] = *function;
}

size_t jit_map_parse(struct pool *pool, struct prec_buf *text, struct jit_code *code)
{
	struct listing listing;
	struct listed_symbol symbol;

	pool_check(pool, listing_begin(&listing, text));
	while (listing_next_sized(&listing, &symbol)) {
		struct jit_function function = {
			.address = symbol.address,
			.size = symbol.size,
			.name = symbol.name,
			.latest_ns = UINT64_MAX,
			.line_end = (uint32_t)(listing.next - (char *)text->data),
			.cut = listing.unterminated,
		};

		if (symbol.size > JIT_MAX_FUNCTION_BYTES)
			listing.bad_lines++;
		else
			add_function(pool, code, &function);
	}
	return listing.bad_lines;
}

static void add_numbered(struct jitdump *dump, const struct jit_function *function, uint64_t index)
{
	uint64_t *position = prec_map_insert(&dump->by_index, index);

	if (pool_check(dump->pool, position)) {
		*position = dump->code->count;
		add_function(dump->pool, dump->code, function);
	}
}

static struct line_entry next_line(struct prec_cursor *in)
{
	struct line_entry entry = { .address = prec_cursor_u64(in) };

	entry.line = (int32_t)prec_cursor_u32(in);
	prec_cursor_take(in, 4); /* discriminator */
	entry.file = prec_cursor_cstr(in);
	return entry;
}

static bool is_text(struct pool *pool, const char *name)
{
	struct prec_buf escaped = { 0 };

	prec_text_printable(&escaped, name, strlen(name));
	bool is_unchanged = pool_check(pool, !escaped.failed) && escaped.size == strlen(name);

	prec_buf_free(&escaped);
	return is_unchanged;
}

/* V8 can write stray memory for a file's name. A NUL in that puts every later entry out of step. */
static bool lines_are_sound(struct pool *pool, struct prec_cursor in)
{
	const char *checked = "";

	for (uint64_t count = prec_cursor_u64(&in); count; count--) {
		const char *file = next_line(&in).file;

		if (in.failed)
			return false;
		if (!strcmp(file, JITDUMP_SAME_FILE) || !strcmp(file, checked))
			continue;
		if (!is_text(pool, file))
			return false;
		checked = file;
	}
	if (prec_cursor_left(&in) >= JITDUMP_ALIGNMENT)
		return false;
	while (prec_cursor_left(&in))
		if (prec_cursor_u8(&in))
			return false;
	return !in.failed;
}

static bool parse_load(struct jitdump *dump, struct prec_cursor *in, uint64_t stamp)
{
	struct jit_function function = { .earliest_ns = stamp, .eh_frame = dump->eh_frame };

	dump->eh_frame = (struct prec_bytes){ 0 };
	int32_t pid = (int32_t)prec_cursor_u32(in);

	prec_cursor_take(in, 12); /* tid and vma */
	/* Some runtimes put another number there, but then in every record. */
	if (!dump->by_index.count)
		dump->has_pids = pid == dump->pid;
	function.child = dump->has_pids && pid != dump->pid ? pid : 0;
	function.address = prec_cursor_u64(in);
	function.size = prec_cursor_u64(in);
	uint64_t index = prec_cursor_u64(in);

	function.name = prec_cursor_cstr(in);
	if (in->failed || function.size > JIT_MAX_FUNCTION_BYTES)
		return false;
	if (dump->lines.size && dump->lines_address == function.address) {
		function.lines_damaged = !lines_are_sound(dump->pool, dump->lines);
		if (!function.lines_damaged)
			function.lines = dump->lines;
		function.lines_base = function.address + (dump->header.is_v8 ? V8_LINE_SHIFT : 0);
	}
	dump->lines = (struct prec_cursor){ 0 };
	add_numbered(dump, &function, index);
	return true;
}

static bool parse_move(struct jitdump *dump, struct prec_cursor *in, uint64_t stamp)
{
	prec_cursor_take(in, 24); /* pid, tid, vma and the old address */
	uint64_t address = prec_cursor_u64(in), size = prec_cursor_u64(in);
	uint64_t index = prec_cursor_u64(in);
	const uint64_t *position = prec_map_find(&dump->by_index, index);

	if (in->failed || !position || size > JIT_MAX_FUNCTION_BYTES)
		return false;
	struct jit_function function = dump->code->items[*position];

	if (size != function.size) /* The rules are placed by it. */
		function.eh_frame = (struct prec_bytes){ 0 };
	function.address = address;
	function.size = size;
	function.earliest_ns = stamp;
	function.lines_damaged = false; /* Its load has told of that. */
	add_numbered(dump, &function, index);
	return true;
}

/* An .eh_frame and then its index, of which one function has no need. */
static bool parse_unwinding(struct jitdump *dump, struct prec_cursor *in)
{
	uint64_t size = prec_cursor_u64(in), index_size = prec_cursor_u64(in);

	prec_cursor_take(in, 8); /* How much of it is mapped. */
	const uint8_t *table = prec_cursor_take(in, size);

	dump->eh_frame = (struct prec_bytes){ 0 };
	if (!table || index_size > size)
		return false;
	if (!in->big_endian && size - index_size <= MAX_EH_FRAME_BYTES)
		dump->eh_frame = (struct prec_bytes){ table, size - index_size };
	return true;
}

static bool parse_record(struct jitdump *dump, uint32_t kind, uint64_t time, struct prec_cursor *in)
{
	switch (kind) {
	case JITDUMP_LOAD:
		return parse_load(dump, in, time);
	case JITDUMP_MOVE:
		return parse_move(dump, in, time);
	case JITDUMP_LINES:
		dump->lines_address = prec_cursor_u64(in);
		dump->lines = *in;
		return !in->failed;
	case JITDUMP_UNWINDING:
		return parse_unwinding(dump, in);
	default:
		return true;
	}
}

static bool parse_header(struct jitdump *dump, struct prec_cursor *in)
{
	in->big_endian = in->size >= 4 && prec_load32(in->data, true) == JITDUMP_MAGIC;
	uint32_t magic = prec_cursor_u32(in);

	prec_cursor_take(in, 4); /* version */
	uint32_t size = prec_cursor_u32(in);

	prec_cursor_take(in, 4); /* machine */
	dump->header.is_v8 = prec_cursor_u32(in) == V8_SIGNATURE;
	dump->pid = (int32_t)prec_cursor_u32(in);
	dump->header.stamp = prec_cursor_u64(in);
	dump->header.has_ticks = prec_cursor_u64(in) & JITDUMP_RAW_TICKS;
	return magic == JITDUMP_MAGIC && size >= JITDUMP_HEADER_BYTES &&
	       prec_cursor_take(in, size - JITDUMP_HEADER_BYTES);
}

size_t jitdump_parse(struct pool *pool, struct prec_bytes bytes, struct jit_clock clock,
		     struct jit_code *code)
{
	struct prec_cursor in = prec_cursor_over(bytes.data, bytes.size, false);
	struct jitdump dump = { .pool = pool, .code = code };
	size_t bad_records = 0, first = code->count;

	if (!parse_header(&dump, &in))
		return bytes.size != 0;
	while (prec_cursor_left(&in) && !pool->failed) {
		uint32_t kind = prec_cursor_u32(&in), size = prec_cursor_u32(&in);
		uint64_t time = prec_cursor_u64(&in);

		if (size < JITDUMP_RECORD_HEADER_BYTES) {
			bad_records++;
			break;
		}
		struct prec_cursor body =
			prec_cursor_split(&in, size - JITDUMP_RECORD_HEADER_BYTES);

		bad_records += body.failed || !parse_record(&dump, kind, time, &body);
	}
	prec_map_free(&dump.by_index);
	if (code->count > first)
		jitdump_date(&dump.header, &clock, code->items + first, code->count - first);
	return bad_records;
}

struct source_line jitdump_line(struct pool *pool, const struct jit_function *function,
				uint64_t address)
{
	struct prec_cursor in = function->lines;
	uint64_t wanted = function->lines_base + (address - function->address);
	struct source_line found = { 0 };
	const char *file = NULL;

	for (uint64_t count = prec_cursor_u64(&in); count; count--) {
		struct line_entry entry = next_line(&in);

		if (in.failed || entry.address > wanted)
			break;
		if (strcmp(entry.file, JITDUMP_SAME_FILE) != 0)
			file = entry.file;
		found.file = file && *file && entry.line > 0 ? file : NULL;
		found.line = found.file ? (uint32_t)entry.line : 0;
	}
	found.file = pool_text(pool, found.file);
	return found;
}
