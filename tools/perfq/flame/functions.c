/*
 * Decides which of a profile's frames are one function, and makes the tree of those. In one
 * database a function is a row of `functions`, as for `perfq top`. In a diff it is a name, and as
 * in parts/changes.sql its module or its identity counts only if both sides have that.
 *
 * Functions are numbered by their ids, so the page and the still picture break ties alike.
 */
#include <stdlib.h>

#include "tools/perfq/flame/picture.h"
#include "tools/perfq/query/template.h"

#define BOTH_SIDES 3

static const char labels_sql[] =
	"CREATE TEMP TABLE IF NOT EXISTS function_labels (id INTEGER PRIMARY KEY, label);"
	"WITH {wanted} INSERT OR IGNORE INTO function_labels"
	" SELECT id, label FROM labelled WHERE label <> name";
static const char has_namesakes_sql[] =
	"ifnull(f.name IN (SELECT name FROM functions GROUP BY 1 HAVING count(*) > 1), true)";

/* The claim follows own_depth in parts/wait_weights.sql. */
static const char details_sql[] =
	"SELECT f.name, nullif(f.linkage_name, f.name),"
	" (SELECT label FROM function_labels WHERE id = f.id), f.file,"
	" CASE m.kind WHEN 'interpreted' THEN f.name || ' (' ||"
	"  substr(f.file, length(rtrim(f.file, replace(f.file, '/', ''))) + 1) ||"
	"  ':' || f.address || ')' ELSE f.linkage_name END,"
	" CASE m.kind WHEN 'interpreted' THEN f.address END,"
	" CASE WHEN m.id IS NULL OR m.kind IS 'kernel' THEN 0"
	"  WHEN {is_runtime} IS NOT TRUE THEN 3 ELSE 1 + (f.name NOT NULL) END"
	" FROM functions f LEFT JOIN modules m ON m.id = f.module_id WHERE f.id = ?";

/* A function as one side has it. */
struct original {
	struct flame_function function;
	uint32_t side;
	uint32_t merged; /* Its number among the picture's functions. */
};

struct finder {
	struct flame_picture *picture;
	const struct scope *sides;
	sqlite3_stmt *details[2];
	NUMBERED_SET(struct original) originals;
	struct prec_error *err;
};

static int prepare_side(struct finder *finder, size_t side)
{
	const struct scope *scope = &finder->sides[side];
	const struct template_variable variables[] = {
		{ "function", .sql = scope->is_side ? "false" : has_namesakes_sql }, { 0 }
	};
	char *sql = template_expand(scope, labels_sql, variables);
	int result = scope_execute(scope, sql, finder->err);

	sqlite3_free(sql);
	return result ? -1
		      : scope_prepare(scope, details_sql, NULL, &finder->details[side],
				      finder->err);
}

static int read_details(struct profile *profile, sqlite3_stmt *row, struct flame_function *function)
{
	uint32_t *const texts[] = { &function->plain_name, &function->linkage_name,
				    &function->label, &function->file, &function->key.identity };
	int column = 0;

	for (; column < (int)PREC_COUNT_OF(texts); column++) {
		const char *text = (const char *)sqlite3_column_text(row, column);

		if (text && profile_add_text(profile, text, texts[column]))
			return -1;
	}
	function->line = sqlite3_column_int(row, column);
	function->claim = sqlite3_column_int(row, column + 1);
	return 0;
}

static int add_original(struct finder *finder, const struct profile_frame *frame)
{
	sqlite3_stmt *row = finder->details[frame->side];
	struct original original = {
		.function = { .key = { frame->name, frame->function_id, .module = frame->module },
			      .module = frame->module,
			      .kind = frame->kind },
		.side = frame->side,
	};

	sqlite3_reset(row);
	sqlite3_bind_int64(row, 1, frame->function_id);
	int found = scope_step(&finder->sides[frame->side], row, finder->err);

	if (found < 0)
		return -1;
	if ((found && read_details(&finder->picture->profile, row, &original.function)) ||
	    numbered_append(&finder->originals.set, &original, sizeof(original)))
		return prec_fail_memory(finder->err);
	return 0;
}

/* The root's frame comes first. Frames that compare equal are of one original. */
static int compare_origins(const void *left, const void *right, void *context)
{
	const struct profile *profile = context;
	uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
	const struct profile_frame *a = &profile->frames.at[i], *b = &profile->frames.at[j];

	if (i == ROOT_FRAME || j == ROOT_FRAME)
		return (i > j) - (i < j);
	if (a->side != b->side)
		return a->side < b->side ? -1 : 1;
	if (a->function_id != b->function_id)
		return a->function_id < b->function_id ? -1 : 1;
	return a->name == b->name
		       ? 0
		       : strcmp(profile_text(profile, a->name), profile_text(profile, b->name));
}

/* The numbers below @count in the order of @compare, to free(); NULL if memory ran out. */
static uint32_t *sort_numbers(uint32_t count, int (*compare)(const void *, const void *, void *),
			      void *context)
{
	uint32_t *numbers = calloc(count, sizeof(*numbers));

	for (uint32_t i = 0; numbers && i < count; i++)
		numbers[i] = i;
	if (numbers)
		qsort_r(numbers, count, sizeof(*numbers), compare, context);
	return numbers;
}

