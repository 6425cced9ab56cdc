/*
 * Gives ids to modules, functions, frames and texts, and writes each one's row when it is first
 * seen. They are matched by content, so all recordings in a database share them.
 */
#pragma once

#include "converter/stacks/resolver.h"
#include "converter/tables/dictionary.h"

#include <stdatomic.h>

/* The frames at one address. It never moves or changes, so any thread may read it. */
struct place {
	struct place *previous; /* Of the list of all. */
	uint32_t symbol_id;	/* The real function; 0 outside every mapping. */
	uint32_t count;
	uint32_t frames[]; /* Innermost first. */
};

struct code_catalog {
	struct dictionary modules, layouts, functions, frames, texts;
	struct sqlite3_stmt *named_function;

	struct known_module {
		const struct sym_module *best; /* Of those that this run has met; or NULL. */
		bool is_newer;		       /* Than the module's row. */
	} * module_by_id;
	size_t module_capacity;
	bool has_gained_detail;	      /* A build's symbols have come after its first samples. */
	struct prec_map named_before; /* Ids of functions that only the database has names for. */

	uint32_t *function_of_frame; /* By frame id, for those that this run has met. */
	size_t frame_capacity;
	/* By function id; NULL for 0, and for those that this run has not come across. */
	const struct sym_function **function_by_id;
	size_t function_capacity;
	struct prec_map function_ids; /* By the symbol store's object. */
	struct prec_map module_ids;   /* Likewise, with the status that the row has above the id. */

	struct place *last_place;
	struct prec_map unmapped_places; /* By address. The others are in their locations. */
};

/* Close it even if this fails. */
int catalog_open(struct code_catalog *catalog, struct database *db, struct prec_error *err);
void catalog_close(struct code_catalog *catalog);

int catalog_text(struct code_catalog *catalog, const char *text, uint32_t *ret,
		 struct prec_error *err);

/* The module's status must have been settled. */
int catalog_module(struct code_catalog *catalog, const struct sym_module *module, uint32_t *ret,
		   struct prec_error *err);

/* At the end: give each module's row the best status that the build has had. */
int catalog_update_modules(struct code_catalog *catalog, struct prec_error *err);

/* Tell the function of a frame that this run has not met. */
int catalog_note_frame(struct code_catalog *catalog, uint32_t id, uint32_t function_id,
		       struct prec_error *err);

/* Whether the module has a row. */
static inline bool catalog_has_module(const struct code_catalog *catalog,
				      const struct sym_module *module)
{
	return prec_map_find(&catalog->module_ids, (uintptr_t)module);
}

/* Give a site's frames their ids, unless they have them. NULL on failure. */
const struct place *catalog_place(struct code_catalog *catalog, const struct resolved_site *site,
				  struct prec_error *err);

/* Any thread may ask. NULL if they have none yet, and outside every mapping. */
static inline const struct place *catalog_known_place(const struct resolved_site *site)
{
	return site->location ? atomic_load_explicit(&site->location->place, memory_order_acquire)
			      : NULL;
}

static inline const struct sym_function *catalog_function(const struct code_catalog *catalog,
							  uint32_t id)
{
	return id < catalog->function_capacity ? catalog->function_by_id[id] : NULL;
}
