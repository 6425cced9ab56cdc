/* The totals that are made on the tree of stacks are those that SQL gets from each stack's frames.
 */
#include "converter/ids/tallies.h"

#include "converter/tables/internal.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	FUNCTIONS = 3, /* Few, so that calls and gaps recur on a stack. */
	BATCH = 20,
	MOST_FRAMES = 8,
	SAMPLES = 500,
};

static struct prec_error err;

#define CHECK(call) ck_assert_msg((call) == 0, "%s", err.cause)

/* Each frame that has a sample, with the next one outwards. */
static const char views[] =
	"CREATE TEMP VIEW links AS SELECT s.id, s.period, a.function_id AS callee, a.gap,"
	"  b.function_id AS caller"
	" FROM samples s JOIN stack_frames a USING (stack_id)"
	" LEFT JOIN stack_frames b ON b.stack_id = s.stack_id AND b.depth = a.depth + 1";

static const char *const equal[][2] = {
	{ "SELECT caller_id, callee_id, samples, period FROM calls",
	  "SELECT caller, callee, count(*), sum(period) FROM (SELECT DISTINCT id, period, caller,"
	  " callee FROM links WHERE caller AND NOT gap) GROUP BY 1, 2" },
	{ "SELECT function_id, samples, period FROM call_gaps WHERE missing = 'caller'",
	  "SELECT callee, count(*), sum(period)"
	  " FROM (SELECT DISTINCT id, period, callee FROM links WHERE gap) GROUP BY 1" },
	{ "SELECT function_id, samples, period FROM call_gaps WHERE missing = 'callee'",
	  "SELECT caller, count(*), sum(period)"
	  " FROM (SELECT DISTINCT id, period, caller FROM links WHERE gap AND caller) GROUP BY 1" },
	{ "SELECT function_id, total_period FROM profile",
	  "SELECT callee, sum(period) FROM (SELECT DISTINCT id, period, callee FROM links) GROUP BY 1" },
	{ "SELECT status, samples, period FROM stack_statuses",
	  "SELECT status, count(*), sum(period) FROM samples JOIN stacks k ON k.id = stack_id GROUP BY 1" },
	{ "SELECT count(*) FROM stack_nodes",
	  "SELECT count(*) FROM (SELECT DISTINCT parent_id, frame_id, gap FROM stack_nodes)" },
	{ "SELECT stack_id, depth, frame_id, gap FROM stack_frames", "SELECT * FROM given" },
	{ "WITH RECURSIVE up (stack_id, depth, node_id) AS (SELECT id, 0, node_id FROM stacks UNION ALL"
	  "  SELECT stack_id, depth + 1, parent_id FROM up JOIN stack_nodes ON id = node_id)"
	  " SELECT stack_id, depth, frame_id, gap FROM up JOIN stack_nodes ON id = node_id",
	  "SELECT * FROM given" },
};

static void add_sample(struct stack_tree *tree, struct tallies *tallies,
		       const struct tree_path *path, uint64_t *seed)
{
	struct tally model = { .frame_id = path->frames[0] & ~FRAME_GAP };
	int period = (int)(unit_random(seed) % 1000);
	uint32_t index;

	CHECK(tree_stack(tree, *path, unit_random(seed) % 3, &model.stack, &err));
	CHECK(tallies_find(tallies, model.stack, &model, &index, &err));
	tallies->items[index].samples++;
	tallies->items[index].period += period;
	CHECK(sql_run(tree->db, &err, "INSERT INTO sample_rows (stack_id, period) VALUES (%u, %d)",
		      model.stack, period));
	for (size_t at = 0; at < path->count; at++)
		CHECK(sql_run(tree->db, &err, "INSERT INTO given VALUES (%u, %d, %u, %d)",
			      model.stack, (int)at, path->frames[at] & ~FRAME_GAP,
			      path->frames[at] >= FRAME_GAP));
}

/* A search is out of date when most of a batch are added, and some have had none. */
static void add_samples(struct stack_tree *tree, struct tallies *tallies, uint64_t seed)
{
	uint32_t frames[BATCH][MOST_FRAMES];
	struct tree_path paths[BATCH], *searched[BATCH];

	for (int done = 0; done < SAMPLES; done += BATCH) {
		for (size_t i = 0; i < BATCH; i++) {
			paths[i] = tree_path_of(frames[i], 1 + unit_random(&seed) % MOST_FRAMES);
			searched[i] = &paths[i];
			for (size_t at = 0; at < paths[i].count; at++)
				frames[i][at] = (1 + unit_random(&seed) % (2 * FUNCTIONS)) |
						(unit_random(&seed) % 4 ? 0 : FRAME_GAP);
		}
		tree_search(tree, searched, BATCH * 3 / 4);
		for (size_t i = 0; i < BATCH; i++)
			add_sample(tree, tallies, &paths[i], &seed);
	}
}

static void assert_same_rows(struct database *db, const char *one, const char *other)
{
	int64_t answer = 0;

	CHECK(sql_each(db, sql_take_integer, &answer, &err,
		       "WITH a AS (%s), b AS (%s) SELECT EXISTS (SELECT * FROM a)"
		       " AND NOT EXISTS (SELECT * FROM a EXCEPT SELECT * FROM b)"
		       " AND NOT EXISTS (SELECT * FROM b EXCEPT SELECT * FROM a)",
		       one, other));
	ck_assert_msg(answer, "%s", one);
}

TEST_LOOP(random_stacks_with_gaps, 3)
{
	const struct event_total event = { .id = 1, .samples = SAMPLES, .has_period = true };
	char folder[] = "/tmp/tallies.XXXXXX", path[64];
	struct code_catalog catalog;
	struct stack_tree tree;
	struct tallies tallies = { 0 };
	struct database *db;

	ck_assert_ptr_nonnull(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/test.db", folder);
	CHECK(database_create(&(struct database_options){ path, .plain_inserts = true }, &db,
			      &err));
	CHECK(sql_run(db, &err, "CREATE TEMP TABLE given (stack_id, depth, frame_id, gap); %s",
		      views));
	for (int i = 1; i <= FUNCTIONS; i++)
		CHECK(sql_run(db, &err,
			      "INSERT INTO functions (address) VALUES (%d);"
			      "INSERT INTO frame_rows (function_id, line) VALUES (%d, 1), (%d, 2)",
			      i, i, i));
	CHECK(catalog_open(&catalog, db, &err));
	ck_assert(prec_grow(catalog.function_of_frame, catalog.frame_capacity, 2 * FUNCTIONS + 1));
	for (uint32_t frame = 1; frame <= 2 * FUNCTIONS; frame++)
		catalog.function_of_frame[frame] = (frame + 1) / 2;
	CHECK(tree_open(&tree, db, &catalog, &err));
	add_samples(&tree, &tallies, _i);
	CHECK(tallies_write(&tallies, &tree, &event, 1, db, &err));
	for (size_t i = 0; i < PREC_COUNT_OF(equal); i++)
		assert_same_rows(db, equal[i][0], equal[i][1]);
	tallies_free(&tallies);
	tree_close(&tree);
	catalog_close(&catalog);
	database_destroy(db);
	ck_assert_int_eq(rmdir(folder), 0);
}
END_TEST
