/* The lives of the store and of its scopes. */
#include "converter/symbols/symbols.h"

#include "converter/symbols/kernel/kernel.h"
#include "converter/symbols/kernel/running_list.h"
#include "converter/symbols/modules/debuginfod.h"
#include "libformat/cli/protect.h"

#include <stdlib.h>
#include <unistd.h>

int sym_store_create(const struct sym_options *options, struct sym_store **ret,
		     struct prec_error *err)
{
	struct file_finder finder = { .symfs = options->symfs,
				      .debug_dirs = options->debug_dirs,
				      .debug_dir_count = options->debug_dir_count,
				      .open = elf_load };

	if (file_finder_check(&finder, err) ||
	    check_option_path("--kallsyms", options->kallsyms, false, err) ||
	    check_option_path("--vmlinux", options->vmlinux, false, err) ||
	    protect_input(options->kallsyms, err) || protect_input(options->vmlinux, err))
		return -1;
	if (elf_version(EV_CURRENT) == EV_NONE)
		return prec_fail(err, PREC_ERROR_SYSTEM, "cannot use libelf: %s", elf_errmsg(-1));
	struct sym_store *store = calloc(1, sizeof(*store));

	if (!store)
		return prec_fail_memory(err);
	/* They are mostly held for less time than a sleep takes. */
	store->lock = store->rule_lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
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
	running_list_drop(&store->running_list);
	registry_free(&store->modules);
	registry_free(&store->binaries);
	file_finder_deinit(&store->finder);
	debuginfod_close(store->debuginfod);
	pool_free(&store->pool);
	pool_free(&store->rule_pool);
	pthread_mutex_destroy(&store->lock);
	pthread_mutex_destroy(&store->rule_lock);
	free(store);
}

void sym_store_expect_kernel(struct sym_store *store)
{
	if (store->options.threads && !store->options.kallsyms && !store->running_list)
		store->running_list = running_list_begin();
}

static bool may_sample_kernel(const struct prec_events *events)
{
	for (size_t i = 0; i < events->count; i++)
		if (!events->items[i].attr.exclude_kernel)
			return true;
	return false;
}

static bool is_recorded_build(const struct prec_definitions *defs, const struct prec_build_id *id)
{
	for (size_t i = 0; i < defs->binary_count; i++)
		if (prec_build_id_matches(&defs->binaries[i].build_id, id))
			return true;
	return false;
}

static uint64_t supplement_bytes(const struct prec_recording *recording)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < recording->attachment_count; i++) {
		const struct prec_attachment *attachment = &recording->attachments[i];

		if (attachment->info.kind == PREC_ATTACHMENT_ELF &&
		    !is_recorded_build(&recording->defs, &attachment->info.build_id))
			bytes += attachment->size;
	}
	return bytes;
}

int sym_scope_begin(struct sym_store *store, const struct prec_recording *recording,
		    struct sym_scope **ret, struct prec_error *err)
{
	struct sym_scope *scope = calloc(1, sizeof(*scope));

	if (!scope)
		return prec_fail_memory(err);
	scope->store = store;
	scope->recording = recording;
	scope->supplement_bytes = supplement_bytes(recording);
	store->scope = scope;
	store->scope_count++;
	if (recording_index_init(&scope->index, recording, err)) {
		sym_scope_end(scope);
		return -1;
	}
	if (!scope->index.ran_on_this_kernel || !may_sample_kernel(&recording->defs.events))
		running_list_drop(&store->running_list);
	*ret = scope;
	return 0;
}

void sym_scope_end(struct sym_scope *scope)
{
	if (!scope)
		return;
	scope->store->scope = NULL;
	for (size_t i = 0; i < scope->modules.count; i++)
		module_release(scope->modules.objects[i]);
	registry_free(&scope->modules);
	prec_map_free(&scope->claimed);
	prec_map_free(&scope->interpreted);
	if (scope->split_file)
		close(scope->split_fd);
	kernel_free(scope->kernel);
	recording_index_deinit(&scope->index);
	prec_definitions_free(&scope->notes);
	free(scope);
}

void sym_look_ahead(bool is_ahead)
{
	store_access = is_ahead ? STORE_AHEAD : STORE_IN_TURN;
}

static int compare_problems(const void *left, const void *right)
{
	const struct prec_problem *a = left, *b = right;
	int order = strcmp(a->kind, b->kind);

	return order ? order : strcmp(a->subject ? a->subject : "", b->subject ? b->subject : "");
}

void sym_scope_take_problems(struct sym_scope *scope, struct prec_definitions *ret)
{
	pthread_mutex_lock(&scope->store->lock);
	*ret = scope->notes;
	scope->notes = (struct prec_definitions){ 0 };
	pthread_mutex_unlock(&scope->store->lock);
	if (ret->problem_count)
		qsort(ret->problems, ret->problem_count, sizeof(*ret->problems), compare_problems);
}

int sym_module_expect(struct sym_module *public, bool is_certain, struct prec_error *err)
{
	struct module *module = module_of(public);

	if (store_lock(module->store) && public->kind == SYM_KIND_FILE) {
		module_expect(module);
		if (is_certain)
			module_open(module);
	}
	return store_unlock(module->store, err);
}

int sym_module_load(struct sym_module *public, struct prec_error *err)
{
	struct module *module = module_of(public);

	if (store_lock(module->store))
		module_load(module);
	return store_unlock(module->store, err);
}

const char *sym_status_name(enum sym_status status)
{
	static const char *const names[] = {
		[SYM_STATUS_OK] = "ok",
		[SYM_STATUS_UNVERIFIED] = "unverified",
		[SYM_STATUS_STRIPPED] = "stripped",
		[SYM_STATUS_MISSING] = "missing",
		[SYM_STATUS_MISMATCH] = "mismatch",
	};

	return names[status];
}
