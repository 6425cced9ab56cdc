/* The parts of a profile, and their order. load.c fills one from a database. */
#include "tools/perfq/tree/profile.h"

#include <stdlib.h>
#include <string.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

int profile_add_text(struct profile *profile, const char *text, uint32_t *ret)
{
	size_t size = strlen(text) + 1;

	return pool_add(&profile->texts, text, size, size, ret) < 0 ? -1 : 0;
}

int profile_add_frame(struct profile *profile, const struct profile_frame *frame, uint32_t *ret)
{
	static const size_t key_sizes[] = {
		[MATCH_NAME] = offsetof(struct profile_frame, module),
		[MATCH_FUNCTION] = offsetof(struct profile_frame, file),
		[MATCH_LINE] = offsetof(struct profile_frame, kind),
	};
	size_t key_size = key_sizes[profile->shape.match];

	if (pool_add(&profile->frames, frame, key_size, sizeof(*frame), ret) < 0)
		return -1;

	struct profile_frame *kept = pool_at(&profile->frames, *ret);

	if (kept->module != frame->module)
		kept->module = PROFILE_NO_TEXT;
	if (kept->file != frame->file)
		kept->file = PROFILE_NO_TEXT;
	return 0;
}

int profile_add_node(struct pool *tree, uint32_t parent, uint32_t frame, uint32_t *ret)
{
	struct call_node node = { .parent = parent, .frame = frame };

	if (tree->count)
		node.depth = ((const struct call_node *)pool_at(tree, parent))->depth + 1;
	return pool_add(tree, &node, offsetof(struct call_node, depth), sizeof(node), ret) < 0 ? -1
											       : 0;
}

/*
 * No function may be merged with the root's frame, even one called "all". So the root's name is a
 * second copy of that text, whose longer key no look-up has.
 */
static int add_root(struct profile *profile)
{
	static const char name[] = "all\0";
	struct profile_frame frame = { .kind = KIND_UNNAMED };
	uint32_t unused;

	if (profile_add_text(profile, "", &unused) < 0 ||
	    pool_add(&profile->texts, name, sizeof(name), sizeof(name), &frame.name) < 0 ||
	    profile_add_frame(profile, &frame, &unused) < 0 ||
	    profile_add_node(&profile->tree, PROFILE_ROOT, PROFILE_ROOT, &unused) < 0)
		return -1;
	return profile_add_node(&profile->inverted_tree, PROFILE_ROOT, PROFILE_ROOT, &unused);
}

int profile_init(struct profile *profile, const struct profile_shape *shape, struct prec_error *err)
{
	*profile = (struct profile){ .shape = *shape, .texts.sizes_vary = true };
	return add_root(profile) < 0 ? prec_fail_memory(err) : 0;
}

void profile_free(struct profile *profile)
{
	for (size_t i = 0; i < profile->series_count; i++)
		free(profile->series[i].rows);
	pool_free(&profile->texts);
	pool_free(&profile->frames);
	pool_free(&profile->threads);
	pool_free(&profile->tree);
	pool_free(&profile->inverted_tree);
	free(profile->nodes);
	*profile = (struct profile){ 0 };
}

const char *profile_text(const struct profile *profile, uint32_t text)
{
	return pool_at(&profile->texts, text);
}

const struct profile_frame *profile_frame(const struct profile *profile, uint32_t frame)
{
	return pool_at(&profile->frames, frame);
}

const struct profile_thread *profile_thread(const struct profile *profile, uint32_t thread)
{
	return pool_at(&profile->threads, thread);
}

const char *profile_node_name(const struct profile *profile, uint32_t node)
{
	return profile_text(profile, profile_frame(profile, profile->nodes[node].frame)->name);
}

const char *frame_kind_name(enum frame_kind kind)
{
	static const char *const names[KIND_COUNT] = {
		[KIND_PROGRAM] = "program", [KIND_LIBRARY] = "library", [KIND_KERNEL] = "kernel",
		[KIND_JIT] = "JIT",	    [KIND_UNNAMED] = "unnamed",
	};

	return names[kind];
}

uint32_t profile_stack(const struct profile *profile, uint32_t node, uint32_t *frames)
{
	for (uint32_t at = node; at != PROFILE_ROOT; at = profile->nodes[at].parent)
		frames[profile->nodes[at].depth - 1] = profile->nodes[at].frame;
	return profile->nodes[node].depth;
}

