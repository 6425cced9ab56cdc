/* The store's life, and its lock. */
#include "converter/symbols/modules/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "converter/symbols/dwarf/debug_info.h"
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

int sym_store_create(const struct sym_options *options, struct sym_store **ret,
		     struct prec_error *err)
{
	struct file_finder finder = { .symfs = options->symfs,
				      .debug_dirs = options->debug_dirs,
				      .debug_dir_count = options->debug_dir_count,
				      .open = elf_load };

	if (file_finder_check(&finder, err) ||
	    check_option_path("--kallsyms", options->kallsyms, false, err) ||
	    check_option_path("--vmlinux", options->vmlinux, false, err))
		return -1;
	if (elf_version(EV_CURRENT) == EV_NONE)
		return prec_fail(err, PREC_ERROR_SYSTEM, "cannot use libelf: %s", elf_errmsg(-1));
	struct sym_store *store = calloc(1, sizeof(*store));

	if (!store)
		return prec_fail_memory(err);
	pthread_mutex_init(&store->lock, NULL);
	store->options = *options;
	store->finder = finder;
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
	file_finder_deinit(&store->finder);
	debuginfod_close(store->debuginfod);
	pool_free(&store->pool);
	pthread_mutex_destroy(&store->lock);
	free(store);
}
