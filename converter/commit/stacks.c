/*
 * From a sample to its stack's id. A chain that was seen before costs one look-up. Of a new one the
 * walkers do all that they can, which mostly leaves the commit only the new nodes to add.
 */
#include "converter/commit/commit.h"

#include "converter/commit/shortcuts.h"
#include "libformat/base/thread.h"

enum {
	/* Stacks of a thousand frames come to this. Those beyond it wait for the commit. */
	MAX_KEPT_BYTES = 1 << 20,
	JOBS_AHEAD = 4,
};

/* A job's sample, parsed. */
struct unfolded {
	struct stack_request request;
	struct prec_record record;
};

static struct stack_request *request_of(const struct prec_events *events,
					const struct stack_job *job, struct unfolded *room)
{
	static const struct stack_request blank;

	if (job->request)
		return job->request;
	/* It was sound when it was loaded, but a mapped file can be overwritten. */
	if (prec_record_parse(events, job->bytes, &room->record) != PREC_PARSED ||
	    room->record.type != PERF_RECORD_SAMPLE)
		room->record = (struct prec_record){ .type = PERF_RECORD_SAMPLE };
	room->record.time = job->time_ns;
	room->record.event = job->event;
	room->request.record = &room->record;
	room->request.event = &events->items[job->event];
	room->request.view = *job->view;
	room->request.deferred = blank.deferred;
	room->request.probed_pc = 0;
	room->request.unwound = blank.unwound;
	return &room->request;
}

/* Without a @catalog, it gives out no ids. */
static const struct place *place_of(struct code_catalog *catalog, const struct resolved_site *site,
				    struct prec_error *err)
{
	const struct place *place = catalog_known_place(site);

	return place || !catalog ? place : catalog_place(catalog, site, err);
}

/* Complete the listed stack at @start, whose @count frames end @out. NULL if memory ran out. */
static struct listed_stack *close_list(const struct stack_request *request, struct prec_buf *out,
				       size_t start, size_t count)
{
	if (!prec_buf_extend(out, -out->size % 8))
		return NULL;
	struct listed_stack *listed = (void *)(out->data + start);

	listed->model.frame_id = listed->frames[0] & ~FRAME_GAP;
	listed->model.event = (uint16_t)request->record->event;
	listed->path = tree_path_of(listed->frames, count);
	return listed;
}

/* Append the listed form of @stack to @out. Without a @catalog, it fails if a frame has no id. */
static int list_stack(struct code_catalog *catalog, struct stack_walker *walker,
		      const struct stack_job *job, const struct stack_request *request,
		      const struct sample_stack *stack, struct prec_buf *out,
		      struct prec_error *err)
{
	size_t start = out->size, count = 0;

	if (!prec_buf_extend(out, sizeof(struct listed_stack)))
		return prec_fail_memory(err);
	for (size_t i = 0; i < stack->count; i++) {
		const struct place *place = place_of(catalog, &stack->sites[i], err);

		if (!place)
			return -1;
		uint32_t *to = (uint32_t *)prec_buf_extend(out, place->count * sizeof(*to));

		if (!to)
			return prec_fail_memory(err);
		for (size_t j = 0; j + 1 < place->count; j++)
			*to++ = place->frames[j];
		*to = place->frames[place->count - 1] | (stack->sites[i].gap ? FRAME_GAP : 0);
		count += place->count;
	}
	const struct place *culprit =
		stack->culprit ? place_of(catalog, stack->culprit, err) : NULL;

	if (stack->culprit && !culprit)
		return -1;
	*(struct listed_stack *)(out->data + start) = (struct listed_stack){
		.model = { .culprit_id = culprit ? culprit->symbol_id : 0,
			   .is_probed = stack->is_probed,
			   .in_kernel = stack->sites->space == SPACE_KERNEL },
		.status = stack->status,
	};
	const struct listed_stack *listed = close_list(request, out, start, count);

	if (!listed)
		return prec_fail_memory(err);
	if (!job->request && !stack->depends_on_time)
		shortcuts_learn(walker, request, stack, listed);
	return 0;
}

static int hash_sample(struct stack_walker *walker, struct stack_job *job, struct prec_error *err)
{
	job->request->unwound = (struct unwind_result){ 0 };
	if (walker_unwind(walker, job->request, err))
		return -1;
	job->hash = walker_hash(job->request);
	job->progress = WALK_HASHED;
	return 0;
}

static bool recall(const struct commit *commit, struct stack_job *job)
{
	const uint32_t *known = chain_cache_find(&commit->chains, job->hash);

	job->tally = known ? *known : NO_TALLY;
	if (known)
		job->progress = WALK_TALLIED;
	return known;
}

int stacks_recall(struct commit *commit, struct stack_job *job, struct prec_error *err)
{
	if (job->request->record->sample.fields & PERF_SAMPLE_STACK_USER)
		return 0;
	if (hash_sample(&commit->conversion.walker, job, err))
		return -1;
	if (!recall(commit, job))
		job->progress = WALK_NOT_BEGUN;
	return 0;
}

/* Append a job's listed stack to @kept, if that can be had before its turn. */
static bool list_ahead(struct stack_walker *walker, const struct stack_job *job,
		       const struct stack_request *request, struct prec_buf *kept)
{
	size_t count = job->request ? 0 : shortcuts_take(walker, request, kept);
	struct sample_stack stack;
	struct prec_error ignored;

	if (count)
		return close_list(request, kept, job->offset, count) != NULL;
	if (walker_frames(walker, request, &stack, &ignored)) {
		walker_read_ahead(walker, request->view.user);
		return false;
	}
	return stack.count && !stack.depends_on_time &&
	       !list_stack(NULL, walker, job, request, &stack, kept, &ignored);
}

