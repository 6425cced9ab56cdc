/*
 * The mappings are a treap: a search tree by address, and a heap by a hash. A node with several
 * references is copied before it is changed, so a change costs one path however many share the
 * rest.
 */
#include "converter/machine/space.h"

#include "libformat/base/map.h"

#include <stdlib.h>

struct space_node {
	struct space_node *below, *above;
	struct mapping *mapping;
	uint32_t references, rank;
};

static struct space_node *share(struct space_node *node)
{
	if (node)
		node->references++;
	return node;
}

static void release(struct space_node *node)
{
	if (!node || --node->references)
		return;
	release(node->below);
	release(node->above);
	free(node);
}

/* Make *link a node that nobody else has. NULL if memory ran out. */
static struct space_node *own(struct space_node **link)
{
	struct space_node *shared = *link;

	if (!shared || shared->references == 1)
		return shared;
	struct space_node *copy = malloc(sizeof(*copy));

	if (!copy)
		return NULL;
	*copy = (struct space_node){ share(shared->below), share(shared->above), shared->mapping, 1,
				     shared->rank };
	shared->references--;
	return *link = copy;
}

void space_release(struct space *space)
{
	if (space && !--space->references) {
		release(space->root);
		free(space);
	}
}

struct mapping *space_next(const struct space *space, uint64_t address)
{
	struct mapping *found = NULL;

	for (const struct space_node *node = space ? space->root : NULL; node;) {
		if (node->mapping->last < address) {
			node = node->above;
			continue;
		}
		found = node->mapping;
		node = found->address <= address ? NULL : node->below;
	}
	return found;
}

struct mapping *space_find(const struct space *space, uint64_t address)
{
	struct mapping *mapping = space_next(space, address);

	return mapping && mapping->address <= address ? mapping : NULL;
}

static struct space_node **side(struct space_node *node, bool is_below)
{
	return is_below ? &node->below : &node->above;
}

/* Let the child on one side of *link take its place. Both are unshared. */
static void rotate(struct space_node **link, bool is_below)
{
	struct space_node *top = *link, *child = *side(top, is_below);

	*side(top, is_below) = *side(child, !is_below);
	*side(child, !is_below) = top;
	*link = child;
}

static bool insert(struct space_node **link, struct mapping *mapping)
{
	if (!*link) {
		*link = malloc(sizeof(**link));
		if (*link)
			**link = (struct space_node){ .mapping = mapping,
						      .references = 1,
						      .rank = (uint32_t)prec_mix(
							      (uintptr_t)mapping) };
		return *link;
	}
	struct space_node *node = own(link);
	bool is_below = node && mapping->address < node->mapping->address;

	if (!node || !insert(side(node, is_below), mapping))
		return false;
	if ((*side(node, is_below))->rank > node->rank)
		rotate(link, is_below);
	return true;
}

bool space_add(struct space *space, struct mapping *mapping)
{
	space->count++;
	return insert(&space->root, mapping);
}

bool space_remove(struct space *space, const struct mapping *mapping)
{
	struct space_node **link = &space->root, *node;

	while ((node = own(link)) && node->mapping != mapping)
		link = side(node, mapping->address < node->mapping->address);
	while (node && node->below && node->above) {
		bool is_below = node->below->rank > node->above->rank;

		if (!own(side(node, is_below)))
			return false;
		rotate(link, is_below);
		link = side(*link, !is_below);
	}
	if (!node)
		return false;
	*link = node->below ? node->below : node->above;
	free(node);
	space->count--;
	return true;
}

bool space_unshare(struct space **space)
{
	struct space *shared = *space;

	if (shared && shared->references == 1)
		return true;
	struct space *copy = calloc(1, sizeof(*copy));

	if (!copy)
		return false;
	if (shared)
		*copy = *shared;
	copy->references = 1;
	share(copy->root);
	space_release(shared);
	*space = copy;
	return true;
}
