/*
 * What a perf.data says about the files that were mapped: build ids, and the symbols that
 * simpleperf and hiperf embed. It is gathered by path, and at the end becomes the recording's
 * binaries and attachments, in terms that owe nothing to those dialects.
 */
#include "libformat/perfdata/survey.h"
#include "libformat/record/mapping.h"
#include "libformat/record/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
	BUILD_ID_FIELD_BYTES = 24,
	/* simpleperf's mark on the mapping of a JIT-compiled method. */
	PROT_JIT_CODE = 0x4000,
	/* How far a kernel symbol with no size is taken to reach when the next is not near. */
	UNSIZED_SYMBOL_BYTES = 64 << 10,
};

struct prec_pd_file *prec_pd_file(struct prec_pd_survey *s, const void *path, size_t size)
{
	size_t known = s->paths.count;
	int64_t number = -1;

	if (known == PREC_MAX_DEFINITIONS) {
		prec_error_set(s->err, PREC_ERROR_LIMIT, 0, "the mapped files pass the limit of %d",
			       PREC_MAX_DEFINITIONS);
		return NULL;
	}
	if (prec_grow(s->files, s->file_capacity, known + 1))
		number = prec_intern_add(&s->paths, path, size);
	if (number < 0) {
		(void)prec_fail_memory(s->err);
		return NULL;
	}
	if ((size_t)number == known)
		s->files[known] =
			(struct prec_pd_file){ .path = (const char *)s->paths.items[known].data };
	return &s->files[number];
}

int prec_pd_add_symbol(struct prec_pd_survey *s, struct prec_pd_file *file, uint64_t address,
		       uint64_t size, struct prec_bytes name)
{
	/* Symbols travel as lines of text. */
	if (!name.size || memchr(name.data, '\n', name.size))
		return 0;
	const char *copy = prec_intern_bytes(&s->texts, name.data, name.size);

	if (!copy || !prec_grow(file->symbols, file->symbol_capacity, file->symbol_count + 1))
		return prec_fail_memory(s->err);
	file->symbols[file->symbol_count++] = (struct prec_pd_symbol){ address, size, copy };
	return 0;
}

