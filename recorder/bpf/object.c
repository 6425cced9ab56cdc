#include "recorder/bpf/object.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sched.h>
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
#include "recorder/system/pseudofs.h"

/* The kernel keeps most of its helpers for programs that may be taken under the GPL. */
#define LICENCE "Dual MIT/GPL"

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

/* The list ends in the highest number that a CPU can have. */
static uint32_t possible_cpus(void)
{
	char list[SYSFS_TEXT_BYTES] = "", *last = list;

	pseudofs_read(list, sizeof(list), AT_FDCWD, "/sys/devices/system/cpu/possible");
	while (strpbrk(last, ",-"))
		last++;
	return strtoul(last, NULL, 10) + 1;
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
		attr.max_entries = map->entries ? map->entries : possible_cpus();
		if (keep(object, call(BPF_MAP_CREATE, &attr), "maps", err) < 0)
			return -1;
	}
	return 0;
}

int bpf_object_open(struct bpf_object *object, struct prec_bytes image, struct prec_error *err)
{
	struct prec_buf copy = { 0 };

	if (!image.size)
		return prec_fail(err, PREC_ERROR_SYSTEM,
				 "this rec was built without clang, and so has no BPF programs");
	prec_buf_put(&copy, image.data, image.size);
	if (copy.failed)
		return prec_fail_memory(err);
	if (elf_file_from_image(&copy, "rec", &object->file, err) || create_maps(object, err))
		return -1;
	return kernel_types_load(&object->types, err);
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
	return object->descriptors[offset / sizeof(struct map_definition)];
}

/* An undefined symbol is "QUESTION$STRUCT$MEMBER". */
static int link_load(const struct bpf_object *object, const struct elf_symbol *symbol,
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
	if (!kernel_types_find(&object->types, type, member, &found) &&
	    strcmp(question, "any") != 0)
		return prec_fail(err, PREC_ERROR_SYSTEM, "this kernel's struct %s has no member %s",
				 type, member);
	insn->imm = (int32_t)(strcmp(question, "size") ? found.offset : found.size);
	return 0;
}

static int load(struct bpf_object *object, const char *name, unsigned type, struct prec_error *err)
{
	const struct elf_file *file = object->file;
	const struct elf_section *code =
		elf_file_section(file, path_printf("program/%s", name).text);
	struct prec_cursor links = elf_section_cursor(
		file, elf_file_section(file, path_printf(".relprogram/%s", name).text));
	struct elf_symtab symbols = elf_symtab_of(file, SHT_SYMTAB);
	struct elf_symbol symbol;
	BPF_ATTR(attr);

	while (prec_cursor_left(&links)) {
		void *instruction = file->image + code->offset + prec_cursor_u64(&links);

		if (elf_symtab_get(&symbols, ELF64_R_SYM(prec_cursor_u64(&links)), &symbol) &&
		    link_load(object, &symbol, instruction, err))
			return -1;
	}
	attr.prog_type = type;
	attr.insns = (uintptr_t)code->contents.data;
	attr.insn_cnt = code->size / sizeof(struct bpf_insn);
	attr.license = (uintptr_t)LICENCE;
	snprintf(attr.prog_name, sizeof(attr.prog_name), "rec_%s", name);
	return keep(object, call(BPF_PROG_LOAD, &attr), path_printf("program %s", name).text, err);
}

int bpf_object_run_raw(struct bpf_object *object, const char *name, const char *tracepoint,
		       struct prec_error *err)
{
	int program = load(object, name, BPF_PROG_TYPE_RAW_TRACEPOINT, err);
	BPF_ATTR(attr);

	if (program < 0)
		return -1;
	attr.raw_tracepoint.name = (uintptr_t)tracepoint;
	attr.raw_tracepoint.prog_fd = program;
	return keep(object, call(BPF_RAW_TRACEPOINT_OPEN, &attr), "tracepoint", err) < 0 ? -1 : 0;
}

/* It needs an event to hold on to. An inherited one would let go of it when any child exits. */
int bpf_object_run(struct bpf_object *object, const char *name, uint64_t tracepoint,
		   struct prec_error *err)
{
	struct prec_attr attr = { .type = PERF_TYPE_TRACEPOINT,
				  .size = PREC_ATTR_MIN_BYTES,
				  .config = tracepoint,
				  .disabled = true };
	int program = load(object, name, BPF_PROG_TYPE_TRACEPOINT, err);

	if (program < 0)
		return -1;
	int event = kernel_open(&attr, -1, (struct cpu){ sched_getcpu() }, -1, 0);

	errno = -event;
	if (keep(object, event, "tracepoint", err) < 0)
		return -1;
	return ioctl(event, PERF_EVENT_IOC_SET_BPF, program) ? explain("tracepoint", err) : 0;
}

int bpf_object_set(const struct bpf_object *object, const char *map, uint32_t key,
		   const void *value, struct prec_error *err)
{
	uint64_t offset = 0;
	BPF_ATTR(attr);

	elf_symbol_value(object->file, map, &offset);
	attr.map_fd = map_at(object, offset);
	attr.key = (uintptr_t)&key;
	attr.value = (uintptr_t)value;
	return call(BPF_MAP_UPDATE_ELEM, &attr) ? explain(path_printf("map %s", map).text, err) : 0;
}
