/* The frames of interpreters, which the recording names itself. */
#include "libformat/record/interpreted.h"
#include "converter/symbols/locate.h"
#include "converter/symbols/modules/function.h"
#include "converter/symbols/symbols.h"

static struct module *find_module(struct sym_scope *scope, const char *name)
{
	static const struct module_ops no_ops;
	struct pool *pool = &scope->store->pool;
	const char *key = pool_printf(pool, "interpreted %s", name);
	struct module *module = key ? registry_find(&scope->modules, key) : NULL;

	if (module || !key)
		return module;
	module = module_create(scope->store, &no_ops, SYM_KIND_INTERPRETED, name, NULL);
	if (!module || !registry_put(pool, &scope->modules, key, module))
		return NULL;
	module_settle(module, SYM_STATUS_OK, "recording",
		      "their names were not in memory just then, or were more than rec could keep");
	return module;
}

/* Functions of one name in one file differ in their first lines, which serve as addresses. */
static struct sym_function *find_function(struct module *module,
					  const struct prec_interpreted_frame *frame)
{
	struct pool *pool = &module->store->pool;

	if (!*frame->name)
		return function_remainder(module);
	const char *key = pool_printf(pool, "%u %zu %s%s", frame->first_line, strlen(frame->name),
				      frame->name, frame->file);
	struct sym_function *function = key ? registry_find(&module->named, key) : NULL;

	if (function || !key || !(function = function_create(module, NULL, frame->first_line, 0)))
		return function;
	function->name = function->linkage_name = pool_text(pool, frame->name);
	function->file = *frame->file ? pool_text(pool, frame->file) : NULL;
	function->has_range = true;
	return registry_put(pool, &module->named, key, function) ? function : NULL;
}

static void add_frame(struct sym_scope *scope, const struct prec_interpreted_frame *frame)
{
	struct module *module = find_module(scope, frame->module);
	struct sym_function *function = module ? find_function(module, frame) : NULL;

	if (!function)
		return;
	struct source_line source = { 0 };

	if (!scope->store->options.no_lines)
		source = (struct source_line){ .file = function->file, .line = frame->line };
	pool_map_put(&scope->store->pool, &scope->interpreted, frame->number,
		     location_single(module, 0, function, source));
}

static void read_frames(struct sym_scope *scope)
{
	const struct prec_recording *recording = scope->recording;
	struct prec_interpreted_frame frame;
	struct prec_buf rows = { 0 };

	for (size_t i = 0; i < recording->attachment_count; i++) {
		if (recording->attachments[i].info.kind != PREC_ATTACHMENT_FRAMES)
			continue;
		rows.size = 0;
		scope_read(scope, &recording->attachments[i], &rows);
		struct prec_cursor c = prec_cursor_over(rows.data, rows.size, false);

		while (prec_interpreted_frame_read(&c, &frame))
			add_frame(scope, &frame);
	}
	pool_check(&scope->store->pool, !rows.failed);
	prec_buf_free(&rows);
	scope->has_read_interpreted = true;
}

int sym_scope_interpreted(struct sym_scope *scope, uint64_t number, const struct sym_location **ret,
			  struct prec_error *err)
{
	if (store_lock(scope->store) && !scope->has_read_interpreted)
		read_frames(scope);
	*ret = prec_map_get(&scope->interpreted, number);
	return store_unlock(scope->store, err);
}
