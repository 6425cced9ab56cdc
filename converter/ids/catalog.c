#include "converter/ids/catalog.h"

#include "converter/tables/stored.h"

#include <stdlib.h>

/* A build id says what a binary is, wherever it was found; without one, only its path does. */
#define MODULE_KEY                                                           \
	"name, build_id, CASE WHEN build_id IS NULL THEN symbol_status END," \
	" CASE WHEN build_id IS NULL THEN path END"

int catalog_note_frame(struct code_catalog *catalog, uint32_t id, uint32_t function_id,
		       struct prec_error *err)
{
	if (!prec_grow_zeroed(catalog->function_of_frame, catalog->frame_capacity, (size_t)id + 1))
		return prec_fail_memory(err);
	catalog->function_of_frame[id] = function_id;
	return 0;
}

int catalog_open(struct code_catalog *catalog, struct database *db, struct prec_error *err)
{
	*catalog = (struct code_catalog){ 0 };
	if (dictionary_open(&catalog->modules, db, TABLE_modules, MODULE_KEY, 4, err) ||
	    dictionary_open(&catalog->layouts, db, TABLE_layouts, NULL, 0, err) ||
	    dictionary_open(&catalog->functions, db, TABLE_functions, NULL, 0, err) ||
	    dictionary_open(&catalog->frames, db, TABLE_frame_rows, NULL, 0, err))
		return -1;
	return dictionary_open(&catalog->texts, db, TABLE_texts, NULL, 0, err);
}

void catalog_close(struct code_catalog *catalog)
{
	dictionary_close(&catalog->modules);
	dictionary_close(&catalog->layouts);
	dictionary_close(&catalog->functions);
	dictionary_close(&catalog->frames);
	dictionary_close(&catalog->texts);
	free(catalog->module_by_id);
	prec_map_free(&catalog->named_before);
	free(catalog->function_of_frame);
	free(catalog->function_by_id);
	for (struct place *place; (place = catalog->last_place); free(place))
		catalog->last_place = place->previous;
	prec_map_free(&catalog->function_ids);
	prec_map_free(&catalog->module_ids);
	prec_map_free(&catalog->unmapped_places);
}

int catalog_text(struct code_catalog *catalog, const char *text, uint32_t *ret,
		 struct prec_error *err)
{
	struct db_texts row = { .text = value_string(text) };

	*ret = 0;
	return text ? dictionary_id(&catalog->texts, &row, ret, err) : 0;
}

static struct db_modules row_of(const struct sym_module *module)
{
	static const char *const kinds[] = {
		[SYM_KIND_FILE] = "library",
		[SYM_KIND_VDSO] = "library",
		[SYM_KIND_JIT] = "jit",
		[SYM_KIND_KERNEL] = "kernel",
		[SYM_KIND_KERNEL_MODULE] = "kernel",
		[SYM_KIND_KSYMBOL] = "kernel",
		[SYM_KIND_INTERPRETED] = "interpreted",
	};
	const char *kind = module->is_program ? "program" : kinds[module->kind];

	return (struct db_modules){
		.name = value_string(module->name),
		.path = value_string(module->path),
		.build_id = value_string(module->build_id),
		.symbol_status = value_string(sym_status_name(module->status)),
		.symbol_source = value_string(module->source),
		.kind = value_string(kind),
	};
}

static int note_module(struct code_catalog *catalog, const struct sym_module *module, uint32_t id,
		       struct prec_error *err)
{
	if (!prec_grow_zeroed(catalog->module_by_id, catalog->module_capacity, (size_t)id + 1))
		return prec_fail_memory(err);
	struct known_module *known = &catalog->module_by_id[id];

	catalog->has_gained_detail |= known->best && module->detail > known->best->detail;
	if (!known->best || known->best == module || module->status < known->best->status)
		*known = (struct known_module){ module,
						known->best || id <= catalog->modules.stored_id };
	return 0;
}

int catalog_module(struct code_catalog *catalog, const struct sym_module *module, uint32_t *ret,
		   struct prec_error *err)
{
	uint64_t *known = prec_map_insert(&catalog->module_ids, (uintptr_t)module);

