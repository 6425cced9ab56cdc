/* Links to files are followed, but not links to folders, which could lead anywhere. */
#include "converter/symbols/modules/debug_dirs.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <unistd.h>

#include "libformat/base/io.h"
#include "libformat/binary/identity.h"

struct debug_dirs {
	struct registry by_id, by_name;
};

/* Without trailing zeros, so that an id matches its padded form. */
static const char *id_key(struct pool *pool, struct prec_build_id id)
{
	while (id.size > 1 && !id.bytes[id.size - 1])
		id.size--;
	return build_id_text(pool, &id);
}

static void prepend(struct pool *pool, struct registry *lists, const char *key, const char *path)
{
	struct debug_dir_file *file = key ? pool_alloc(pool, sizeof(*file)) : NULL;

	if (file && (file->path = pool_text(pool, path))) {
		file->next = registry_find(lists, key);
		registry_put(pool, lists, key, file);
	}
}

static void add_file(struct pool *pool, struct debug_dirs *dirs, const FTSENT *entry)
{
	int fd = prec_open_regular(AT_FDCWD, entry->fts_path);
	struct prec_binary binary = { 0 };
	struct prec_error err;

	pool_check_errno(pool);
	if (fd < 0)
		return;
	if (prec_binary_identify(fd, &binary, &err) == 0) {
		prepend(pool, &dirs->by_id, id_key(pool, binary.build_id), entry->fts_path);
		prepend(pool, &dirs->by_name, entry->fts_name, entry->fts_path);
		free(binary.segments);
	} else if (err.code == PREC_ERROR_MEMORY) {
		pool_fail(pool, &err);
	} else if (strstr(entry->fts_name, ".ko.")) {
		prepend(pool, &dirs->by_name, entry->fts_name, entry->fts_path);
	}
	close(fd);
}

static int last_name_first(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*b)->fts_name, (*a)->fts_name);
}

static void add_folder(struct pool *pool, struct debug_dirs *dirs, const char *path)
{
	char *const roots[] = { (char *)path, NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, last_name_first);

	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		pool_check_errno(pool);
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			add_file(pool, dirs, entry);
	}
	pool_check_errno(pool);
	if (walk)
		fts_close(walk);
}

/* Files are prepended to their lists, so everything is walked backward. */
static struct debug_dirs *indexed(struct sym_store *store)
{
	if (store->debug_dirs || !store->options.debug_dir_count)
		return store->debug_dirs;
	store->debug_dirs = pool_alloc(&store->pool, sizeof(*store->debug_dirs));
	for (size_t i = store->options.debug_dir_count; store->debug_dirs && i--;)
		add_folder(&store->pool, store->debug_dirs, store->options.debug_dirs[i]);
	return store->debug_dirs;
}

const struct debug_dir_file *debug_dirs_with_id(struct sym_store *store,
						const struct prec_build_id *id)
{
	const struct debug_dirs *dirs = indexed(store);

	return dirs ? registry_find(&dirs->by_id, id_key(&store->pool, *id)) : NULL;
}

const struct debug_dir_file *debug_dirs_named(struct sym_store *store, const char *base_name)
{
	const struct debug_dirs *dirs = indexed(store);

	return dirs ? registry_find(&dirs->by_name, base_name) : NULL;
}

void debug_dirs_free(struct debug_dirs *dirs)
{
	if (dirs) {
		registry_free(&dirs->by_id);
		registry_free(&dirs->by_name);
	}
}
