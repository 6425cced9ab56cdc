/* Where the members of the running kernel's structs lie, from its own description of them (BTF). */
#pragma once

#include "libformat/base/map.h"

/* A zeroed one is empty. */
struct kernel_types {
	struct prec_buf file; /* Empty if that is mapped. */
	struct prec_bytes mapped, names;
	const struct btf_type **by_id;
	size_t count, capacity;
	struct prec_map structs; /* Their ids, by the hash of their names. */
};

struct kernel_member {
	uint32_t offset, size;
};

int kernel_types_load(struct kernel_types *types, struct prec_error *err);
void kernel_types_deinit(struct kernel_types *types);

/* The member may lie within nameless structs and unions. False if there is none such. */
bool kernel_types_find(const struct kernel_types *types, const char *type, const char *member,
		       struct kernel_member *ret);
