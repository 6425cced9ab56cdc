#include "tools/recfile/wanted.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "libformat/record/mapping.h"

enum {
	/* Records and perf.data hold no more of a build id, and pad a shorter one with zeros. */
	KEY_ID_BYTES = 20,
};

static void put_key(struct prec_buf *key, const struct wanted *wanted)
{
	size_t size = wanted->build_id.size < KEY_ID_BYTES ? wanted->build_id.size : KEY_ID_BYTES;

	prec_buf_put(key, wanted->build_id.bytes, size);
	prec_buf_zeros(key, KEY_ID_BYTES - size);
	if (size)
		return;
	prec_buf_u64(key, wanted->inode);
	prec_buf_text(key, wanted->path);
}

int wanted_add(struct wanted_list *list, struct wanted wanted, struct prec_error *err)
{
	struct prec_buf key = { 0 };
	int64_t number = -1;

	put_key(&key, &wanted);
	wanted.path = prec_intern_text(&list->paths, wanted.path);
	if (wanted.path && !key.failed && prec_grow(list->items, list->capacity, list->count + 1))
		number = prec_intern_add(&list->keys, key.data, key.size);
	prec_buf_free(&key);
	if (number < 0)
		return prec_fail_memory(err);
	if ((size_t)number == list->count)
		list->items[list->count++] = wanted;
	else if (wanted.stored_size > list->items[number].stored_size)
		list->items[number].stored_size = wanted.stored_size;
	return 0;
}

int wanted_add_definitions(struct wanted_list *list, const struct prec_recording *recording,
			   struct prec_error *err)
{
	for (size_t i = 0; i < recording->defs.binary_count; i++) {
		const struct prec_binary *binary = &recording->defs.binaries[i];
		struct wanted wanted = { binary->path, binary->build_id, binary->digest,
					 binary->inode,
					 .is_kernel = binary->flags & PREC_BINARY_KERNEL };

		if ((binary->build_id.size || binary->digest) && wanted_add(list, wanted, err))
			return -1;
	}
	for (size_t i = 0; i < recording->attachment_count; i++) {
		const struct prec_attachment *attachment = &recording->attachments[i];
		const struct prec_attachment_info *info = &attachment->info;
		struct wanted stored = { info->name, info->build_id, .inode = info->inode,
					 .stored_size = attachment->size };

		list->has_kernel_symbols |= info->kind == PREC_ATTACHMENT_KALLSYMS ||
					    info->kind == PREC_ATTACHMENT_KERNEL_SYMBOLS;
		if (info->kind == PREC_ATTACHMENT_ELF && !attachment->damaged &&
		    wanted_add(list, stored, err))
			return -1;
	}
	list->defined_paths = list->paths.count;
	return 0;
}

/* "//toolong" and "//enomem" stand for paths that the kernel could not give. */
static bool can_be_binary(const char *path)
{
	bool is_device = prec_starts_with(path, "/dev/") && !prec_starts_with(path, "/dev/shm/");

	return prec_mapping_kind(path) == PREC_MAPPING_FILE && !is_device &&
	       !prec_starts_with(path, "//");
}

int wanted_add_mapping(struct wanted_list *list, const struct prec_record *record,
		       struct prec_error *err)
{
	const struct prec_sideband *map = &record->sideband;
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct wanted wanted = { .path = map->name,
				 .build_id.size = map->build_id.size,
				 .inode = map->inode,
				 .is_kernel = mode == PERF_RECORD_MISC_KERNEL };
	int64_t known = prec_intern_find(&list->paths, map->name, strlen(map->name));

	if (record->misc & PERF_RECORD_MISC_MMAP_DATA ||
	    (record->type == PERF_RECORD_MMAP2 && !wanted.is_kernel && !(map->prot & PROT_EXEC)))
		return 0;
	if (map->build_id.size)
		memcpy(wanted.build_id.bytes, map->build_id.data, map->build_id.size);
	else if (wanted.is_kernel || !can_be_binary(map->name) ||
		 (known >= 0 && (size_t)known < list->defined_paths))
		return 0;
	return wanted_add(list, wanted, err);
}

void wanted_free(struct wanted_list *list)
{
	free(list->items);
	prec_intern_free(&list->keys);
	prec_intern_free(&list->paths);
	*list = (struct wanted_list){ 0 };
}
