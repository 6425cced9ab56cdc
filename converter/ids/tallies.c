#include "converter/ids/tallies.h"

#include "libformat/base/large.h"

#include <stdlib.h>

enum {
	LOOK_AHEAD = 32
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

/* In place of a function's id, on either side of a call. */
#define GAP UINT64_C(0xffffffff)

struct weight {
	uint64_t samples, period;
};

/* A function or a call. */
struct sum {
	uint64_t key; /* The function's id; for a call, the caller's above the callee's. */
	struct weight self, total;
};

struct sums {
	struct prec_map numbers; /* By key: an index, plus 1. */
	struct sum *items;
	size_t count, capacity;
};

/* One event's weights on their way from the stacks' innermost nodes to the roots. */
struct climb {
	const struct stack_tree *tree;
	struct weight *weights; /* By node; all zero between events. */
	uint64_t *reached;	/* A bit for each node that has weight. */
	struct sums functions, calls;
	struct weight statuses[UNWIND_STATUS_COUNT];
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

/* False if memory ran out. */
static inline bool add_to(struct sums *sums, uint64_t key, bool is_self, struct weight weight)
{
	const uint64_t *number = prec_map_find(&sums->numbers, key);
	struct sum *sum = number ? &sums->items[*number - 1] : add_sum(sums, key);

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

static bool is_called(const struct stack_node *node)
{
	return node->parent || node->frame & FRAME_GAP;
}

/* The call that leads to a node that is called: by its parent, or from a gap. */
static uint64_t call_of(const struct stack_tree *tree, const struct stack_node *node)
{
	uint64_t caller =
		node->frame & FRAME_GAP ? GAP : function_of(tree, &tree->nodes[node->parent]);

	return caller << 32 | function_of(tree, node);
}

/* Whether the same call is made further out, which takes an ancestor with the same function. */
static bool is_repeated_call(const struct stack_tree *tree, const struct stack_node *node)
{
	uint64_t call = call_of(tree, node), callee = function_of(tree, node);

	for (bool has_more = node->repeated; has_more && node->parent;) {
		node = &tree->nodes[node->parent];
		if (function_of(tree, node) != callee)
			continue;
		if (is_called(node) && call_of(tree, node) == call)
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

	climb->weights[id] = (struct weight){ 0 };
	climb->reached[id / 64] &= ~(1ULL << id % 64);
	if (!node->repeated && !add_to(&climb->functions, function_of(tree, node), false, weight))
		return false;
	if (is_called(node) && !is_repeated_call(tree, node) &&
	    !add_to(&climb->calls, call_of(tree, node), false, weight))
		return false;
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

/* Link each event's tallies into a list, as indexes plus 1, that begins at first[event]. */
static void link_by_event(const struct tallies *tallies, uint32_t *first, uint32_t *next)
{
	for (size_t i = tallies->count; i--;) {
		next[i] = first[tallies->items[i].event];
		first[tallies->items[i].event] = (uint32_t)i + 1;
	}
}

static int write_event(struct climb *climb, const struct tallies *tallies, uint32_t first,
		       const uint32_t *next, const struct event_total *event, struct database *db,
		       struct prec_error *err)
{
	for (uint32_t number = first; number; number = next[number - 1])
		if (!start_at(climb, &tallies->items[number - 1]))
			return prec_fail_memory(err);
	if (!climb_to_roots(climb))
		return prec_fail_memory(err);
	return write_sums(climb, event, db, err);
}

int tallies_write(const struct tallies *tallies, const struct stack_tree *tree,
		  const struct event_total *events, size_t event_count, struct database *db,
		  struct prec_error *err)
{
	uint32_t *first = calloc(event_count + tallies->count + 1, sizeof(*first));
	struct climb climb = {
		.tree = tree,
		.weights = prec_large_calloc(tree->node_count, sizeof(*climb.weights)),
		.reached = calloc(tree->node_count / 64 + 1, sizeof(*climb.reached)),
	};
	int result = first && climb.weights && climb.reached ? 0 : prec_fail_memory(err);

	if (!result)
		link_by_event(tallies, first, first + event_count);
	for (size_t event = 0; !result && event < event_count; event++) {
		if (first[event])
			result = write_event(&climb, tallies, first[event], first + event_count,
					     &events[event], db, err);
		clear_sums(&climb.functions);
		clear_sums(&climb.calls);
		memset(climb.statuses, 0, sizeof(climb.statuses));
	}
	free(first);
	prec_large_free(climb.weights);
	free(climb.reached);
	return result;
}
