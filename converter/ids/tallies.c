#include "converter/ids/tallies.h"

#include "converter/tables/database.h"
#include "libformat/base/large.h"

#include <stdlib.h>

enum {
	LOOK_AHEAD = 32,
	TALLIES_WORTH_A_THREAD = 256,
};

int tallies_find(struct tallies *tallies, uint32_t stack, const struct tally *model, uint32_t *ret,
		 struct prec_error *err)
{
	if (!prec_large_grow(tallies->first_of_stack, tallies->stack_capacity, (size_t)stack + 1))
		return prec_fail_memory(err);
	uint64_t number = tallies->first_of_stack[stack];

	if (!number) {
		number = tallies->first_of_stack[stack] = (uint32_t)tallies->count + 1;
	} else if (tallies->items[number - 1].event != model->event) {
		uint64_t *other =
			prec_map_insert(&tallies->others, (uint64_t)stack << 16 | model->event);

		if (!other)
			return prec_fail_memory(err);
		if (!*other)
			*other = tallies->count + 1;
		number = *other;
	}
	if (number > tallies->count) {
		if (number >= UINT32_MAX ||
		    !prec_large_grow(tallies->items, tallies->capacity, number))
			return prec_fail_memory(err);
		tallies->items[tallies->count] = *model;
		tallies->items[tallies->count++].stack = stack;
	}
	*ret = (uint32_t)number - 1;
	return 0;
}

void tallies_free(struct tallies *tallies)
{
	prec_large_free(tallies->items);
	prec_large_free(tallies->first_of_stack);
	prec_map_free(&tallies->others);
}

/* In place of a function's id, on either side of a call; and for the caller of an outermost one. */
#define GAP UINT64_C(0xffffffff)
#define ROOT (GAP - 1)

struct weight {
	uint64_t samples, period;
};

/* A function or a call. */
struct sum {
	uint64_t key; /* The function's id; for a call, the caller's above the callee's. */
	struct weight self, total; /* A call's `self` is what it adds to its callee's total. */
};

struct sums {
	struct prec_map numbers; /* By key: an index, plus 1. */
	struct sum *items;
	size_t count, capacity;
};

/* The weights of some of one event's tallies, on their way from the innermost nodes to the roots.
 */
struct climb {
	const struct stack_tree *tree;
	const struct tally *tallies;
	const uint32_t *indexes;
	size_t count;
	bool is_done;
	struct weight *weights; /* By node; all zero between events. */
	uint64_t *reached;	/* A bit for each node that has weight. */
	struct sums functions, calls;
	struct weight statuses[UNWIND_STATUS_COUNT];
	char apart[CACHE_LINE_BYTES];
};

static void add_weight(struct weight *sum, struct weight weight)
{
	sum->samples += weight.samples;
	sum->period += weight.period;
}

static struct sum *add_sum(struct sums *sums, uint64_t key)
{
	if (!prec_grow(sums->items, sums->capacity, sums->count + 1))
		return NULL;
	uint64_t *number = prec_map_insert(&sums->numbers, key);

	if (!number)
		return NULL;
	sums->items[sums->count] = (struct sum){ .key = key };
	*number = ++sums->count;
	return &sums->items[sums->count - 1];
}

/* NULL if memory ran out. */
static inline struct sum *sum_of(struct sums *sums, uint64_t key)
{
	const uint64_t *number = prec_map_find(&sums->numbers, key);

	return number ? &sums->items[*number - 1] : add_sum(sums, key);
}

static bool add_to(struct sums *sums, uint64_t key, bool is_self, struct weight weight)
{
	struct sum *sum = sum_of(sums, key);

	if (sum)
		add_weight(is_self ? &sum->self : &sum->total, weight);
	return sum != NULL;
}

static void clear_sums(struct sums *sums)
{
	prec_map_free(&sums->numbers);
	free(sums->items);
	*sums = (struct sums){ 0 };
}

static uint64_t function_of(const struct stack_tree *tree, const struct stack_node *node)
{
	return tree_function(tree, node->frame);
}

/* The call that leads to a node: by its parent, from a gap, or from the root. */
static uint64_t call_of(const struct stack_tree *tree, const struct stack_node *node)
{
	uint64_t caller = node->parent ? function_of(tree, &tree->nodes[node->parent]) : ROOT;

	return (node->frame & FRAME_GAP ? GAP : caller) << 32 | function_of(tree, node);
}

/* Whether the same call is made further out, which takes an ancestor with the same function. */
static bool is_repeated_call(const struct stack_tree *tree, const struct stack_node *node)
{
	uint64_t call = call_of(tree, node), callee = function_of(tree, node);

	for (bool has_more = node->repeated; has_more && node->parent;) {
		node = &tree->nodes[node->parent];
		if (function_of(tree, node) != callee)
			continue;
		if (call_of(tree, node) == call)
			return true;
		has_more = node->repeated;
	}
	return false;
}