	if (!known)
		return prec_fail_memory(err);
	/* A server can yet bring what was missing. */
	if (*known && *known >> 32 == module->status) {
		*ret = (uint32_t)*known;
		return 0;
	}
	struct db_modules row = row_of(module);
	struct value key[] = { row.name, row.build_id,
			       module->build_id ? value_null() : row.symbol_status,
			       module->build_id ? value_null() : row.path };

	if (dictionary_id_by_key(&catalog->modules, module->kind == SYM_KIND_JIT ? NULL : key, &row,
				 ret, err))
		return -1;
	*known = (uint64_t)module->status << 32 | *ret;
	return note_module(catalog, module, *ret, err);
}

int catalog_update_modules(struct code_catalog *catalog, struct prec_error *err)
{
	for (size_t id = 0; id < catalog->module_capacity; id++) {
		if (!catalog->module_by_id[id].is_newer)
			continue;
		struct db_modules row = row_of(catalog->module_by_id[id].best);

		row.id = value_int((int64_t)id);
		if (stored_improve_module(catalog->modules.db, &row, err))
			return -1;
	}
	return 0;
}

static int share_layout(struct code_catalog *catalog, const struct sym_module *module,
			uint32_t *ret, struct prec_error *err)
{
	uint32_t module_id;

	*ret = 0;
	if (module->detail == SYM_DETAIL_ALL)
		return 0;
	if (catalog_module(catalog, module, &module_id, err))
		return -1;
	struct db_layouts row = {
		.module_id = value_int(module_id),
		.detail = value_int(module->detail),
		.placed = value_int(module->layout.is_placed),
		.address = value_int((int64_t)module->layout.address),
		.size = value_int((int64_t)module->layout.size),
		.file_offset = value_int((int64_t)module->layout.file_offset),
		.digest = value_int((int64_t)module->layout.digest),
	};

	return dictionary_id(&catalog->layouts, &row, ret, err);
}

/*
 * The row that the same code has from an earlier append, for a function that has no DWARF; or 0.
 * Without a build id, one module can be several programs, so the name must agree too.
 */
static int find_named(struct code_catalog *catalog, const struct sym_function *function,
		      const struct db_functions *row, uint32_t *ret, struct prec_error *err)
{
	static const char search[] =
		"SELECT id FROM functions INDEXED BY functions_by_key"
		" WHERE module_id = ?1 AND address IS ?2 AND size IS ?3 AND name BETWEEN ?4 AND ?5"
		" AND NOT ambiguous AND +id > 0 ORDER BY file IS NULL";
	const struct sym_module *module = function->module;
	bool takes_any = module->build_id && function->has_range;
	/* Any name or this one, as a range that the index can serve either way. */
	struct value key[] = { row->module_id, row->address, row->size,
			       takes_any ? value_string(" ") : row->name,
			       takes_any ? value_string("\U0010ffff") : row->name };
	int64_t found = 0;

	if (row->module_id.integer <= catalog->modules.stored_id && !function->ambiguous &&
	    module->detail < SYM_DETAIL_DWARF &&
	    sql_find(catalog->functions.db, &catalog->named_function, search, key,
		     PREC_COUNT_OF(key), &found, err))
		return -1;
	*ret = (uint32_t)found;
	if (found && !function->name && !prec_map_insert(&catalog->named_before, *ret))
		return prec_fail_memory(err);
	return 0;
}

static int find_function(struct code_catalog *catalog, const struct sym_function *function,
			 uint32_t *ret, struct prec_error *err)
{
	uint32_t module_id;

	if (catalog_module(catalog, function->module, &module_id, err))
		return -1;
	struct db_functions row = {
		.module_id = value_int(module_id),
		.name = value_string(function->name),
		.linkage_name = value_string(function->linkage_name),
		.address = value_int_if(function->has_range, (int64_t)function->address),
		.size = value_int_if(function->has_range, (int64_t)function->size),
		.file = value_string(function->file),
		.inferred = value_int(function->inferred),
		.ambiguous = value_int(function->ambiguous),
	};

	if (find_named(catalog, function, &row, ret, err))
		return -1;
	return *ret ? 0 : dictionary_id(&catalog->functions, &row, ret, err);
}

