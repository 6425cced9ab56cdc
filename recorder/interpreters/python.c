#include "recorder/interpreters/python.h"

#include <sys/param.h>

#include "libformat/base/io.h"
#include "libformat/binary/elf_symtab.h"
#include "recorder/system/pseudofs.h"

enum {
	FIRST_MINOR = 10,
	FIRST_WITH_PERF_MAP = 12,
	FIRST_TO_LIST_OFFSETS = 13,
	LAST_MINOR = 14,
	FINAL_RELEASE = 0xf0,
	/* The words that _Py_DebugOffsets begins with, after its cookie. */
	LISTED_VERSION = 1,
	LISTED_FREE_THREADED,
	LISTED_WORDS = 96,
	MAX_PROC_BYTES = 1 << 20,
};

enum landmark {
	RUNTIME,
	EVALUATOR,
	VERSION,
	NEW_IN_3_10,
	ANY_VERSION,
	TRACES_REFERENCES, /* Such a build's objects have a longer head. */
	LANDMARK_COUNT,
};

static const char *const landmarks[LANDMARK_COUNT] = {
	"_PyRuntime",  "_PyEval_EvalFrameDefault", "Py_Version",
	"PyIter_Send", "PyEval_EvalFrameEx",	   "_Py_PrintReferences",
};

/* The table is read and not mapped, since the file may shrink. */
static int find_landmarks(struct elf_file *file, uint32_t type, struct elf_symbol *found,
			  struct prec_error *err)
{
	struct prec_buf rooms[2] = { 0 };
	struct elf_symtab table = { 0 };
	struct elf_symbol symbol;
	int result = elf_symtab_read(file, type, rooms, &table, err);

	for (size_t i = 0; !result && elf_symtab_get(&table, i, &symbol); i++)
		for (size_t j = 0; symbol.section && j < LANDMARK_COUNT; j++)
			if (!strcmp(symbol.name, landmarks[j]))
				found[j] = symbol;
	prec_buf_free(&rooms[0]);
	prec_buf_free(&rooms[1]);
	return result;
}

/* What the file has at @address; zeros if nothing. */
static void read_words(const struct elf_file *file, const struct elf_section *section,
		       uint64_t address, uint64_t *words, size_t count)
{
	if (section && section->type != SHT_NOBITS)
		prec_read_at(file->fd, words, count * sizeof(*words),
			     section->offset + (address - section->address));
}

static bool take_layout(unsigned minor, const uint64_t *listed, struct python_layout *ret)
{
	uint64_t largest = 0;

#define OFFSET_OF(member, ...)                                                \
	ret->member = (const uint16_t[]){ __VA_ARGS__ }[minor - FIRST_MINOR]; \
	if (minor >= FIRST_TO_LIST_OFFSETS && ret->member) {                  \
		largest = MAX(largest, listed[ret->member]);                  \
		ret->member = listed[ret->member];                            \
	}
#include "recorder/bpf/programs/python.def"
#undef OFFSET_OF
	ret->minor = minor;
	/* What says whether a string is interned comes first: two bits, or else a byte. */
	ret->text_kind_shift = minor >= 14 && listed[LISTED_FREE_THREADED] ? 8 : 2;
	return largest <= UINT16_MAX &&
	       MAX(ret->code_end, ret->thread_id + sizeof(uint64_t)) < STRUCT_BYTES;
}

static int take_version(uint64_t version, const uint64_t *listed, bool is_unusual,
			struct python_layout *ret, struct prec_error *err)
{
	unsigned major = version >> 24 & 0xff, minor = version >> 16 & 0xff;

	if (!version)
		return prec_fail(err, PREC_ERROR_LIMIT,
				 "its Python is older than 3.%d, or does not say its version",
				 FIRST_MINOR);
	if (major != 3 || minor < FIRST_MINOR || minor > LAST_MINOR ||
	    (version & 0xff) != FINAL_RELEASE)
		return prec_fail(err, PREC_ERROR_LIMIT,
				 "it is Python %u.%u%s, and rec knows the releases of 3.%d to 3.%d",
				 major, minor,
				 (version & 0xff) == FINAL_RELEASE ? "" : " before its release",
				 FIRST_MINOR, LAST_MINOR);
	if (is_unusual || (minor >= FIRST_TO_LIST_OFFSETS && listed[LISTED_VERSION] != version) ||
	    !take_layout(minor, listed, ret))
		return prec_fail(err, PREC_ERROR_LIMIT,
				 "it is a build of Python 3.%u that rec does not know", minor);
	return 1;
}

