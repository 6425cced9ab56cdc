#include "recorder/bpf/object.h"

#include <errno.h>
#include <linux/btf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libformat/binary/elf_symtab.h"
#include "libformat/cli/message.h"
#include "libformat/cli/path.h"
#include "recorder/bpf/programs/shared.h"
#include "recorder/system/perf_event.h"

/* The kernel keeps most of its helpers for programs that may be taken under the GPL. */
#define LICENCE "Dual MIT/GPL"

enum {
	MAX_FUNCTIONS = 32,
	FUNCTION_TYPE = 3, /* Its id, as load_function_type() has it. */
};

/* The kernel wants the bytes that a command does not use to be zero. */
#define BPF_ATTR(name)       \
	union bpf_attr name; \
	memset(&(name), 0, sizeof(name))

static int call(int command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static int explain(const char *what, struct prec_error *err)
{
	if (errno != EPERM)
		return prec_fail_os(err, errno, "the kernel refuses the BPF %s", what);
	prec_error_set(err, PREC_ERROR_SYSTEM, 0,
		       "not permitted to use BPF, which takes CAP_BPF and CAP_PERFMON");
	return advise(err, "run rec as root");
}

/* Keep @fd, which the kernel has just given, until the object is closed. Returns it. */
static int keep(struct bpf_object *object, int fd, const char *what, struct prec_error *err)
{
	if (fd < 0)
		return explain(what, err);
	if (prec_grow(object->descriptors, object->capacity, object->count + 1))
		return object->descriptors[object->count++] = fd;
	close(fd);
	return prec_fail_memory(err);
}

static int create_maps(struct bpf_object *object, struct prec_error *err)
{
	struct prec_cursor list =
		elf_section_cursor(object->file, elf_file_section(object->file, "maps"));

	/* Before Linux 5.11, maps count as locked memory. */
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	for (const struct map_definition *map;
	     (map = (const void *)prec_cursor_take(&list, sizeof(*map)));) {
		BPF_ATTR(attr);

		attr.map_type = map->type;
		attr.key_size = map->key_size;
		attr.value_size = map->value_size;
		attr.max_entries = map->entries ? map->entries : cpu_count_possible();
		int fd = keep(object, call(BPF_MAP_CREATE, &attr), "maps", err);

		if (fd < 0)
			return -1;
		object->maps[object->count - 1] = fd;
	}
	return 0;
}

int bpf_object_open(struct bpf_object *object, struct prec_bytes image, struct prec_error *err)
{
	struct prec_buf copy = { 0 };

	if (!BPF_KNOWS_MACHINE)
		return prec_fail(err, PREC_ERROR_SYSTEM,
				 "rec has BPF programs only for x86-64 and arm64");
	if (!image.size)
		return prec_fail(err, PREC_ERROR_SYSTEM,
				 "this rec was built without clang, and so has no BPF programs");
	prec_buf_put(&copy, image.data, image.size);
	if (copy.failed)
		return prec_fail_memory(err);
	return elf_file_from_image(&copy, "rec", &object->file, err) ? -1
								     : create_maps(object, err);
}

void bpf_object_settle(struct bpf_object *object)
{
	kernel_types_deinit(&object->types);
	object->types = (struct kernel_types){ 0 };
}

void bpf_object_close(struct bpf_object *object)
{
	bpf_object_settle(object);
	while (object->count)
		close(object->descriptors[--object->count]);
	free(object->descriptors);
	elf_file_release(object->file);
	*object = (struct bpf_object){ 0 };
}

static int map_at(const struct bpf_object *object, uint64_t offset)
{
	return object->maps[offset / sizeof(struct map_definition)];
}

/* An undefined symbol is "QUESTION$STRUCT$MEMBER". */
static int link_load(struct bpf_object *object, const struct elf_symbol *symbol,
		     struct bpf_insn *insn, struct prec_error *err)
{
	struct path_text words = path_printf("%s", symbol->name);
	char *member = words.text, *question = strsep(&member, "$"), *type = strsep(&member, "$");
	struct kernel_member found = { 0 };

	if (symbol->section) {
		insn->src_reg = BPF_PSEUDO_MAP_FD;
		insn->imm = map_at(object, symbol->value);
		return 0;
	}
	if (!object->types.count && kernel_types_load(&object->types, err))
		return -1;
	if (!kernel_types_find(&object->types, type, member, &found) &&
	    strcmp(question, "any") != 0)
		return prec_fail(err, PREC_ERROR_SYSTEM, "this kernel's struct %s has no member %s",
				 type, member);
	insn->imm = (int32_t)(strcmp(question, "size") ? found.offset : found.size);
	return 0;
}

/* Append a section's instructions to @code, where the object's functions begin at @functions. */
static int link_section(struct bpf_object *object, const char *name, size_t functions,
			struct prec_buf *code, struct prec_error *err)
{
	const struct elf_file *file = object->file;
	struct prec_cursor own = elf_section_cursor(file, elf_file_section(file, name));
	struct prec_cursor links =
		elf_section_cursor(file, elf_file_section(file, path_printf(".rel%s", name).text));
	struct elf_symtab symbols = elf_symtab_of(file, SHT_SYMTAB);
	struct elf_symbol symbol;
	size_t start = code->size;

	prec_buf_put(code, own.data, own.size);
	while (!code->failed && prec_cursor_left(&links)) {
		size_t at = start + prec_cursor_u64(&links);
		struct bpf_insn *insn = (void *)(code->data + at);

		elf_symtab_get(&symbols, ELF64_R_SYM(prec_cursor_u64(&links)), &symbol);
		if (symbol.type == STT_FUNC)
			insn->imm =
				(int32_t)(functions + symbol.value - at) / (int)sizeof(*insn) - 1;
		else if (link_load(object, &symbol, insn, err))
			return -1;
	}
	return code->failed ? prec_fail_memory(err) : 0;
}

/* The kernel checks a function apart from its callers only if it is told the function's type. */
static int load_function_type(struct bpf_object *object, struct prec_error *err)
{
	static const struct {
		struct btf_header header;
		uint32_t integer[4], prototype[5], function[3];
		char names[4];
	} types = {
		{ BTF_MAGIC, BTF_VERSION, 0, sizeof(types.header), 0, 48, 48, sizeof(types.names) },
		{ 1, BTF_KIND_INT << 24, sizeof(uint64_t), 64 },
		{ 0, BTF_KIND_FUNC_PROTO << 24 | 1, 1, 1, 1 },
		{ 1, BTF_KIND_FUNC << 24 | BTF_FUNC_GLOBAL, 2 },
		"\0f",
	};
	BPF_ATTR(attr);

	attr.btf = (uintptr_t)&types;
	attr.btf_size = sizeof(types);
	return keep(object, call(BPF_BTF_LOAD, &attr), "functions", err);
}

/* Tell where the program and each function begin. Their symbols are in the order of their code. */
static int list_functions(struct bpf_object *object, size_t start,
			  struct bpf_func_info list[MAX_FUNCTIONS], union bpf_attr *attr,
			  struct prec_error *err)
{
	struct elf_symtab symbols = elf_symtab_of(object->file, SHT_SYMTAB);
	struct elf_symbol symbol;
	uint32_t count = 0;

	list[count++] = (struct bpf_func_info){ 0, FUNCTION_TYPE };
	for (size_t i = 0; count < MAX_FUNCTIONS && elf_symtab_get(&symbols, i, &symbol); i++)
		if (symbol.type == STT_FUNC && !strcmp(symbol.section->name, ".text"))
			list[count++] = (struct bpf_func_info){
				(start + symbol.value) / sizeof(struct bpf_insn), FUNCTION_TYPE
			};
	if (count == 1)
		return 0;
	attr->func_info = (uintptr_t)list;
	attr->func_info_cnt = count;
	attr->func_info_rec_size = sizeof(*list);
	attr->prog_btf_fd = load_function_type(object, err);
	return (int)attr->prog_btf_fd < 0 ? -1 : 0;
}

int bpf_object_load(struct bpf_object *object, const char *name, enum bpf_prog_type type,
		    struct prec_error *err)
{
	struct path_text section = path_printf("program/%s", name);
	size_t size = elf_file_section(object->file, section.text)->size;
	struct bpf_func_info functions[MAX_FUNCTIONS];
	struct prec_buf code = { 0 };
	int fd = -1;
	BPF_ATTR(attr);

	if (!link_section(object, section.text, size, &code, err) &&
	    !link_section(object, ".text", size, &code, err) &&
	    !list_functions(object, size, functions, &attr, err)) {
		attr.prog_type = type;
		attr.insns = (uintptr_t)code.data;
		attr.insn_cnt = code.size / sizeof(struct bpf_insn);
		attr.license = (uintptr_t)LICENCE;
		snprintf(attr.prog_name, sizeof(attr.prog_name), "rec_%s", name);
		fd = keep(object, call(BPF_PROG_LOAD, &attr), path_printf("program %s", name).text,
			  err);
	}
	prec_buf_free(&code);
	return fd;
}

int bpf_object_run_raw(struct bpf_object *object, const char *name, const char *tracepoint,
		       struct prec_error *err)
{
	int program = bpf_object_load(object, name, BPF_PROG_TYPE_RAW_TRACEPOINT, err);
	BPF_ATTR(attr);

	if (program < 0)
		return -1;
	attr.raw_tracepoint.name = (uintptr_t)tracepoint;
	attr.raw_tracepoint.prog_fd = program;
	return keep(object, call(BPF_RAW_TRACEPOINT_OPEN, &attr), "tracepoint", err) < 0 ? -1 : 0;
}

/*
 * It needs an event to hold on to. An inherited one would let go of it when any child exits, and
 * one of a whole CPU would set a uprobe in every process.
 */
int bpf_object_run(struct bpf_object *object, int program, uint64_t tracepoint,
		   struct prec_error *err)
{
	struct prec_attr attr = { .type = PERF_TYPE_TRACEPOINT,
				  .size = PREC_ATTR_MIN_BYTES,
				  .config = tracepoint,
				  .disabled = true };
	int event = kernel_open(&attr, 0, CPU_ANY, -1, 0);

	errno = -event;
	if (keep(object, event, "tracepoint", err) < 0)
		return -1;
	return ioctl(event, PERF_EVENT_IOC_SET_BPF, program) ? explain("tracepoint", err) : 0;
}

static int use_map(const struct bpf_object *object, int command, const char *map, uint32_t key,
		   const void *value)
{
	uint64_t offset = 0;
	BPF_ATTR(attr);

	elf_symbol_value(object->file, map, &offset);
	attr.map_fd = map_at(object, offset);
	attr.key = (uintptr_t)&key;
	attr.value = (uintptr_t)value;
	return call(command, &attr);
}

int bpf_object_set(const struct bpf_object *object, const char *map, uint32_t key,
		   const void *value, struct prec_error *err)
{
	if (use_map(object, BPF_MAP_UPDATE_ELEM, map, key, value))
		return explain(path_printf("map %s", map).text, err);
	return 0;
}

bool bpf_object_get(const struct bpf_object *object, const char *map, uint32_t key, void *ret)
{
	return !use_map(object, BPF_MAP_LOOKUP_ELEM, map, key, ret);
}

void bpf_object_remove(const struct bpf_object *object, const char *map, uint32_t key)
{
	use_map(object, BPF_MAP_DELETE_ELEM, map, key, NULL);
}