/* Whether the function of @caller leads into a gap further out too. */
static bool is_repeated_gap(const struct stack_tree *tree, const struct stack_node *caller)
{
	for (const struct stack_node *node = caller; caller->repeated && node->parent;) {
		bool has_gap = node->frame & FRAME_GAP;

		node = &tree->nodes[node->parent];
		if (has_gap && function_of(tree, node) == function_of(tree, caller))
			return true;
	}
	return false;
}

static void reach(struct climb *climb, uint32_t id, struct weight weight)
{
	add_weight(&climb->weights[id], weight);
	climb->reached[id / 64] |= 1ULL << id % 64;
}

static bool start_at(struct climb *climb, const struct tally *tally)
{
	const struct stack_tree *tree = climb->tree;
	struct weight weight = { tally->samples, tally->period };

	reach(climb, tree->stacks[tally->stack].node, weight);
	add_weight(&climb->statuses[tree->stacks[tally->stack].status], weight);
	return add_to(&climb->functions, tree_function(tree, tally->frame_id), true, weight);
}

/* A function or a call counts once for a stack: at its outermost node. */
static bool leave(struct climb *climb, uint32_t id)
{
	const struct stack_tree *tree = climb->tree;
	const struct stack_node *node = &tree->nodes[id];
	struct weight weight = climb->weights[id];
	struct sum *call = sum_of(&climb->calls, call_of(tree, node));

	climb->weights[id] = (struct weight){ 0 };
	climb->reached[id / 64] &= ~(1ULL << id % 64);
	if (!call)
		return false;
	if (!node->repeated)
		add_weight(&call->self, weight);
	if (!is_repeated_call(tree, node))
		add_weight(&call->total, weight);
	if (!node->parent)
		return true;
	const struct stack_node *parent = &tree->nodes[node->parent];

	reach(climb, node->parent, weight);
	return !(node->frame & FRAME_GAP) || is_repeated_gap(tree, parent) ||
	       add_to(&climb->calls, function_of(tree, parent) << 32 | GAP, false, weight);
}

/* Children have higher ids than their parents, so a node's weight is whole when it is left. */
static bool climb_to_roots(struct climb *climb)
{
	const struct stack_node *nodes = climb->tree->nodes;

	for (size_t word = climb->tree->node_count / 64 + 1; word--;) {
		while (climb->reached[word]) {
			uint32_t id = 64 * word + 63 - __builtin_clzll(climb->reached[word]);
			uint32_t soon = nodes[id > LOOK_AHEAD ? id - LOOK_AHEAD : 0].parent;

			__builtin_prefetch(&nodes[soon]);
			__builtin_prefetch(&climb->weights[soon]);
			if (!leave(climb, id))
				return false;
		}
	}
	for (size_t i = 0; i < climb->calls.count; i++) {
		const struct sum *call = &climb->calls.items[i];

		if (call->self.samples &&
		    !add_to(&climb->functions, (uint32_t)call->key, false, call->self))
			return false;
	}
	return true;
}

static struct value percent(struct weight part, const struct event_total *event)
{
	if (event->period)
		return value_real(100.0 * (double)part.period / (double)event->period);
	return value_real(100.0 * (double)part.samples / (double)event->samples);
}

static int write_call(const struct sum *sum, const struct event_total *event, struct database *db,
		      struct prec_error *err)
{
	uint32_t caller = sum->key >> 32, callee = (uint32_t)sum->key;
	struct db_call_rows call = {
		.event_id = value_id(event->id),
		.caller_id = value_id(caller),
		.callee_id = value_id(callee),
		.samples = value_int((int64_t)sum->total.samples),
		.period = value_int_if(event->has_period, (int64_t)sum->total.period),
	};

	if (caller == ROOT)
		return 0;
	if (caller != GAP && callee != GAP)
		return ROW_ADD(db, &call, err);
	struct db_call_gaps gap = {
		.event_id = call.event_id,
		.function_id = caller == GAP ? call.callee_id : call.caller_id,
		.missing = value_string(caller == GAP ? "caller" : "callee"),
		.samples = call.samples,
		.period = call.period,
	};

	return ROW_ADD(db, &gap, err);
}

static int write_statuses(const struct weight *statuses, const struct event_total *event,
			  struct database *db, struct prec_error *err)
{
	for (unsigned status = 0; status < UNWIND_STATUS_COUNT; status++) {
		struct db_stack_statuses row = {
			.event_id = value_id(event->id),
			.status = value_string(unwind_status_name(status)),
			.samples = value_int((int64_t)statuses[status].samples),
			.period = value_int_if(event->has_period, (int64_t)statuses[status].period),
		};

		if (statuses[status].samples && ROW_ADD(db, &row, err))
			return -1;
	}
	return 0;
}

static int write_sums(const struct climb *climb, const struct event_total *event,
		      struct database *db, struct prec_error *err)
{
	const struct sums *functions = &climb->functions;

