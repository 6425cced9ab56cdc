/* The store's life, and its lock. */
#include "converter/symbols/modules/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "converter/symbols/dwarf/debug_info.h"
#include "converter/symbols/modules/debug_dirs.h"
#include "converter/symbols/modules/debuginfod.h"
#include "converter/symbols/modules/module.h"
#include "libformat/base/io.h"
#include "libformat/base/text.h"

/* libdw's handler takes no argument. */
static _Thread_local struct sym_store *locked_store;

void debug_out_of_memory(void)
{
	pool_fail_memory(&locked_store->pool);
	longjmp(locked_store->escape, 1);
}

bool store_lock(struct sym_store *store)
{
	pthread_mutex_lock(&store->lock);
	locked_store = store;
	errno = 0;
	return !store->pool.failed;
}

int store_unlock(struct sym_store *store, struct prec_error *err)
{
	pool_check_errno(&store->pool);
	bool failed = store->pool.failed;

	if (failed)
		*err = store->pool.error;
	pthread_mutex_unlock(&store->lock);
	return failed ? -1 : 0;
}

bool store_read_file(struct sym_store *store, const char *path, struct prec_buf *out)
{
	pool_check_errno(&store->pool);
	int fd = path ? prec_open_regular(AT_FDCWD, path) : -1;
	bool whole = fd >= 0 && prec_read_all(fd, PREC_MAX_ATTACHMENT_BYTES, out) == 0;

	pool_check_errno(&store->pool);
	if (fd >= 0)
		close(fd);
	return whole;
}

const char *build_id_text(struct pool *pool, const struct prec_build_id *id)
{
	struct prec_buf hex = { 0 };

	if (!id->size)
		return NULL;
	prec_text_hex(&hex, id->bytes, id->size);
	const char *text = prec_buf_cstr(&hex);
	const char *shared = pool_check(pool, text) ? pool_text(pool, text) : NULL;

	prec_buf_free(&hex);
	return shared;
}

static int check_path(const char *option, const char *path, bool folder, struct prec_error *err)
{
	struct stat status;

	if (!path)
		return 0;
	if (stat(path, &status) != 0 || access(path, R_OK) != 0)
		return prec_fail_os(err, errno, "%s: cannot read %s", option, path);
	if (folder ? !S_ISDIR(status.st_mode) : !S_ISREG(status.st_mode))
		return prec_fail(err, PREC_ERROR_ARGUMENT, "%s: %s is not a %s", option, path,
				 folder ? "folder" : "regular file");
	return 0;
}

static int check_options(const struct sym_options *options, struct prec_error *err)
{
	for (size_t i = 0; i < options->debug_dir_count; i++)
		if (check_path("--debug-dir", options->debug_dirs[i], true, err))
			return -1;
	if (check_path("--symfs", options->symfs, true, err) ||
	    check_path("--kallsyms", options->kallsyms, false, err))
		return -1;
	return check_path("--vmlinux", options->vmlinux, false, err);
}

int sym_store_create(const struct sym_options *options, struct sym_store **ret,
		     struct prec_error *err)
{
	if (check_options(options, err))
		return -1;
	if (elf_version(EV_CURRENT) == EV_NONE)
		return prec_fail(err, PREC_ERROR_SYSTEM, "cannot use libelf: %s", elf_errmsg(-1));
	struct sym_store *store = calloc(1, sizeof(*store));

	if (!store)
		return prec_fail_memory(err);
	pthread_mutex_init(&store->lock, NULL);
	store->options = *options;
	if (!options->debuginfod_seconds)
		store->options.debuginfod_seconds = SYM_DEFAULT_DEBUGINFOD_SECONDS;
	if (options->debuginfod && debuginfod_open(&store->debuginfod, err)) {
		sym_store_destroy(store);
		return -1;
	}
	*ret = store;
	return 0;
}

void sym_store_destroy(struct sym_store *store)
{
	if (!store)
		return;
	sym_scope_end(store->scope);
	for (struct module *module = store->last_module; module; module = module->previous)
		module_release(module);
	registry_free(&store->modules);
	registry_free(&store->binaries);
	debug_dirs_free(store->debug_dirs);
	debuginfod_close(store->debuginfod);
	pool_free(&store->pool);
	pthread_mutex_destroy(&store->lock);
	free(store);
}
