#include "tools/recfile/debug_dirs.h"

#include "tools/recfile/elf_file.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <xxhash.h>

/* An id's first bytes, which zero padding does not change. */
static uint64_t key_of(const struct prec_build_id *id, const char *name)
{
	uint64_t key = 0;

	memcpy(&key, id->bytes, id->size < sizeof(key) ? id->size : sizeof(key));
	return id->size ? key : XXH3_64bits(name, strlen(name));
}

static int add_file(struct debug_dirs *dirs, const FTSENT *entry, struct prec_error *err)
{
	struct elf_file elf;
	int found = elf_file_open(entry->fts_path, &elf, err);

	if (found <= 0)
		return found;
	elf_file_close(&elf);

	uint64_t *first = prec_map_insert(&dirs->files, key_of(&elf.build_id, entry->fts_name));
	struct debug_dir_file *file = first ? malloc(sizeof(*file)) : NULL;

	if (!file)
		return prec_fail_memory(err);
	*file = (struct debug_dir_file){ strdup(entry->fts_path), prec_map_pointer(first) };
	*first = (uintptr_t)file;
	return file->path ? 0 : prec_fail_memory(err);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int add_entry(struct debug_dirs *dirs, const FTSENT *entry, struct prec_error *err)
{
	switch (entry->fts_info) {
	case FTS_F:
	case FTS_SL:
		return add_file(dirs, entry, err);
	case FTS_DNR:
	case FTS_ERR:
	case FTS_NS:
		if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_errno != ENOMEM)
			return 0;
		return prec_fail_os(err, entry->fts_errno, "cannot search %s", entry->fts_path);
	default:
		return 0;
	}
}

int debug_dirs_add(struct debug_dirs *dirs, const char *folder, struct prec_error *err)
{
	char *const roots[] = { (char *)folder, NULL };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
	int result = 0;

	if (!tree)
		return prec_fail_os(err, errno, "cannot search %s", folder);
	while (!result) {
		errno = 0;
		const FTSENT *entry = fts_read(tree);

		if (!entry && !errno)
			break;
		result = entry ? add_entry(dirs, entry, err)
			       : prec_fail_os(err, errno, "cannot search %s", folder);
	}
	fts_close(tree);
	return result;
}

const struct debug_dir_file *debug_dirs_find(const struct debug_dirs *dirs,
					     const struct prec_build_id *id, const char *name)
{
	return prec_map_pointer(prec_map_find(&dirs->files, key_of(id, name)));
}

void debug_dirs_free(struct debug_dirs *dirs)
{
	const struct prec_map_slot *slot;

	for (size_t position = 0; (slot = prec_map_next(&dirs->files, &position));) {
		struct debug_dir_file *file = prec_map_pointer(&slot->value);

		while (file) {
			struct debug_dir_file *next = file->next;

			free(file->path);
			free(file);
			file = next;
		}
	}
	prec_map_free(&dirs->files);
}