/* If anything fails, the commit tries it again and says why. */
static void walk(const struct prec_events *events, struct stack_walker *walker,
		 struct stack_job *job, struct prec_buf *kept)
{
	struct unfolded room;
	struct prec_error ignored;

	job->offset = kept->size;
	/* The commit has read it last. */
	for (size_t at = 0; kept->data && at < 3; at++)
		prec_prefetch_own(kept->data + kept->size + (at + 3) * CACHE_LINE_BYTES);
	if (job->progress == WALK_TALLIED || kept->size >= MAX_KEPT_BYTES)
		return;
	if (job->request && hash_sample(walker, job, &ignored)) {
		job->request->unwound = (struct unwind_result){ 0 };
		return;
	}
	const struct stack_request *request = request_of(events, job, &room);

	if (list_ahead(walker, job, request, kept)) {
		job->progress = WALK_LISTED;
		return;
	}
	kept->size = job->offset;
	prec_buf_put(kept, request->unwound.frames,
		     request->unwound.frame_count * sizeof(struct site));
	if (kept->failed && job->request)
		job->progress = WALK_NOT_BEGUN;
}

#define PREFETCH_LINES(start, count)                  \
	for (size_t line = 0; line < (count); line++) \
	__builtin_prefetch((const char *)(start) + line * CACHE_LINE_BYTES)

void stacks_walk(const struct conversion *c, struct stack_walker *walker, struct stack_job *jobs,
		 size_t count, struct prec_buf *kept)
{
	struct tree_path *paths[BATCH_JOBS];
	size_t path_count = 0;

	kept->size = 0;
	sym_look_ahead(true);
	for (size_t i = 0; i < count; i++) {
		PREFETCH_LINES(jobs[i].bytes, 4);
		if (!jobs[i].request)
			shortcuts_prefetch(walker, jobs[i].view, jobs[i].event, jobs[i].ip);
	}
	for (size_t i = 0; i < count; i++)
		walk(&c->recording->defs.events, walker, &jobs[i], kept);
	sym_look_ahead(false);
	for (size_t i = 0; i < count; i++) {
		struct listed_stack *listed =
			kept->data ? (void *)(kept->data + jobs[i].offset) : NULL;

		jobs[i].kept = listed;
		if (listed && jobs[i].progress == WALK_LISTED) {
			listed->path.frames = listed->frames;
			paths[path_count++] = &listed->path;
		}
	}
	tree_search(&c->output->tree, paths, path_count);
}

/*
 * Cache misses would cost more than all the rest. Each of a job's leads to the next, so they are
 * taken at three distances.
 */
void stacks_prefetch(const struct commit *commit, struct stack_job *const *jobs, size_t count)
{
	if (count > 3 * JOBS_AHEAD)
		PREFETCH_LINES(jobs[3 * JOBS_AHEAD], 2);
	if (count > 2 * JOBS_AHEAD)
		PREFETCH_LINES(jobs[2 * JOBS_AHEAD]->kept, 4);
	if (count > JOBS_AHEAD && jobs[JOBS_AHEAD]->progress == WALK_LISTED) {
		const struct listed_stack *listed = jobs[JOBS_AHEAD]->kept;

		chain_cache_prefetch(&commit->chains, jobs[JOBS_AHEAD]->hash);
		tree_prefetch(&commit->conversion.output->tree, &listed->path);
	}
	if (count > JOBS_AHEAD && jobs[JOBS_AHEAD]->progress == WALK_TALLIED)
		samples_prefetch_tally(commit, jobs[JOBS_AHEAD]->tally);
}

static int add_listed(struct commit *commit, const struct listed_stack *listed, uint32_t *ret,
		      struct prec_error *err)
{
	uint32_t stack;

	if (tree_stack(&commit->conversion.output->tree, listed->path, listed->status, &stack, err))
		return -1;
	return tallies_find(&commit->conversion.tallies, stack, &listed->model, ret, err);
}

/* Do what the walkers have left. */
static int finish_walk(struct commit *commit, const struct stack_job *job, uint32_t *ret,
		       bool *depends_on_time, struct prec_error *err)
{
	struct unfolded room;
	const struct stack_request *request =
		request_of(&commit->conversion.recording->defs.events, job, &room);
	struct sample_stack stack;

	if (walker_frames(&commit->conversion.walker, request, &stack, err))
		return -1;
	*depends_on_time = stack.depends_on_time;
	commit->listed.size = 0;
	if (!stack.count)
		return 0;
	if (list_stack(&commit->conversion.output->catalog, &commit->conversion.walker, job,
		       request, &stack, &commit->listed, err))
		return -1;
	return add_listed(commit, (const void *)commit->listed.data, ret, err);
}

int stacks_find_tally(struct commit *commit, struct stack_job *job, struct prec_error *err)
{
	bool depends_on_time = false;

	if (job->progress == WALK_HASHED && job->request)
		job->request->unwound.frames = job->kept;
	if (job->progress == WALK_NOT_BEGUN && hash_sample(&commit->conversion.walker, job, err))
		return -1;
	if (job->progress == WALK_TALLIED || recall(commit, job))
		return 0;
	if (job->progress == WALK_LISTED
		    ? add_listed(commit, job->kept, &job->tally, err)
		    : finish_walk(commit, job, &job->tally, &depends_on_time, err))
		return -1;
	if (!depends_on_time && !chain_cache_add(&commit->chains, job->hash, job->tally))
		return prec_fail_memory(err);
	return 0;
}