/* An entry's body from its id on. */
static int read_build_id(struct prec_pd_survey *s, uint16_t misc, struct prec_cursor *c)
{
	static const uint8_t zeros[PREC_SHORT_BUILD_ID_BYTES];
	const uint8_t *id = prec_cursor_take(c, BUILD_ID_FIELD_BYTES);
	struct prec_binary binary = { .path = prec_cursor_cstr(c) };
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (c->failed || memcmp(id, zeros, sizeof(zeros)) == 0 ||
	    mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return 0;
	binary.build_id.size = id[PREC_SHORT_BUILD_ID_BYTES];
	if (!(misc & PREC_PD_MISC_BUILD_ID_SIZE) || !binary.build_id.size ||
	    binary.build_id.size > PREC_SHORT_BUILD_ID_BYTES) {
		binary.build_id.size = PREC_SHORT_BUILD_ID_BYTES;
		binary.flags = PREC_BINARY_PADDED_ID;
	}
	memcpy(binary.build_id.bytes, id, binary.build_id.size);
	if (mode == PERF_RECORD_MISC_KERNEL)
		binary.flags |= PREC_BINARY_KERNEL;

	struct prec_pd_file *file = prec_pd_file(s, binary.path, strlen(binary.path));

	if (!file)
		return -1;
	/* One path can have been several files, in different containers or at different times. */
	if (file->build_id.size && !prec_build_id_matches(&file->build_id, &binary.build_id))
		return prec_definitions_add_binary(&s->recording->defs, &binary, s->err);
	file->build_id = binary.build_id;
	file->flags = binary.flags;
	return 0;
}

int prec_pd_build_id_record(struct prec_pd_survey *s, uint16_t misc, struct prec_cursor *c)
{
	prec_cursor_take(c, 4); /* The machine's pid. */
	return read_build_id(s, misc, c);
}

static struct prec_cursor next_entry(struct prec_cursor *table, uint16_t *misc)
{
	prec_cursor_take(table, 4);
	*misc = prec_cursor_u16(table);
	uint16_t size = prec_cursor_u16(table);

	table->failed |= size < PREC_HEADER_BYTES;
	return prec_cursor_split(table, size - PREC_HEADER_BYTES);
}

/* Up to Linux 2.6.34 entries had no pid. Only the place of the kernel's name shows it. */
static bool lacks_pids(struct prec_cursor table)
{
	uint16_t misc;

	while (prec_cursor_left(&table)) {
		struct prec_cursor entry = next_entry(&table, &misc);

		prec_cursor_take(&entry, BUILD_ID_FIELD_BYTES);
		if (strcmp(prec_cursor_cstr(&entry), KERNEL_PATH) == 0)
			return true;
	}
	return false;
}

int prec_pd_build_ids(struct prec_pd_survey *s, struct prec_cursor *c)
{
	bool old = lacks_pids(*c);
	uint16_t misc;

	while (prec_cursor_left(c)) {
		struct prec_cursor entry = next_entry(c, &misc);

		if (old ? read_build_id(s, misc, &entry) : prec_pd_build_id_record(s, misc, &entry))
			return -1;
		c->failed |= entry.failed;
	}
	return 0;
}

/* The symbols of simpleperf's JIT code are run-time addresses, so its offsets are made so too. */
static int keep_jit_mapping(struct prec_pd_survey *s, const struct prec_pd_raw_record *record,
			    uint64_t address)
{
	enum {
		PGOFF_OFFSET = 32
	};

	prec_buf_put(&s->rewritten, record->bytes.data, record->bytes.size);
	prec_buf_fill_in(&s->rewritten, PGOFF_OFFSET, 8, address);
	return prec_pd_keep_rewritten(s);
}

int prec_pd_mapping(struct prec_pd_survey *s, const struct prec_pd_input *input,
		    const struct prec_pd_raw_record *record)
{
	struct prec_record parsed;
	const struct prec_sideband *map = &parsed.sideband;

	if (record->header.misc & PERF_RECORD_MISC_MMAP_DATA ||
	    prec_record_parse(s->events, record->bytes.data, &parsed) != PREC_PARSED)
		return prec_pd_keep(s, input, record);
	struct prec_pd_file *file = prec_pd_file(s, map->name, strlen(map->name));

	if (!file)
		return -1;
	if (map->prot & PROT_JIT_CODE && s->features[PREC_PD_SIMPLEPERF_META_INFO].present) {
		file->holds_jit_code = true;
		return keep_jit_mapping(s, record, map->address);
	}
	if (!file->mapped && (parsed.type == PERF_RECORD_MMAP || map->prot & PROT_EXEC)) {
		file->mapped = true;
		file->map_address = map->address;
		file->map_size = map->length;
		file->map_offset = map->pgoff;
	}
	return prec_pd_keep(s, input, record);
}

static int compare_symbols(const void *a, const void *b)
{
	const struct prec_pd_symbol *left = a, *right = b;

	if (left->address != right->address)
		return left->address < right->address ? -1 : 1;
	return strcmp(left->name, right->name);
}

/* The list has every kernel symbol that was hit, so a hit belongs to the nearest one below it. */
static void size_kernel_symbols(struct prec_pd_file *file)
{
	qsort(file->symbols, file->symbol_count, sizeof(*file->symbols), compare_symbols);
	for (size_t i = 0; i < file->symbol_count; i++) {
		struct prec_pd_symbol *symbol = &file->symbols[i];

		if (symbol->size)
			continue;
		symbol->size = UNSIZED_SYMBOL_BYTES;
		if (i + 1 < file->symbol_count &&
		    symbol[1].address - symbol->address < symbol->size)
			symbol->size = symbol[1].address - symbol->address;
	}
}

/* What to add to a module's symbols to get run-time addresses, which some are already. */
static uint64_t module_bias(const struct prec_pd_file *file)
{
	if (!file->mapped || !file->has_code_offset ||
	    file->symbols[0].address - file->map_address < file->map_size)
		return 0;
	return file->map_address + file->code_offset - file->code_address;
}

/* "\t[NAME]", as kallsyms would tag the module at @path. */
static void put_module_tag(struct prec_buf *text, const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path + (*path == '[');
	size_t length = strcspn(name, ".]\n");

	prec_buf_text(text, "\t[");
	for (size_t i = 0; i < length && i < UINT8_MAX; i++)
		prec_buf_u8(text, name[i] == '-' ? '_' : name[i]);
	prec_buf_u8(text, ']');
}

static int attach_symbols(struct prec_pd_survey *s, struct prec_pd_file *file)
{
	struct prec_attachment_info info = { .kind = PREC_ATTACHMENT_SYMBOLS,
					     .name = file->path,
					     .build_id = file->build_id };
	bool is_module = file->kind == PREC_PD_FILE_MODULE;
	uint64_t bias = is_module ? module_bias(file) : 0;
	const char *map_name = strstr(file->path, "perf-");
	struct prec_buf text = { 0 };

	if (is_module || file->kind == PREC_PD_FILE_KERNEL) {
		info.kind = PREC_ATTACHMENT_KERNEL_SYMBOLS;
		size_kernel_symbols(file);
	} else if (file->kind == PREC_PD_FILE_JIT_MAP && map_name) {
		info.kind = PREC_ATTACHMENT_JIT_MAP;
		info.pid = (int32_t)strtol(map_name + strlen("perf-"), NULL, 10);
	}
	for (size_t i = 0; i < file->symbol_count; i++) {
		const struct prec_pd_symbol *symbol = &file->symbols[i];

		prec_buf_printf(&text, "%" PRIx64 " %" PRIx64 " %s", symbol->address + bias,
				symbol->size, symbol->name);
		if (is_module)
			put_module_tag(&text, file->path);
		prec_buf_u8(&text, '\n');
	}
	int result = text.failed ? prec_fail_memory(s->err)
				 : prec_recording_attach(s->recording, &info, text.data, text.size,
							 s->err);

	prec_buf_free(&text);
	return result;
}

/* One endless segment, which turns offsets in the file into the addresses of its symbols. */
static bool imply_segment(const struct prec_pd_file *file, struct prec_segment *ret)
{
	enum {
		READ_AND_EXECUTE = 5
	};
	bool identical = file->holds_jit_code || file->kind == PREC_PD_FILE_OFFSETS;

	*ret = (struct prec_segment){ .file_size = INT64_MAX,
				      .memory_size = INT64_MAX,
				      .flags = READ_AND_EXECUTE };
	if (identical || file->kind != PREC_PD_FILE_ELF)
		return identical;
	/* Writers that give no offset mean that of the mapping. */
	uint64_t offset = file->has_code_offset ? file->code_offset : file->map_offset;

	if (file->code_address >= offset)
		ret->address = file->code_address - offset;
	else
		ret->offset = offset - file->code_address;
	return file->has_code_offset || file->mapped;
}

int prec_pd_finish_files(struct prec_pd_survey *s)
{
	for (size_t i = 0; i < s->paths.count; i++) {
		struct prec_pd_file *file = &s->files[i];
		struct prec_segment segment;
		struct prec_binary binary = { .path = file->path,
					      .build_id = file->build_id,
					      .flags = file->flags,
					      .segments = &segment };

		if (file->symbol_count && attach_symbols(s, file))
			return -1;
		binary.segment_count = file->symbol_count && imply_segment(file, &segment);
		if ((binary.build_id.size || binary.segment_count) &&
		    prec_definitions_add_binary(&s->recording->defs, &binary, s->err))
			return -1;
	}
	return 0;
}

void prec_pd_free_files(struct prec_pd_survey *s)
{
	for (size_t i = 0; i < s->paths.count; i++)
		free(s->files[i].symbols);
	free(s->files);
	prec_intern_free(&s->paths);
}
