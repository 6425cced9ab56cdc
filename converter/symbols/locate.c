/* From an address to its frames, once for each. */
#include "converter/symbols/jit/jit.h"
#include "converter/symbols/modules/function.h"
#include "converter/symbols/symbols.h"

static struct sym_location *create(struct module *module, uint64_t address, size_t frame_count)
{
	struct sym_location *location = pool_alloc(
		&module->store->pool, sizeof(*location) + frame_count * sizeof(*location->frames));

	if (location) {
		location->address = address;
		location->number = module->store->location_count++;
		location->frame_count = (uint32_t)frame_count;
	}
	return location;
}

static struct sym_frame frame_of(struct sym_function *function, struct source_line source)
{
	return (struct sym_frame){ .function = function, .file = source.file, .line = source.line };
}

static struct sym_location *single_frame(struct module *module, uint64_t address,
					 struct sym_function *function, struct source_line source)
{
	struct sym_location *location = create(module, address, 1);

	if (location)
		location->frames[0] = frame_of(function, source);
	return location;
}

/* Each frame has the line at which it called the one before it. */
static struct sym_location *with_debug_info(struct module *module, struct debug_info *info,
					    uint64_t address, bool is_return)
{
	struct sym_store *store = module->store;
	uint64_t code = address - is_return;
	struct debug_place place;

	debug_info_place(info, code, &place);
	if (place.missing_unit && !store->options.no_inline)
		scope_note(store->scope, PREC_KIND(split_dwarf_missing), module->public.name,
			   "%s lacks inlined frames without %s and its like; put the .dwo files "
			   "back where they were built, or beside the program",
			   module->public.name, place.missing_unit);
	size_t shown = store->options.no_inline ? 0 : place.call_count;
	struct sym_location *location = create(module, address, shown + 1);
	struct source_line source = place.source;

	if (!location)
		return NULL;
	for (size_t i = 0; i < place.call_count; i++) {
		if (i < shown)
			location->frames[i] = frame_of(
				function_inlined(module, &place.calls[i].origin, code), source);
		source = place.calls[i].site;
	}
	location->frames[shown] = frame_of(function_at(module, code), source);
	return location;
}

static struct sym_location *resolve(struct module *module, uint64_t offset, bool is_return)
{
	const struct source_line nowhere = { 0 };
	uint64_t code;

	if (!module_open(module))
		return NULL;
	if (!module_address(module, offset - is_return, &code) || !module->binary)
		return single_frame(module, code + is_return, function_remainder(module), nowhere);
	struct debug_info *info = module_debug_info(module);

	if (info)
		return with_debug_info(module, info, code + is_return, is_return);
	return single_frame(module, code + is_return, function_at(module, code), nowhere);
}

static struct sym_location *locate_fixed(struct module *module, uint64_t offset, bool is_return)
{
	struct prec_map *known = &module->locations[is_return];
	struct sym_location *location = prec_map_pointer(prec_map_find(known, offset));

	if (!location && (location = resolve(module, offset, is_return)))
		pool_map_put(&module->store->pool, known, offset, location);
	return location;
}

static struct sym_function *function_of_jit(struct module *module, struct jit_function *code)
{
	if (code->function)
		return code->function;
	code->function =
		function_create(module, *code->name ? code->name : NULL, code->address, code->size);
	if (!code->function)
		return NULL;
	/* An '@' in a script's names is no symbol version. */
	if (!is_mangled(code->name))
		code->function->name = code->function->linkage_name;
	code->function->ambiguous = code->ambiguous || code->cut;
	return code->function;
}

static void note_doubts(struct module *module, const struct jit_function *code)
{
	const char *path = module->public.path;

	if (code->cut)
		scope_note(module->store->scope, PREC_KIND(jit_name_cut), path,
			   "the last line of %s has no end, so the name '%s' may be cut short",
			   path, code->name);
	else if (code->ambiguous)
		scope_note(
			module->store->scope, PREC_KIND(jit_ambiguous), path,
			"JIT addresses were reused at unknown times, and the later name was taken "
			"(functions.ambiguous); have the runtime write a jitdump, and record "
			"with CLOCK_MONOTONIC");
}

static struct sym_location *locate_jit(struct module *module, uint64_t address, bool is_return,
				       uint64_t time_ns)
{
	struct sym_store *store = module->store;
	struct source_line source = { 0 };
	size_t number;

	module_load(module);
	struct jit_function *code = jit_find(module->jit, address - is_return, time_ns, &number);

	if (!code)
		return locate_fixed(module, address, is_return);
	uint64_t key = (uint64_t)number << 32 | (address - code->address) << 1 | is_return;
	struct sym_location *location =
		prec_map_pointer(prec_map_find(&module->jit_locations, key));

	if (location)
		return location;
	if (!code->function)
		note_doubts(module, code);
	if (!store->options.no_lines)
		source = jitdump_line(&store->pool, code, address - is_return);
	location = single_frame(module, address, function_of_jit(module, code), source);
	pool_map_put(&store->pool, &module->jit_locations, key, location);
	return location;
}

static void locate(struct module *module, uint64_t offset, bool is_return, uint64_t time_ns,
		   struct sym_location **ret)
{
	if (setjmp(module->store->pool.escape))
		return;
	*ret = module->jit ? locate_jit(module, offset, is_return, time_ns)
			   : locate_fixed(module, offset, is_return);
}

int sym_locate(struct sym_module *public, uint64_t offset, bool is_return, uint64_t time_ns,
	       const struct sym_location **ret, struct prec_error *err)
{
	struct module *module = module_of(public);
	struct sym_location *location = NULL;

	if (store_lock(module->store))
		locate(module, offset, is_return, time_ns, &location);
	if (store_unlock(module->store, err))
		return -1;
	*ret = location;
	return 0;
}