static int share_function(struct code_catalog *catalog, const struct sym_function *function,
			  uint32_t *ret, struct prec_error *err)
{
	uint64_t *known = prec_map_insert(&catalog->function_ids, (uintptr_t)function);

	if (!known)
		return prec_fail_memory(err);
	*ret = (uint32_t)*known;
	if (*ret)
		return 0;
	if (find_function(catalog, function, ret, err))
		return -1;
	if (!prec_grow_zeroed(catalog->function_by_id, catalog->function_capacity,
			      (size_t)*ret + 1))
		return prec_fail_memory(err);
	catalog->function_by_id[*ret] = function;
	*known = *ret;
	return 0;
}

struct frame {
	uint32_t function_id, symbol_id, file_id, line, tier_id, layout_id;
	uint64_t address;
	bool inlined;
};

static int add_frame(struct code_catalog *catalog, const struct frame *frame, uint32_t *id,
		     struct prec_error *err)
{
	struct db_frame_rows row = {
		.function_id = value_id(frame->function_id),
		.symbol_id = value_id(frame->symbol_id),
		.address = value_int((int64_t)frame->address),
		.file_id = value_id(frame->file_id),
		.line = value_id(frame->line),
		.inlined = value_int(frame->inlined),
		.tier_id = value_id(frame->tier_id),
		.layout_id = value_id(frame->layout_id),
	};

	if (dictionary_id(&catalog->frames, &row, id, err))
		return -1;
	return catalog_note_frame(catalog, *id, frame->function_id, err);
}

static int add_location(struct code_catalog *catalog, const struct sym_location *location,
			struct place *ret, struct prec_error *err)
{
	uint32_t count = location->frame_count;
	struct frame frame = { .address = location->address };

	if (share_function(catalog, sym_real_function(location), &frame.symbol_id, err) ||
	    share_layout(catalog, sym_real_function(location)->module, &frame.layout_id, err) ||
	    catalog_text(catalog, location->tier, &frame.tier_id, err))
		return -1;
	for (uint32_t i = 0; i < count; i++) {
		frame.line = location->frames[i].line;
		frame.inlined = i + 1 < count;
		if (share_function(catalog, location->frames[i].function, &frame.function_id,
				   err) ||
		    catalog_text(catalog, location->frames[i].file, &frame.file_id, err) ||
		    add_frame(catalog, &frame, &ret->frames[i], err))
			return -1;
	}
	ret->symbol_id = frame.symbol_id;
	atomic_store_explicit(&((struct sym_location *)location)->place, ret, memory_order_release);
	return 0;
}

static int add_unmapped(struct code_catalog *catalog, uint64_t address, struct place *ret,
			struct prec_error *err)
{
	if (add_frame(catalog, &(struct frame){ .address = address }, ret->frames, err))
		return -1;
	uint64_t *slot = prec_map_insert(&catalog->unmapped_places, address);

	if (!slot)
		return prec_fail_memory(err);
	*slot = (uintptr_t)ret;
	return 0;
}

const struct place *catalog_place(struct code_catalog *catalog, const struct resolved_site *site,
				  struct prec_error *err)
{
	const struct place *known =
		site->location
			? catalog_known_place(site)
			: prec_map_pointer(prec_map_find(&catalog->unmapped_places, site->address));

	if (known)
		return known;
	uint32_t count = site->location ? site->location->frame_count : 1;
	struct place *place = malloc(sizeof(*place) + count * sizeof(*place->frames));

	if (!place) {
		(void)prec_fail_memory(err);
		return NULL;
	}
	*place = (struct place){ catalog->last_place, .count = count };
	catalog->last_place = place;
	if (site->location ? add_location(catalog, site->location, place, err)
			   : add_unmapped(catalog, site->address, place, err))
		return NULL;
	return place;
}
