#include "recorder/bpf/btf.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "libformat/base/io.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define MAX_BTF_BYTES (256 << 20)

/* Older headers lack the last four. */
enum {
	KIND_FLOAT = 16,
	KIND_DECL_TAG,
	KIND_TYPE_TAG,
	KIND_ENUM64,
};

/* What follows a type: so many bytes, and so many more for each of its items. */
static const struct {
	uint8_t fixed, each;
} tails[KIND_ENUM64 + 1] = {
	[BTF_KIND_INT] = { 4, 0 },     [BTF_KIND_ARRAY] = { 12, 0 },
	[BTF_KIND_STRUCT] = { 0, 12 }, [BTF_KIND_UNION] = { 0, 12 },
	[BTF_KIND_ENUM] = { 0, 8 },    [BTF_KIND_FUNC_PROTO] = { 0, 8 },
	[BTF_KIND_VAR] = { 4, 0 },     [BTF_KIND_DATASEC] = { 0, 12 },
	[KIND_DECL_TAG] = { 4, 0 },    [KIND_ENUM64] = { 0, 12 },
};

static unsigned kind_of(const struct btf_type *type)
{
	return type->info >> 24 & 0x7f;
}

static const char *name_at(const struct kernel_types *types, uint32_t offset)
{
	return offset < types->names.size ? (const char *)types->names.data + offset : "";
}

static uint64_t hash_of(const char *name)
{
	return XXH3_64bits(name, strlen(name));
}

/* Of two structs with one name, the kernel's core has the first. */
static bool add_type(struct kernel_types *types, const struct btf_type *type)
{
	if (!prec_grow(types->by_id, types->capacity, types->count + 1))
		return false;
	types->by_id[types->count++] = type;
	if (kind_of(type) != BTF_KIND_STRUCT)
		return true;
	uint64_t *id = prec_map_insert(&types->structs, hash_of(name_at(types, type->name_off)));

	if (id && !*id)
		*id = types->count;
	return id;
}

/* From Linux 6.16 on. Reading it takes a system call and a new page for each 4 KiB. */
static bool map_file(struct kernel_types *types)
{
	int fd = open(BTF_PATH, O_RDONLY | O_CLOEXEC);
	struct stat st;

	if (fd < 0)
		return false;
	void *data =
		fstat(fd, &st) ? MAP_FAILED : mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	close(fd);
	if (data != MAP_FAILED)
		types->mapped = (struct prec_bytes){ data, st.st_size };
	return types->mapped.data;
}

int kernel_types_load(struct kernel_types *types, struct prec_error *err)
{
	if (!map_file(types) && prec_read_file(BTF_PATH, MAX_BTF_BYTES, &types->file))
		return errno == ENOENT
			       ? prec_fail(err, PREC_ERROR_SYSTEM,
					   "this kernel does not describe its types in " BTF_PATH)
			       : prec_fail_os(err, errno, "cannot read " BTF_PATH);
	struct prec_bytes bytes = types->mapped.data ? types->mapped : prec_buf_bytes(&types->file);
	struct prec_cursor all = prec_cursor_over(bytes.data, bytes.size, false);
	const struct btf_header *header = (const void *)prec_cursor_take(&all, sizeof(*header));

	prec_cursor_take(&all, header ? header->hdr_len - sizeof(*header) : 0);
	struct prec_cursor list = all, names = all;

	if (header && !all.failed) {
		prec_cursor_take(&names, header->str_off);
		types->names = prec_cursor_bytes(&names, header->str_len);
		prec_cursor_take(&list, header->type_off);
		list = prec_cursor_split(&list, header->type_len);
	}
	while (!list.failed && prec_cursor_left(&list)) {
		const struct btf_type *type = (const void *)prec_cursor_take(&list, sizeof(*type));

		list.failed |= !type || kind_of(type) >= PREC_COUNT_OF(tails);
		if (list.failed)
			break;
		prec_cursor_take(&list,
				 tails[kind_of(type)].fixed +
					 tails[kind_of(type)].each * BTF_INFO_VLEN(type->info));
		if (!add_type(types, type))
			return prec_fail_memory(err);
	}
	if (list.failed || names.failed)
		return prec_fail(err, PREC_ERROR_MALFORMED, BTF_PATH " is of an unknown kind");
	return 0;
}

void kernel_types_deinit(struct kernel_types *types)
{
	if (types->mapped.data)
		munmap((void *)types->mapped.data, types->mapped.size);
	prec_buf_free(&types->file);
	free(types->by_id);
	prec_map_free(&types->structs);
}

/* Past typedefs and qualifiers. NULL for void. */
static const struct btf_type *plain_type(const struct kernel_types *types, uint32_t id)
{
	for (; id && id <= types->count; id = types->by_id[id - 1]->type) {
		unsigned kind = kind_of(types->by_id[id - 1]);

		if ((kind < BTF_KIND_TYPEDEF || kind > BTF_KIND_RESTRICT) && kind != KIND_TYPE_TAG)
			return types->by_id[id - 1];
	}
	return NULL;
}

static uint32_t size_of(const struct kernel_types *types, const struct btf_type *type)
{
	uint32_t count = 1;

	while (type && kind_of(type) == BTF_KIND_ARRAY) {
		const struct btf_array *array = (const void *)(type + 1);

		count *= array->nelems;
		type = plain_type(types, array->type);
	}
	return !type ? 0 : count * (kind_of(type) == BTF_KIND_PTR ? sizeof(uint64_t) : type->size);
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as the kernel nests its structs. */
static bool find_member(const struct kernel_types *types, const struct btf_type *type,
			const char *name, struct kernel_member *ret)
{
	if (!type || (kind_of(type) != BTF_KIND_STRUCT && kind_of(type) != BTF_KIND_UNION))
		return false;
	const struct btf_member *member = (const void *)(type + 1);

	for (size_t left = BTF_INFO_VLEN(type->info); left--; member++) {
		const struct btf_type *own = plain_type(types, member->type);

		if (!strcmp(name_at(types, member->name_off), name))
			*ret = (struct kernel_member){ .size = size_of(types, own) };
		else if (member->name_off || !find_member(types, own, name, ret))
			continue;
		ret->offset += (BTF_INFO_KFLAG(type->info) ? BTF_MEMBER_BIT_OFFSET(member->offset)
							   : member->offset) /
			       8;
		return true;
	}
	return false;
}

bool kernel_types_find(const struct kernel_types *types, const char *type, const char *member,
		       struct kernel_member *ret)
{
	const uint64_t *id = prec_map_find(&types->structs, hash_of(type));

	return id && find_member(types, plain_type(types, *id), member, ret);
}
