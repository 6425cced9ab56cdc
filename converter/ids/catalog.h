/*
 * Gives ids to modules, functions, frames and texts, and writes each one's row when it is first
 * seen. They are matched by content, so all recordings in a database share them.
 */
#pragma once

#include "converter/symbols/symbols.h"
#include "converter/tables/dictionary.h"

/* The frames at one address: `count` entries of the catalog's place_frames, innermost first. */
struct place {
	uint32_t first, count;
	uint32_t symbol_id; /* The real function; 0 outside every mapping. */
};

struct catalog {
	struct dictionary modules, functions, frames, texts;

	uint32_t *function_of_frame; /* By frame id. */
	size_t frame_capacity;
	/* By function id; NULL for 0, and for those that this run has not come across. */
	const struct sym_function **function_by_id;
	size_t function_count, function_capacity;

	struct place *places;
	size_t place_count, place_capacity;
	uint32_t *place_frames;
	size_t place_frame_count, place_frame_capacity;
	struct prec_map unmapped_places; /* From an address to its place's number, plus 1. */
};

/* Close it even if this fails. */
int catalog_open(struct catalog *catalog, struct database *db, struct prec_error *err);
void catalog_close(struct catalog *catalog);

int catalog_text(struct catalog *catalog, const char *text, uint32_t *ret, struct prec_error *err);

/* The module's status must have been settled. */
int catalog_module(struct catalog *catalog, struct sym_module *module, uint32_t *ret,
		   struct prec_error *err);

int catalog_place(struct catalog *catalog, struct sym_location *location, struct place *ret,
		  struct prec_error *err);

/* The place for an address that is in no module. */
int catalog_unmapped_place(struct catalog *catalog, uint64_t address, struct place *ret,
			   struct prec_error *err);

static inline const struct sym_function *catalog_function(const struct catalog *catalog,
							  uint32_t id)
{
	return id < catalog->function_count ? catalog->function_by_id[id] : NULL;
}
