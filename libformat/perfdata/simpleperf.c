/* The sections and records that Android's simpleperf adds: symbols, event names and ids. */
#include "libformat/perfdata/survey.h"

#include <stdio.h>
#include <stdlib.h>

enum simpleperf_kind {
	KIND_KERNEL = 0,
	KIND_MODULE = 1,
	KIND_ELF = 2,
	KIND_DEX = 3,
	KIND_SYMBOL_MAP = 4,
};

/* The fields of FILE2's protocol buffers. */
enum {
	FILE_PATH = 1,
	FILE_KIND = 2,
	FILE_CODE_ADDRESS = 3,
	FILE_SYMBOL = 4,
	FILE_ELF_DETAILS = 6,
	FILE_MODULE_DETAILS = 7,
	SYMBOL_ADDRESS = 1,
	SYMBOL_SIZE = 2,
	SYMBOL_NAME = 3,
	DETAILS_CODE_OFFSET = 1,
};

enum {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_BYTES = 2,
	WIRE_32_BITS = 5,
};

struct field {
	uint64_t number, value;
	struct prec_bytes bytes;
};

static enum prec_pd_file_kind file_kind(uint64_t kind)
{
	switch (kind) {
	case KIND_KERNEL:
		return PREC_PD_FILE_KERNEL;
	case KIND_MODULE:
		return PREC_PD_FILE_MODULE;
	case KIND_ELF:
		return PREC_PD_FILE_ELF;
	case KIND_SYMBOL_MAP:
		return PREC_PD_FILE_JIT_MAP;
	default:
		return PREC_PD_FILE_OFFSETS;
	}
}

static void set_code_offset(struct prec_pd_file *file, uint64_t offset)
{
	file->code_offset = offset;
	file->has_code_offset = offset != UINT64_MAX;
}

static int read_file(struct prec_pd_survey *s, struct prec_cursor *c)
{
	const char *path = prec_cursor_cstr(c);
	uint32_t kind = prec_cursor_u32(c);
	uint64_t code_address = prec_cursor_u64(c);
	uint32_t count = prec_cursor_u32(c);

	if (c->failed)
		return 0;
	struct prec_pd_file *file = prec_pd_file(s, path, strlen(path));

	if (!file)
		return -1;
	file->kind = file_kind(kind);
	file->code_address = code_address;
	for (uint32_t i = 0; i < count && !c->failed; i++) {
		uint64_t address = prec_cursor_u64(c);
		uint32_t size = prec_cursor_u32(c);

		if (prec_pd_add_symbol(s, file, address, size, prec_bytes_of(prec_cursor_cstr(c))))
			return -1;
	}
	if ((kind == KIND_ELF || kind == KIND_MODULE) && prec_cursor_left(c) >= 8)
		set_code_offset(file, prec_cursor_u64(c));
	/* Without the offset, the symbols could be put in the wrong place. */
	if (c->failed)
		file->symbol_count = 0;
	return 0;
}

static bool next_field(struct prec_cursor *c, struct field *ret)
{
	if (!prec_cursor_left(c))
		return false;
	uint64_t key = prec_cursor_varint(c);

	*ret = (struct field){ .number = key >> 3 };
	switch (key & 7) {
	case WIRE_VARINT:
		ret->value = prec_cursor_varint(c);
		break;
	case WIRE_BYTES:
		ret->bytes = prec_cursor_bytes(c, prec_cursor_varint(c));
		break;
	case WIRE_64_BITS:
		prec_cursor_take(c, 8);
		break;
	case WIRE_32_BITS:
		prec_cursor_take(c, 4);
		break;
	default:
		c->failed = true;
	}
	return !c->failed;
}

/* A message's field of that number. One that is absent is zero, or empty. */
static struct field find_field(struct prec_bytes message, uint64_t number)
{
	struct prec_cursor c = prec_cursor_over(message.data, message.size, false);
	struct field field;

	while (next_field(&c, &field)) {
		if (field.number == number)
			return field;
	}
	return (struct field){ 0 };
}

static int read_file2(struct prec_pd_survey *s, struct prec_cursor *c)
{
	struct prec_bytes message = { c->data, c->size };
	struct prec_bytes path = find_field(message, FILE_PATH).bytes;
	struct field field;

	if (!path.size)
		return 0;
	struct prec_pd_file *file = prec_pd_file(s, path.data, path.size);

	if (!file)
		return -1;
	file->kind = file_kind(find_field(message, FILE_KIND).value);
	file->code_address = find_field(message, FILE_CODE_ADDRESS).value;
	while (next_field(c, &field)) {
		if (field.number == FILE_ELF_DETAILS || field.number == FILE_MODULE_DETAILS)
			set_code_offset(file, find_field(field.bytes, DETAILS_CODE_OFFSET).value);
		if (field.number == FILE_SYMBOL &&
		    prec_pd_add_symbol(s, file, find_field(field.bytes, SYMBOL_ADDRESS).value,
				       find_field(field.bytes, SYMBOL_SIZE).value,
				       find_field(field.bytes, SYMBOL_NAME).bytes))
			return -1;
	}
	if (c->failed)
		file->symbol_count = 0;
	return 0;
}

