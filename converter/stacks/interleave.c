#include "converter/stacks/interleave.h"

struct merge {
	struct resolver *resolver;
	struct prec_interpreted interpreted;
	const char *evaluator; /* Its name, if it has one. */
	size_t next;	       /* The first entry of the next run. */
	struct resolved_site *out;
	size_t count;
	bool has_user_site, has_put_run;
	bool is_cut;	 /* The interpreter had more frames. */
	bool is_unnamed; /* A number has no meaning, since the recording is cut or damaged. */
	struct prec_error *err;
};

static bool is_anchor(uint64_t entry)
{
	return entry & PREC_INTERPRETED_ANCHOR;
}

static bool has_run(const struct merge *m)
{
	return m->next < m->interpreted.entries.count;
}

/* The anchor that ends the next run; or 0. */
static uint64_t next_anchor(const struct merge *m)
{
	for (size_t i = m->next; i < m->interpreted.entries.count; i++)
		if (is_anchor(prec_word(m->interpreted.entries, i)))
			return prec_word(m->interpreted.entries, i) - PREC_INTERPRETED_ANCHOR;
	return 0;
}

static size_t runs_left(const struct merge *m)
{
	const struct prec_words entries = m->interpreted.entries;
	size_t count = 0;

	for (size_t i = m->next; i < entries.count; i++)
		count += is_anchor(prec_word(entries, i)) || i + 1 == entries.count;
	return count;
}

/* A compiler moves code that is seldom run to a function of its own: NAME.cold. */
static bool is_evaluator(const struct merge *m, const struct resolved_site *site)
{
	const struct sym_function *function = resolved_function(site);
	uint64_t address = site->address - site->is_return;

	if (address >= m->interpreted.evaluator && address < m->interpreted.evaluator_end)
		return true;
	return m->evaluator && function && function->linkage_name &&
	       prec_starts_with(function->linkage_name, m->evaluator);
}

static void mark_gap(struct merge *m, bool gap)
{
	if (m->count)
		m->out[m->count - 1].gap |= gap;
}

static int put_run(struct merge *m, bool gap)
{
	for (uint64_t entry;
	     has_run(m) && !is_anchor(entry = prec_word(m->interpreted.entries, m->next++));) {
		const struct sym_location *location = NULL;

		if (entry != PREC_INTERPRETED_CUT &&
		    sym_scope_interpreted(m->resolver->scope, entry, &location, m->err))
			return -1;
		m->is_cut |= entry == PREC_INTERPRETED_CUT;
		m->is_unnamed |= entry != PREC_INTERPRETED_CUT && !location;
		mark_gap(m, !location);
		if (location)
			m->out[m->count++] = (struct resolved_site){ .location = location,
								     .number = location->number,
								     .space = SPACE_USER };
	}
	mark_gap(m, gap);
	m->has_user_site = m->has_put_run = true;
	return 0;
}

/* An evaluator that has not yet begun its run, or has ended it, is left out. */
static void put_native(struct merge *m, const struct resolved_site *site)
{
	if (!m->has_put_run && site->space == SPACE_USER && is_evaluator(m, site))
		mark_gap(m, site->gap);
	else
		m->out[m->count++] = *site;
	m->has_user_site |= site->space == SPACE_USER;
}

/* A run that is cut has no anchor. */
static int put_by_anchors(struct merge *m, const struct resolved_site *sites, size_t count,
			  uint64_t sp)
{
	uint64_t bottom = 0, anchor = next_anchor(m);

	for (const struct resolved_site *site = sites; site < sites + count; site++) {
		uint64_t height = (anchor - sp) / SITE_TOP_UNIT;
		bool holds_run = anchor ? height >= bottom && height < site->top
					: has_run(m) && is_evaluator(m, site);

		if (!holds_run) {
			put_native(m, site);
		} else {
			if (put_run(m, site->gap))
				return -1;
			anchor = next_anchor(m);
		}
		bottom = site->top ? site->top : bottom;
	}
	return 0;
}

/*
 * A gap can hide calls of the evaluator. If the stack reaches its start, the runs that are too many
 * belong there. If not, what follows the gap cannot be placed among them.
 */
static int put_by_counting(struct merge *m, const struct resolved_site *sites, size_t count,
			   bool reaches_start)
{
	ptrdiff_t hidden = (ptrdiff_t)runs_left(m);

	for (size_t i = 0; i < count; i++)
		hidden -= is_evaluator(m, &sites[i]);
	for (const struct resolved_site *site = sites; site < sites + count; site++) {
		bool is_idle = hidden < 0 && !m->has_user_site;

		if (!has_run(m) || !is_evaluator(m, site) || is_idle)
			put_native(m, site);
		else if (put_run(m, site->gap))
			return -1;
		if (site->gap && has_run(m) && !reaches_start)
			break;
		for (; site->gap && hidden > 0; hidden--)
			if (put_run(m, true))
				return -1;
	}
	return 0;
}

static int name_evaluator(struct merge *m, const struct stack_request *request)
{
	struct site start = { .address = m->interpreted.evaluator, .space = SPACE_USER };
	const struct resolved_site *site =
		resolver_find(m->resolver, &request->view, &start, request->record->time, m->err);

	if (site && site->location)
		m->evaluator = resolved_function(site)->linkage_name;
	return site ? 0 : -1;
}

int interleave(struct resolver *resolver, const struct stack_request *request,
	       struct interleaved_sites *room, struct sample_stack *stack, struct prec_error *err)
{
	struct merge m = { resolver, interpreted_of(&request->record->sample), .err = err };
	bool reaches_start = stack->status == UNWIND_COMPLETE || stack->status == UNWIND_GAP;
	size_t measured = stack->count;

	if (!m.interpreted.entries.count)
		return 0;
	if (!prec_grow(room->sites, room->capacity, stack->count + m.interpreted.entries.count))
		return prec_fail_memory(err);
	m.out = room->sites;
	while (measured && !stack->sites[measured - 1].top)
		measured--;
	if (name_evaluator(&m, request) ||
	    put_by_anchors(&m, stack->sites, measured, request->unwound.sp) ||
	    put_by_counting(&m, stack->sites + measured, stack->count - measured, reaches_start))
		return -1;
	while (has_run(&m)) {
		mark_gap(&m, !is_anchor(prec_word(m.interpreted.entries, m.next)));
		if (put_run(&m, false))
			return -1;
	}
	if (m.is_unnamed || !m.count)
		return 0;
	stack->sites = m.out;
	stack->count = m.count;
	stack->status = m.is_cut ? UNWIND_TOO_DEEP : stack->status;
	for (size_t i = 0; i < m.count && stack->status == UNWIND_COMPLETE; i++)
		if (m.out[i].gap)
			stack->status = UNWIND_GAP;
	return 0;
}