/* From 3.10 on, even a stripped file has a section for the runtime. */
int python_recognize(struct elf_file *file, struct interpreter_image *ret, struct prec_error *err)
{
	const struct elf_section *runtime = elf_file_section(file, ".PyRuntime");
	struct elf_symbol found[LANDMARK_COUNT] = { 0 };
	uint64_t listed[LISTED_WORDS] = { 0 }, version = 0;

	if (!runtime && !strstr(basename(file->source), "python"))
		return 0;
	if (find_landmarks(file, SHT_DYNSYM, found, err) ||
	    (runtime && !found[EVALUATOR].section && find_landmarks(file, SHT_SYMTAB, found, err)))
		return -1;
	if (!runtime && !found[ANY_VERSION].section)
		return 0;
	if (file->word_size != sizeof(uint64_t))
		return prec_fail(err, PREC_ERROR_LIMIT, "it is a 32-bit build");
	if (found[RUNTIME].section)
		runtime = found[RUNTIME].section;
	*ret = (struct interpreter_image){
		.runtime = found[RUNTIME].section || !runtime ? found[RUNTIME].value
							      : runtime->address,
		.evaluator = found[EVALUATOR].value,
		.evaluator_end = found[EVALUATOR].value + found[EVALUATOR].size,
	};
	read_words(file, runtime, ret->runtime, listed, LISTED_WORDS);
	read_words(file, found[VERSION].section, found[VERSION].value, &version, 1);
	if (!version && !memcmp(listed, "xdebugpy", sizeof(*listed)))
		version = listed[LISTED_VERSION];
	if (!version && found[NEW_IN_3_10].section)
		version = 3 << 24 | FIRST_MINOR << 16 | FINAL_RELEASE;
	return take_version(version, listed, found[TRACES_REFERENCES].section, &ret->python, err);
}

static bool proc_file_has(pid_t pid, const char *name, const char *text, size_t size)
{
	struct prec_buf words = { 0 };
	bool has = pseudofs_read_all(&words, MAX_PROC_BYTES, AT_FDCWD, "/proc/%d/%s", pid, name) &&
		   memmem(words.data, words.size, text, size);

	prec_buf_free(&words);
	return has;
}

#define PROC_FILE_HAS(pid, name, text) proc_file_has(pid, name, text, sizeof(text) - 1)

bool python_writes_perf_map(const struct interpreter_image *image, pid_t pid)
{
	if (image->python.minor < FIRST_WITH_PERF_MAP)
		return false;
	return PROC_FILE_HAS(pid, "cmdline", "X\0perf") || PROC_FILE_HAS(pid, "cmdline", "Xperf") ||
	       PROC_FILE_HAS(pid, "environ", "PYTHONPERFSUPPORT=1") ||
	       PROC_FILE_HAS(pid, "environ", "PYTHON_PERF_JIT_SUPPORT=1");
}

/* In 3.10, the table has pairs of bytes: of code, and of lines to go on by. */
static uint32_t line_by_pairs(struct prec_cursor c, uint32_t line, uint32_t position)
{
	for (uint64_t end = 0; prec_cursor_left(&c) >= 2;) {
		end += prec_cursor_u8(&c);
		int8_t step = (int8_t)prec_cursor_u8(&c);

		line += step == INT8_MIN ? 0 : step;
		if (2 * (uint64_t)position < end)
			return step == INT8_MIN ? 0 : line;
	}
	return 0;
}

/* Six bits a byte, lowest first. The lowest of all is the sign. */
static int32_t take_step(struct prec_cursor *c)
{
	uint32_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; byte & 0x40 && shift < 32; shift += 6) {
		byte = prec_cursor_u8(c);
		value |= (uint32_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
}

/* An entry begins with the only byte that has the top bit, its form, and its instructions less 1.
 */
static uint32_t line_by_entries(struct prec_cursor c, uint32_t line, uint32_t position)
{
	enum {
		SAME_LINE = 10,
		WITH_STEP = 13,
		NO_LINE = 15
	};

	for (uint64_t end = 0; prec_cursor_left(&c);) {
		uint8_t head = prec_cursor_u8(&c), form = head >> 3 & 15;

		if (!(head & 0x80))
			continue;
		end += (head & 7) + 1;
		if (form > SAME_LINE && form != NO_LINE)
			line += form < WITH_STEP ? form - SAME_LINE : take_step(&c);
		if (position < end)
			return form == NO_LINE || c.failed ? 0 : line;
	}
	return 0;
}

uint32_t python_line(unsigned minor, struct prec_bytes table, uint32_t first_line,
		     uint32_t position)
{
	struct prec_cursor c = prec_cursor_over(table.data, table.size, false);

	return (minor == FIRST_MINOR ? line_by_pairs : line_by_entries)(c, first_line, position);
}

/* That is UTF-8, but for the surrogates that stand for the bytes of a path that is not. */
void python_put_text(struct prec_buf *out, struct prec_bytes text, size_t width)
{
	struct prec_cursor c = prec_cursor_over(text.data, text.size, PREC_HOST_BIG_ENDIAN);

	while ((width == 1 || width == 2 || width == 4) && prec_cursor_left(&c) >= width) {
		uint32_t code = prec_cursor_uint(&c, width);
		int more = code < 0x80 || code >> 7 == 0xdc80 >> 7
				   ? 0
				   : 1 + (code >= 0x800) + (code >= 0x10000);

		code = code ? code : '?';
		prec_buf_u8(out, more ? 0xff80 >> more | code >> 6 * more : code);
		while (more--)
			prec_buf_u8(out, 0x80 | (code >> 6 * more & 0x3f));
	}
}