/* Each place is left with the number of its original in place of its function's. */
static int find_originals(struct finder *finder)
{
	struct profile *profile = &finder->picture->profile;
	uint32_t *order = sort_numbers(profile->frames.count, compare_origins, profile);
	int result = order ? 0 : prec_fail_memory(finder->err);

	for (uint32_t i = 0; !result && i < profile->frames.count; i++) {
		if (!i || compare_origins(&order[i - 1], &order[i], profile))
			result = add_original(finder, &profile->frames.at[order[i]]);
		finder->picture->places[order[i]].function = finder->originals.count - 1;
	}
	free(order);
	return result;
}

/* Take out of each key what only one side has. */
static int keep_common_keys(struct finder *finder)
{
	struct {
		uint8_t module, identity;
	} *sides = calloc(finder->picture->profile.texts.count, sizeof(*sides));
	struct original *first = finder->originals.at, *end = first + finder->originals.count;

	if (!sides)
		return -1;
	for (const struct original *at = first; at < end; at++) {
		sides[at->function.key.module].module |= 1 << at->side;
		sides[at->function.key.identity].identity |= 1 << at->side;
	}
	for (struct original *at = first; at < end; at++) {
		struct flame_key *key = &at->function.key;

		key->id = 0;
		if (sides[key->module].module != BOTH_SIDES)
			key->module = PROFILE_NO_TEXT;
		if (sides[key->identity].identity != BOTH_SIDES)
			key->identity = PROFILE_NO_TEXT;
	}
	free(sides);
	return 0;
}

static int merge_originals(struct finder *finder)
{
	struct flame_picture *picture = finder->picture;

	for (uint32_t i = 0; i < finder->originals.count; i++) {
		struct original *original = &finder->originals.at[i];
		const struct flame_function *function = &original->function;

		if (numbered_add(&picture->functions, function, sizeof(function->key),
				 &original->merged))
			return -1;
		struct flame_function *kept = &picture->functions.at[original->merged];

		if (kept->module != function->module)
			kept->module = PROFILE_NO_TEXT;
		if (kept->file != function->file)
			kept->file = PROFILE_NO_TEXT;
	}
	for (uint32_t frame = 0; frame < picture->profile.frames.count; frame++) {
		struct flame_place *place = &picture->places[frame];

		place->function = finder->originals.at[place->function].merged;
		place->number = picture->functions.at[place->function].place_count++;
	}
	return 0;
}

static int compare_names(const void *left, const void *right, void *context)
{
	const struct flame_picture *picture = context;
	const struct profile *profile = &picture->profile;
	uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
	int order = strcmp(profile_text(profile, picture->functions.at[i].key.name),
			   profile_text(profile, picture->functions.at[j].key.name));

	return order ? order : (i > j) - (i < j);
}

/* In a diff, namesakes go by the part of their keys that differs. */
static void label_pairs(struct flame_picture *picture, const uint32_t *by_name)
{
	for (uint32_t i = 1; i < picture->functions.count; i++) {
		struct flame_function *a = &picture->functions.at[by_name[i - 1]];
		struct flame_function *b = &picture->functions.at[by_name[i]];
		bool by_module = a->key.identity == b->key.identity;

		if (a->key.name != b->key.name)
			continue;
		a->label = by_module ? a->module : a->key.identity;
		b->label = by_module ? b->module : b->key.identity;
	}
}

static int grow_tree(struct flame_picture *picture, const uint32_t *by_name)
{
	const struct call_tree *sites = &picture->profile.tree;

	picture->nodes = calloc(sites->count, sizeof(*picture->nodes));
	if (!picture->nodes || tree_init(&picture->tree))
		return -1;
	for (uint32_t site = TREE_ROOT + 1; site < sites->count; site++) {
		picture->nodes[site] = picture->nodes[sites->at[site].parent];
		if (tree_descend(&picture->tree, &picture->nodes[site],
				 picture->places[sites->at[site].label].function))
			return -1;
	}
	uint32_t *sorted = tree_sort(&picture->tree, by_name, picture->functions.count);

	if (!sorted)
		return -1;
	for (uint32_t site = TREE_ROOT; site < sites->count; site++)
		picture->nodes[site] = sorted[picture->nodes[site]];
	free(sorted);
	return 0;
}

static int find(struct finder *finder)
{
	struct flame_picture *picture = finder->picture;

	numbered_seal(&picture->profile.tree.set);
	picture->places = calloc(picture->profile.frames.count, sizeof(*picture->places));
	if (!picture->places)
		return prec_fail_memory(finder->err);
	if (prepare_side(finder, 0) || (picture->diff && prepare_side(finder, 1)) ||
	    find_originals(finder))
		return -1;
	if ((picture->diff && keep_common_keys(finder)) || merge_originals(finder))
		return prec_fail_memory(finder->err);
	uint32_t *by_name = sort_numbers(picture->functions.count, compare_names, picture);
	bool failed = !by_name || grow_tree(picture, by_name);

	if (!failed && picture->diff)
		label_pairs(picture, by_name);
	free(by_name);
	return failed ? prec_fail_memory(finder->err) : 0;
}

int picture_find_functions(struct flame_picture *picture, const struct scope *sides,
			   struct prec_error *err)
{
	struct finder finder = { .picture = picture, .sides = sides, .err = err };
	int result = find(&finder);

	sqlite3_finalize(finder.details[0]);
	sqlite3_finalize(finder.details[1]);
	numbered_free(&finder.originals.set);
	return result;
}
