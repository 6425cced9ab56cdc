/* Where the kernel and its modules lie, and which builds they are. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

#include "libformat/binary/elf_file.h"
#include "libformat/binary/listing.h"
#include "libformat/record/mapping.h"
#include "recorder/capture/kernel.h"
#include "recorder/system/pseudofs.h"

enum {
	/* The end of the code is far down the list of symbols, so the mapping only bounds it. */
	MAX_KERNEL_BYTES = 128 << 20,
	/* Only per-CPU variables are listed before the start of the code. */
	MAX_LINES_BEFORE_TEXT = 4096,
	MAX_MODULE_LIST_BYTES = 16 << 20,
};

struct loaded_module {
	char name[64];
	uint64_t address, size;
};

struct loaded_modules {
	struct loaded_module *items; /* By address. */
	size_t count, capacity;
};

bool kernel_is_sampled(const struct prec_events *events)
{
	for (size_t i = 0; i < events->count; i++) {
		const struct prec_attr *attr = &events->items[i].attr;

		if (attr->sample_period && !attr->exclude_kernel)
			return true;
	}
	return false;
}

uint64_t kernel_text_address(const char **symbol)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	uint64_t address = 0;
	char line[1024];

	*symbol = NULL;
	for (int i = 0; file && i < MAX_LINES_BEFORE_TEXT && fgets(line, sizeof(line), file); i++) {
		struct listed_symbol listed;

		if (!kallsyms_parse_line(line, &listed))
			continue;
		bool is_text = strcmp(listed.name, "_text") == 0;

		if (*symbol && listed.address != address)
			break;
		if (is_text || strcmp(listed.name, "_stext") == 0) {
			*symbol = is_text ? "_text" : "_stext";
			address = listed.address;
		}
		if (is_text)
			break;
	}
	if (file)
		fclose(file);
	return address;
}

static int by_address(const void *left, const void *right)
{
	const struct loaded_module *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

/* Each line is "NAME SIZE USERS DEPENDANTS STATE ADDRESS". The caller frees `items`. */
static int read_modules(struct loaded_modules *modules, struct prec_error *err)
{
	struct prec_buf text = { 0 };
	bool unread = !pseudofs_read_all(&text, MAX_MODULE_LIST_BYTES, AT_FDCWD, "/proc/modules");
	bool no_memory = unread && errno == ENOMEM;

	for (char *rest = unread ? NULL : (char *)text.data, *line;
	     !no_memory && (line = strsep(&rest, "\n"));) {
		const char *size = strchr(line, ' '), *address = strstr(line, " 0x");

		if (!size || !address)
			continue;
		no_memory = !prec_grow(modules->items, modules->capacity, modules->count + 1);
		if (no_memory)
			break;
		struct loaded_module *module = &modules->items[modules->count++];

		memset(module, 0, sizeof(*module));
		snprintf(module->name, sizeof(module->name), "%.*s", (int)(size - line), line);
		module->address = strtoull(address, NULL, 16);
		module->size = strtoull(size, NULL, 10);
	}
	prec_buf_free(&text);
	if (modules->count)
		qsort(modules->items, modules->count, sizeof(*modules->items), by_address);
	return no_memory ? prec_fail_memory(err) : 0;
}

int kernel_modules_hash(uint64_t *ret, struct prec_error *err)
{
	struct loaded_modules modules = { 0 };
	int result = read_modules(&modules, err);

	*ret = XXH3_64bits(modules.items, modules.count * sizeof(*modules.items));
	free(modules.items);
	return result;
}

static void add_mapping(struct synthesizer *synth, const char *name, uint64_t address,
			uint64_t size, uint64_t offset)
{
	struct prec_sideband body = {
		.pid = -1, .address = address, .length = size, .pgoff = offset, .name = name
	};

	synthesize_record(synth, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, &body);
}

/* A module's size includes data that lies elsewhere, so a mapping cuts the one below short. */
int kernel_add_mappings(struct synthesizer *synth, struct prec_error *err)
{
	struct loaded_modules modules = { 0 };
	const char *symbol;
	uint64_t start = kernel_text_address(&symbol), size = MIN(MAX_KERNEL_BYTES, ~start);
	char name[80];

	if (!start)
		return 0;
	int result = read_modules(&modules, err);

	for (size_t i = 0; i < modules.count; i++)
		if (modules.items[i].address > start)
			size = MIN(size, modules.items[i].address - start);
	snprintf(name, sizeof(name), KERNEL_PATH "%s", symbol);
	add_mapping(synth, name, start, size, start);
	for (size_t i = 0; i < modules.count; i++) {
		const struct loaded_module *module = &modules.items[i];

		snprintf(name, sizeof(name), "[%s]", module->name);
		if (module->address)
			add_mapping(synth, name, module->address, module->size, 0);
	}
	free(modules.items);
	return result;
}

static int note_build_id(struct prec_writer *writer, const char *name, const char *notes_path,
			 struct prec_error *err)
{
	struct prec_binary binary = { .path = name, .flags = PREC_BINARY_KERNEL };

	if (!elf_notes_build_id(notes_path, &binary.build_id))
		return 0;
	return prec_writer_add_binary(writer, &binary, err);
}

int kernel_note_build_ids(struct prec_writer *writer, struct prec_error *err)
{
	struct loaded_modules modules = { 0 };
	int result = note_build_id(writer, KERNEL_PATH, "/sys/kernel/notes", err)
			     ? -1
			     : read_modules(&modules, err);

	for (size_t i = 0; !result && i < modules.count; i++) {
		char name[80], path[PATH_MAX];

		snprintf(name, sizeof(name), "[%s]", modules.items[i].name);
		snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id",
			 modules.items[i].name);
		result = note_build_id(writer, name, path, err);
	}
	free(modules.items);
	return result;
}