/* Where a node stands among its relatives. No link leads to the root, so that means none. */
struct links {
	uint32_t first_child, next_sibling;
	uint32_t next_of_frame; /* Another node that has the same frame. */
	uint32_t place;		/* In preorder. */
};

struct frame_nodes {
	const char *name, *module;
	uint32_t first;
};

static int compare_frames(const void *left, const void *right)
{
	const struct frame_nodes *a = left;
	const struct frame_nodes *b = right;
	int order = strcmp(a->name, b->name);

	return order ? order : strcmp(a->module, b->module);
}

/* Taking frames from last to first and prepending their nodes leaves all siblings sorted. */
static int link_children(const struct profile *profile, const struct call_node *nodes,
			 struct links *links)
{
	uint32_t count = profile->frames.count;
	struct frame_nodes *frames = calloc(count, sizeof(*frames));

	if (!frames)
		return -1;
	for (uint32_t i = 0; i < count; i++) {
		frames[i].name = profile_text(profile, profile_frame(profile, i)->name);
		frames[i].module = profile_text(profile, profile_frame(profile, i)->module);
	}
	for (uint32_t node = PROFILE_ROOT + 1; node < profile->node_count; node++) {
		links[node].next_of_frame = frames[nodes[node].frame].first;
		frames[nodes[node].frame].first = node;
	}
	qsort(frames, count, sizeof(*frames), compare_frames);
	while (count--) {
		for (uint32_t node = frames[count].first; node; node = links[node].next_of_frame) {
			links[node].next_sibling = links[nodes[node].parent].first_child;
			links[nodes[node].parent].first_child = node;
		}
	}
	free(frames);
	return 0;
}

static void copy_in_preorder(struct profile *profile, const struct call_node *nodes,
			     struct links *links)
{
	uint32_t node = PROFILE_ROOT;

	for (uint32_t place = 0; place < profile->node_count; place++) {
		links[node].place = place;
		profile->nodes[place] = nodes[node];
		profile->nodes[place].parent = links[nodes[node].parent].place;
		if (nodes[node].depth > profile->max_depth)
			profile->max_depth = nodes[node].depth;

		if (links[node].first_child) {
			node = links[node].first_child;
			continue;
		}
		while (node != PROFILE_ROOT && !links[node].next_sibling)
			node = nodes[node].parent;
		node = links[node].next_sibling;
	}
}

int profile_finish(struct profile *profile, struct prec_error *err)
{
	struct pool *tree = profile->shape.inverted ? &profile->inverted_tree : &profile->tree;
	uint32_t count = tree->count;
	struct call_node *nodes = pool_release(tree);
	struct links *links = calloc(count, sizeof(*links));
	int status = 0;

	pool_free(&profile->tree);
	profile->node_count = count;
	profile->nodes = calloc(count, sizeof(*profile->nodes));
	if (!links || !profile->nodes || link_children(profile, nodes, links) < 0) {
		status = prec_fail_memory(err);
	} else {
		copy_in_preorder(profile, nodes, links);
		for (size_t i = 0; i < profile->series_count; i++) {
			struct profile_row *rows = profile->series[i].rows;

			for (uint32_t row = 0; row < profile->series[i].row_count; row++)
				rows[row].node = links[rows[row].node].place;
		}
	}
	free(links);
	free(nodes);
	return status;
}

static int compare_by_time(const void *left, const void *right)
{
	const struct profile_row *a = left;
	const struct profile_row *b = right;

	if (a->time_ns != b->time_ns)
		return COMPARE(a->time_ns, b->time_ns);
	return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->node, b->node);
}

static int compare_by_thread(const void *left, const void *right)
{
	const struct profile_row *a = left;
	const struct profile_row *b = right;

	return a->thread != b->thread ? COMPARE(a->thread, b->thread) : compare_by_time(a, b);
}

void series_sort_by_time(struct profile_series *series)
{
	if (series->row_count)
		qsort(series->rows, series->row_count, sizeof(struct profile_row), compare_by_time);
}

void series_sort_by_thread(struct profile_series *series)
{
	if (series->row_count)
		qsort(series->rows, series->row_count, sizeof(struct profile_row),
		      compare_by_thread);
}

uint32_t series_thread_end(const struct profile_series *series, uint32_t begin)
{
	uint32_t end = begin;

	while (end < series->row_count && series->rows[end].thread == series->rows[begin].thread)
		end++;
	return end;
}
