/* From an address to its frames, once for each. */
#include "converter/symbols/locate.h"

#include "converter/symbols/dwarf/source_path.h"
#include "converter/symbols/jit/jit.h"
#include "converter/symbols/modules/calls.h"
#include "converter/symbols/modules/function.h"
#include "converter/symbols/symbols.h"

static struct sym_location *create(struct module *module, uint64_t address, size_t frame_count)
{
	struct sym_location *location = pool_alloc(
		&module->store->pool, sizeof(*location) + frame_count * sizeof(*location->frames));

	if (location) {
		location->address = address;
		location->number = module->store->location_count++;
		location->frame_count = (uint16_t)frame_count;
	}
	return location;
}

struct sym_location *location_renamed(const struct sym_location *model,
				      struct sym_function *function)
{
	size_t count = model->frame_count;
	struct sym_location *location =
		function ? create(module_of(function->module), model->address, count) : NULL;

	if (location) {
		memcpy(location->frames, model->frames, count * sizeof(*model->frames));
		location->frames[count - 1].function = function;
	}
	return location;
}

static struct sym_frame frame_of(struct sym_function *function, struct source_line source)
{
	return (struct sym_frame){ .function = function, .file = source.file, .line = source.line };
}

struct sym_location *location_single(struct module *module, uint64_t address,
				     struct sym_function *function, struct source_line source)
{
	struct sym_location *location = create(module, address, 1);

	if (location)
		location->frames[0] = frame_of(function, source);
	return location;
}

/* Each frame has the line at which it called the one before it. @code is what to look up. */
static struct sym_location *with_debug_info(struct module *module, struct debug_info *info,
					    uint64_t address, uint64_t code)
{
	struct sym_store *store = module->store;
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

/* NULL outside Go code. */
static struct sym_location *with_go_table(struct module *module, uint64_t address, uint64_t code)
{
	const struct sym_options *options = &module->store->options;
	struct go_source sources[DEBUG_MAX_NESTING];
	size_t count = go_table_sources(&module->binary->go, code, sources, DEBUG_MAX_NESTING);
	size_t hidden = options->no_inline && count ? count - 1 : 0;
	struct sym_location *location = count ? create(module, address, count - hidden) : NULL;

	for (size_t i = 0; location && i < location->frame_count; i++) {
		const struct go_source *source = &sources[hidden + i];
		struct sym_frame *frame = &location->frames[i];

		if (source->file && !options->no_lines) {
			frame->file = source_path(&module->store->pool, NULL, source->file);
			frame->line = source->line;
		}
		frame->function = source->inlined ? function_inlined_by_go(module, source->inlined,
									   frame->file)
						  : function_at(module, code);
	}
	return location;
}

/* Folded code has the lines and the inlined calls of only one of its functions, or of all mixed. */
static struct sym_location *describe(struct module *module, uint64_t address, uint64_t code)
{
	struct sym_function *function = function_at(module, code);
	struct debug_info *info = module_debug_info(module);
	struct sym_location *location = NULL;
	struct debug_function described;

	if (!function || function->ambiguous)
		return location_single(module, address, function, (struct source_line){ 0 });
	if (module->binary->go.count && !(info && debug_info_function(info, code, &described)))
		location = with_go_table(module, address, code);
	if (location)
		return location;
	return info ? with_debug_info(module, info, address, code)
		    : location_single(module, address, function, (struct source_line){ 0 });
}

static bool has_choices(struct module *module, const struct sym_location *location, uint64_t code)
{
	if (module->public.kind == SYM_KIND_FILE)
		return sym_real_function(location)->ambiguous;
	const struct symbol_table *table = &module->binary->table;
	const struct symbol *symbol = symbol_table_find(table, code);
	return symbol && symbol_table_32_bit_entry(table, symbol);
}

static struct sym_location *resolve(struct module *module, uint64_t offset, bool is_return)
{
	uint64_t code;

	if (!module_open(module))
		return NULL;
	bool is_placed = module_address(module, offset - is_return, &code);
	uint64_t address = code + is_return;

	if (!is_placed || !module->binary)
		return location_single(module, address, function_remainder(module),
				       (struct source_line){ 0 });
	if (is_return && module->public.kind == SYM_KIND_FILE &&
	    is_planted_return(module->binary, address))
		code = address;
	struct sym_location *location = describe(module, address, code);

	if (location && !module->store->pool.failed)
		location->has_choices = has_choices(module, location, code);
	return location;
}

static struct sym_location *locate_fixed(struct module *module, uint64_t offset, bool is_return)
{
	struct prec_map *known = &module->locations[is_return];
	struct sym_location *location = prec_map_pointer(prec_map_find(known, offset));

	if (!location && (location = resolve(module, offset, is_return)))
		pool_map_put(&module->store->pool, known, offset, location);
	return location;
}

static struct sym_location *locate_jit(struct module *module, uint64_t address, bool is_return,
				       uint64_t time_ns)
{
	struct sym_store *store = module->store;
	struct source_line source = { 0 };
	struct jit_finding found;

	jit_find(module, address - is_return, time_ns, &found);
	if (!found.count)
		return locate_fixed(module, address, is_return);
	uint64_t key = prec_mix(jit_finding_hash(&found) + 2 * address + is_return);
	struct sym_location *location =
		prec_map_pointer(prec_map_find(&module->jit_locations, key));

	if (location)
		return location;
	if (!store->options.no_lines && found.count == 1)
		source = jitdump_line(&store->pool, found.code[0], address - is_return);
	const char *tier;

	location = location_single(module, address, jit_function_of(module, &found, &tier), source);
	if (location)
		location->tier = tier;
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
	else if (!module->jit && (location = prec_map_get(&module->locations[is_return], offset)))
		store_admit();
	if (store_unlock(module->store, err))
		return -1;
	*ret = location;
	return 0;
}

static void read_ahead(struct module *module, uint64_t code)
{
	if (setjmp(module->store->pool.escape))
		return;
	struct debug_info *info = module_debug_info_ahead(module);

	if (info && debug_info_is_large(info))
		debug_info_read_ahead(info, code, &module->store->lock);
	else
		module->public.reads_ahead = false;
}

void sym_read_ahead(struct sym_module *public, uint64_t offset, bool is_return)
{
	struct module *module = module_of(public);
	struct prec_error remembered;
	uint64_t code;

	if (!public->reads_ahead)
		return;
	if (module_lock(module) && !prec_map_find(&module->locations[is_return], offset) &&
	    module_address(module, offset - is_return, &code))
		read_ahead(module, code);
	store_unlock(module->store, &remembered);
}