	for (size_t i = 0; i < functions->count; i++) {
		const struct sum *sum = &functions->items[i];
		struct db_profile_rows row = {
			.event_id = value_id(event->id),
			.function_id = value_id((int64_t)sum->key),
			.self_samples = value_int((int64_t)sum->self.samples),
			.total_samples = value_int((int64_t)sum->total.samples),
			.self_period = value_int_if(event->has_period, (int64_t)sum->self.period),
			.total_period = value_int_if(event->has_period, (int64_t)sum->total.period),
			.self_percent = percent(sum->self, event),
			.total_percent = percent(sum->total, event),
		};

		if (ROW_ADD(db, &row, err))
			return -1;
	}
	for (size_t i = 0; i < climb->calls.count; i++)
		if (write_call(&climb->calls.items[i], event, db, err))
			return -1;
	return write_statuses(climb->statuses, event, db, err);
}

static void *run_climb(void *context)
{
	struct climb *climb = context;
	size_t nodes = climb->tree->node_count;

	if (!climb->weights) {
		climb->weights = prec_large_calloc(nodes, sizeof(*climb->weights));
		climb->reached = calloc(nodes / 64 + 1, sizeof(*climb->reached));
	}
	climb->is_done = climb->weights && climb->reached;
	for (size_t i = 0; climb->is_done && i < climb->count; i++)
		climb->is_done = start_at(climb, &climb->tallies[climb->indexes[i]]);
	climb->is_done = climb->is_done && climb_to_roots(climb);
	return NULL;
}

static bool add_sums(struct sums *all, const struct sums *part)
{
	for (const struct sum *sum = part->items; sum < part->items + part->count; sum++)
		if (!add_to(all, sum->key, true, sum->self) ||
		    !add_to(all, sum->key, false, sum->total))
			return false;
	return true;
}

/*
 * Stacks that were met far apart share few nodes, so two halves are little more work than the
 * whole. They are made without threads too, for the order of the rows.
 */
static bool climb_in_halves(struct climb halves[2], const uint32_t *indexes, size_t count,
			    bool is_threaded)
{
	pthread_t thread;

	halves[1].count = count < TALLIES_WORTH_A_THREAD ? 0 : count / 2;
	halves[1].indexes = indexes + count - halves[1].count;
	halves[0].count = count - halves[1].count;
	halves[0].indexes = indexes;
	bool has_thread = is_threaded && halves[1].count &&
			  !pthread_create(&thread, NULL, run_climb, &halves[1]);

	run_climb(&halves[0]);
	if (!halves[1].count)
		return halves[0].is_done;
	if (has_thread)
		pthread_join(thread, NULL);
	else
		run_climb(&halves[1]);
	for (size_t i = 0; i < UNWIND_STATUS_COUNT; i++)
		add_weight(&halves[0].statuses[i], halves[1].statuses[i]);
	return halves[0].is_done && halves[1].is_done &&
	       add_sums(&halves[0].functions, &halves[1].functions) &&
	       add_sums(&halves[0].calls, &halves[1].calls);
}

/* List the tallies' indexes by event. Each event's end at ends[event], which begin as 0. */
static void sort_by_event(const struct tallies *tallies, uint32_t *indexes, uint32_t *ends,
			  size_t event_count)
{
	for (size_t i = 0; i < tallies->count; i++)
		ends[tallies->items[i].event + 1]++;
	for (size_t event = 1; event < event_count; event++)
		ends[event] += ends[event - 1];
	for (size_t i = 0; i < tallies->count; i++)
		indexes[ends[tallies->items[i].event]++] = (uint32_t)i;
}

int tallies_write(const struct tallies *tallies, const struct stack_tree *tree,
		  const struct event_total *events, size_t event_count, struct database *db,
		  struct prec_error *err)
{
	uint32_t *indexes = calloc(tallies->count + event_count + 1, sizeof(*indexes));
	struct climb halves[] = { { .tree = tree, .tallies = tallies->items },
				  { .tree = tree, .tallies = tallies->items } };
	int result = 0;

	if (!indexes)
		return prec_fail_memory(err);
	uint32_t *ends = indexes + tallies->count, start = 0;

	sort_by_event(tallies, indexes, ends, event_count);
	for (size_t event = 0; !result && event < event_count; start = ends[event++]) {
		if (ends[event] > start)
			result = climb_in_halves(halves, indexes + start, ends[event] - start,
						 database_is_threaded(db))
					 ? write_sums(halves, &events[event], db, err)
					 : prec_fail_memory(err);
		for (struct climb *half = halves; half < halves + 2; half++) {
			clear_sums(&half->functions);
			clear_sums(&half->calls);
			memset(half->statuses, 0, sizeof(half->statuses));
		}
	}
	free(indexes);
	for (struct climb *half = halves; half < halves + 2; half++) {
		prec_large_free(half->weights);
		free(half->reached);
	}
	return result;
}
