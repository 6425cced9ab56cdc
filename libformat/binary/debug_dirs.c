/* Links to files are followed, but not links to folders, which could lead anywhere. */
#include "libformat/binary/debug_dirs.h"

#include "libformat/binary/elf_file.h"

#include <errno.h>
#include <fts.h>
#include <xxhash.h>

static uint64_t name_key(const char *name)
{
	return XXH3_64bits(name, strlen(name));
}

static int add_file(struct debug_dirs *dirs, const char *path, struct prec_error *err)
{
	struct debug_dir_file found = { 0 };
	struct elf_file *file;

	if (elf_file_open(path, &file, err) == 0) {
		found.build_id = file->build_id;
		elf_file_release(file);
	} else if (error_is_shortage(err)) {
		return -1;
	} else if (!is_compressed_module(path)) {
		return 0;
	}
	if (!prec_grow(dirs->files, dirs->capacity, dirs->count + 1) ||
	    !(found.path = strdup(path)))
		return prec_fail_memory(err);
	dirs->files[dirs->count++] = found;
	if (!key_chains_append(&dirs->by_id, build_id_key(&found.build_id), dirs->count) ||
	    !key_chains_append(&dirs->by_name, name_key(basename(path)), dirs->count))
		return prec_fail_memory(err);
	return 0;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int check_walk(const char *path, int os_errno, struct prec_error *err)
{
	if (!os_errno)
		return 0;
	prec_error_set(err, PREC_ERROR_SYSTEM, os_errno, "cannot search %s", path);
	return error_is_shortage(err) ? -1 : 0;
}

int debug_dirs_add(struct debug_dirs *dirs, const char *folder, struct prec_error *err)
{
	char *const roots[] = { (char *)folder, NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
	int result = 0;

	if (!walk)
		return check_walk(folder, errno, err);
	for (const FTSENT *entry; !result && (errno = 0, entry = fts_read(walk));)
		result = entry->fts_info == FTS_F || entry->fts_info == FTS_SL
				 ? add_file(dirs, entry->fts_path, err)
				 : check_walk(entry->fts_path, entry->fts_errno, err);
	if (!result)
		result = check_walk(folder, errno, err);
	fts_close(walk);
	return result;
}

void debug_dirs_free(struct debug_dirs *dirs)
{
	for (size_t i = 0; i < dirs->count; i++)
		free(dirs->files[i].path);
	free(dirs->files);
	key_chains_free(&dirs->by_id);
	key_chains_free(&dirs->by_name);
}

const char *debug_dirs_with_id(const struct debug_dirs *dirs, const struct prec_build_id *id,
			       size_t *position)
{
	while ((*position = key_chains_next(&dirs->by_id, build_id_key(id), *position)))
		if (prec_build_id_matches(&dirs->files[*position - 1].build_id, id))
			return dirs->files[*position - 1].path;
	return NULL;
}

const char *debug_dirs_named(const struct debug_dirs *dirs, const char *name, size_t *position)
{
	while ((*position = key_chains_next(&dirs->by_name, name_key(name), *position)))
		if (!strcmp(basename(dirs->files[*position - 1].path), name))
			return dirs->files[*position - 1].path;
	return NULL;
}