static int read_each(struct prec_pd_survey *s, struct prec_cursor *c,
		     int (*read)(struct prec_pd_survey *s, struct prec_cursor *c))
{
	while (prec_cursor_left(c)) {
		struct prec_cursor entry = prec_cursor_split(c, prec_cursor_u32(c));

		if (read(s, &entry))
			return -1;
		c->failed |= entry.failed;
	}
	return 0;
}

int prec_pd_simpleperf_files(struct prec_pd_survey *s, struct prec_cursor *c)
{
	return read_each(s, c, read_file);
}

int prec_pd_simpleperf_files2(struct prec_pd_survey *s, struct prec_cursor *c)
{
	return read_each(s, c, read_file2);
}

/* Remember a line of "NAME,TYPE,CONFIG" as the name for that type and config. */
static int remember_name(struct prec_pd_survey *s, struct prec_map *names, const char *line,
			 size_t length)
{
	const char *config = memrchr(line, ',', length);
	const char *type = config ? memrchr(line, ',', config - line) : NULL;

	if (!type)
		return 0;
	uint64_t key = prec_mix(strtoull(type + 1, NULL, 10)) ^ strtoull(config + 1, NULL, 10);

	return prec_pd_remember(s, names, key, line, type - line);
}

static int name_events(struct prec_pd_survey *s, const char *lines)
{
	struct prec_map names = { 0 };
	int result = 0;

	while (*lines && !result) {
		size_t length = strcspn(lines, "\n");

		result = remember_name(s, &names, lines, length);
		lines += length + (lines[length] == '\n');
	}
	for (size_t i = 0; i < s->events->count && !result; i++) {
		struct prec_event *event = &s->events->items[i];
		uint64_t key = prec_mix(event->attr.type) ^ event->attr.config;

		result = prec_pd_set_if_unset(s, &event->name, prec_map_get(&names, key));
	}
	prec_map_free(&names);
	return result;
}

int prec_pd_simpleperf_meta_info(struct prec_pd_survey *s, struct prec_cursor *c)
{
	int result = 0;

	while (prec_cursor_left(c) && !result) {
		const char *key = prec_cursor_cstr(c);
		const char *value = prec_cursor_cstr(c);
		char text[128];

		if (strcmp(key, "event_type_info") == 0) {
			result = name_events(s, value);
		} else if (strcmp(key, "simpleperf_version") == 0) {
			snprintf(text, sizeof(text), "simpleperf %s", value);
			result = prec_pd_fact(s, PREC_FACT_RECORDER, text);
		} else {
			snprintf(text, sizeof(text), "simpleperf.%s", key);
			result = prec_pd_fact(s, text, value);
		}
	}
	return result;
}

int prec_pd_simpleperf_kallsyms(struct prec_pd_survey *s, struct prec_cursor *c)
{
	struct prec_attachment_info info = { .kind = PREC_ATTACHMENT_KALLSYMS,
					     .name = "/proc/kallsyms" };
	struct prec_bytes text = prec_cursor_bytes(c, prec_cursor_u32(c));

	return text.size ? prec_recording_attach(s->recording, &info, text.data, text.size, s->err)
			 : 0;
}

int prec_pd_simpleperf_dso(struct prec_pd_survey *s, struct prec_cursor *c)
{
	uint64_t kind = prec_cursor_u64(c);
	uint64_t id = prec_cursor_u64(c);
	uint64_t code_address = prec_cursor_u64(c);
	const char *path = prec_cursor_cstr(c);

	if (c->failed)
		return 0;
	struct prec_pd_file *file = prec_pd_file(s, path, strlen(path));

	if (!file)
		return -1;
	uint64_t *number = prec_map_insert(&s->dso_files, id);

	if (!number)
		return prec_fail_memory(s->err);
	*number = file - s->files;
	file->kind = file_kind(kind);
	file->code_address = code_address;
	return 0;
}

int prec_pd_simpleperf_symbol(struct prec_pd_survey *s, struct prec_cursor *c)
{
	uint64_t address = prec_cursor_u64(c);
	uint64_t size = prec_cursor_u64(c);
	const uint64_t *number = prec_map_find(&s->dso_files, prec_cursor_u64(c));
	const char *name = prec_cursor_cstr(c);

	c->failed |= !number;
	if (c->failed)
		return 0;
	return prec_pd_add_symbol(s, &s->files[*number], address, size, prec_bytes_of(name));
}

int prec_pd_simpleperf_ids(struct prec_pd_survey *s, struct prec_cursor *c)
{
	struct prec_words pairs = prec_cursor_words(c, prec_cursor_u64(c), 2);

	for (size_t i = 0; i < pairs.count && !c->failed; i += 2) {
		uint64_t event = prec_word(pairs, i);

		c->failed = event >= s->events->count;
		if (!c->failed &&
		    prec_pd_add_id(s, (struct prec_id){ prec_word(pairs, i + 1), event, -1, -1 }))
			return -1;
	}
	return 0;
}
