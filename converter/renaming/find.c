/* Which stored frames can be told better now. */
#include "converter/renaming/renaming.h"

#include "converter/tables/sql.h"
#include "converter/unwind/call_site.h"

#include <stdlib.h>

struct stored_layout {
	int64_t id;
	struct sym_module module;
};

struct stored_layouts {
	struct stored_layout *items;
	size_t count, capacity;
	struct prec_intern texts;
};

static int take_layout(void *context, const struct value *row, struct prec_error *err)
{
	struct stored_layouts *all = context;
	const char *path = prec_intern_text(&all->texts, row[2].data);
	const char *build_id = prec_intern_text(&all->texts, row[3].data);

	if (!path || !build_id || !prec_grow(all->items, all->capacity, all->count + 1))
		return prec_fail_memory(err);
	all->items[all->count++] = (struct stored_layout){
		row[0].integer,
		{ .kind = row[1].integer ? SYM_KIND_KERNEL : SYM_KIND_FILE,
		  .path = path,
		  .build_id = build_id,
		  .detail = row[4].integer,
		  .layout = { row[5].integer, row[6].integer, row[7].integer, row[8].integer,
			      row[9].integer } },
	};
	return 0;
}

static int take_frame(void *context, const struct value *row, struct prec_error *err)
{
	struct renaming *renaming = context;

	if (!prec_grow(renaming->frames, renaming->capacity, renaming->count + 1))
		return prec_fail_memory(err);
	renaming->frames[renaming->count++] = (struct renamed_frame){
		(uint32_t)row[0].integer, (uint32_t)row[1].integer, row[2].integer,
		row[3].integer,		  row[4].integer,	    .address = row[5].integer,
	};
	return 0;
}

/* Where no call comes before it, it is an address from a signal or from branch records. */
static int look_up(struct renamed_frame *frame, struct sym_binding binding, struct prec_error *err)
{
	uint64_t offset = frame->address - binding.bias;
	enum call_evidence call;

	if (sym_locate(binding.module, offset, false, 0, &frame->as_ip, err) ||
	    sym_locate(binding.module, offset, true, 0, &frame->as_return, err) ||
	    call_site_judge(frame->as_return, 0, NULL, &call, err))
		return -1;
	if (call == CALL_NONE)
		frame->as_return = frame->as_ip;
	return 0;
}

static bool gains(const struct renamed_frame *frame)
{
	const struct sym_function *own = sym_real_function(frame->as_ip);
	const struct sym_function *calling = sym_real_function(frame->as_return);

	return !frame->has_name || own->name || calling->name;
}

static int look_again(struct renaming *renaming, struct conversion *c,
		      const struct stored_layout *stored, struct prec_error *err)
{
	size_t kept = renaming->count;
	struct sym_binding binding;
	uint32_t module_id;

	if (sym_scope_bind_stored(c->scope, &stored->module, &binding, err))
		return -1;
	if (!binding.module || binding.module->detail <= stored->module.detail ||
	    !binding.module->source)
		return 0;
	if (catalog_module(&c->output->catalog, binding.module, &module_id, err) ||
	    sql_each(
		    c->output->db, take_frame, renaming, err,
		    "SELECT f.id, f.function_id, u.size NOT NULL, u.name NOT NULL, f.inlined, f.address"
		    " FROM frame_rows f JOIN functions u ON u.id = f.symbol_id"
		    " WHERE f.layout_id = %lld AND f.id > 0 ORDER BY f.id",
		    (long long)stored->id))
		return -1;
	for (size_t i = kept; i < renaming->count; i++) {
		struct renamed_frame frame = renaming->frames[i];

		if (look_up(&frame, binding, err))
			return -1;
		if (!gains(&frame))
			continue;
		uint64_t *number = prec_map_insert(&renaming->by_id, frame.id);

		if (!number)
			return prec_fail_memory(err);
		/* An earlier input of this run may have brought symbols too. */
		if (!*number)
			*number = ++kept;
		else if (binding.module->detail <
			 sym_real_function(renaming->frames[*number - 1].as_ip)->module->detail)
			continue;
		renaming->frames[*number - 1] = frame;
	}
	renaming->count = kept;
	return 0;
}

int renaming_find(struct renaming *renaming, struct conversion *c, struct prec_error *err)
{
	const struct code_catalog *catalog = &c->output->catalog;
	struct stored_layouts all = { 0 };

	if (!catalog->layouts.stored_id && !catalog->has_gained_detail)
		return 0;
	int result = sql_each(
		c->output->db, take_layout, &all, err,
		"WITH p AS (SELECT module_id, min(path) AS path FROM mappings WHERE id > %lld"
		"   AND recording_id = %lld AND executable AND path NOT NULL GROUP BY 1)"
		" SELECT l.id, m.kind IS 'kernel', ifnull(p.path, m.path), ifnull(build_id, ''), detail,"
		"  placed, address, size, file_offset, digest"
		" FROM layouts l JOIN modules m ON m.id = l.module_id LEFT JOIN p ON p.module_id = m.id"
		" WHERE p.path NOT NULL OR m.path NOT NULL AND build_id IN"
		"  (SELECT build_id FROM p JOIN modules ON id = module_id) ORDER BY 1",
		(long long)c->mapping_base, (long long)c->id);

	for (size_t i = 0; !result && i < all.count; i++)
		result = look_again(renaming, c, &all.items[i], err);
	free(all.items);
	prec_intern_free(&all.texts);
	return result;
}

void renaming_free(struct renaming *renaming)
{
	free(renaming->frames);
	prec_map_free(&renaming->by_id);
}
