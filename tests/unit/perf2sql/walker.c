/* The step from a sample to its frames gives one result, on any thread and at any later time. */
#include "converter/stacks/walker.h"

#include "converter/machine/machine.h"
#include "libformat/reader/reader.h"
#include "tests/unit/unit.h"

#include <pthread.h>
#include <stdlib.h>

enum {
	MAX_SAMPLES = 200,
	THREADS = 4,
};

struct kept_samples {
	struct sym_scope *scope;
	size_t count;
	struct stack_request requests[MAX_SAMPLES];
	struct prec_record records[MAX_SAMPLES];
	void *bytes[MAX_SAMPLES];
};

struct walk {
	pthread_t thread;
	const struct kept_samples *kept;
	size_t first;
	uint64_t digests[MAX_SAMPLES];
	size_t named;
	struct stack_walker walker;
};

static void keep_samples(struct prec_reader *reader, struct machine *machine,
			 struct kept_samples *kept)
{
	const struct prec_events *events = &prec_reader_recording(reader)->defs.events;
	const struct prec_record *record;
	struct prec_error err;

	while (prec_reader_next(reader, &record, &err) > 0) {
		if (record->type != PERF_RECORD_SAMPLE) {
			ck_assert_int_eq(machine_apply(machine, record, &err), 0);
			continue;
		}
		size_t i = kept->count++;

		ck_assert_uint_lt(i, MAX_SAMPLES);
		kept->bytes[i] = malloc(record->bytes.size);
		memcpy(kept->bytes[i], record->bytes.data, record->bytes.size);
		prec_record_parse(events, kept->bytes[i], &kept->records[i]);
		kept->records[i].time = record->time;
		struct process *process = machine_find_thread(machine, record->sample.tid)->process;

		ck_assert_int_eq(machine_own_space(machine, process, &err), 0);
		kept->requests[i] = (struct stack_request){
			.record = &kept->records[i],
			.event = &events->items[record->event],
			.view = machine_view(machine, process),
		};
	}
	/* The machine goes on, and forgets every mapping. */
	ck_assert_int_eq(machine_apply(machine,
				       &(struct prec_record){ .type = PREC_RECORD_GAP_BEGIN },
				       &err),
			 0);
}

/* A failure leaves a digest of 0. */
static void *walk_all(void *argument)
{
	struct walk *walk = argument;
	struct sample_stack stack;
	struct prec_error err;

	walk->walker.resolver.scope = walk->kept->scope;
	for (size_t step = 0; step < walk->kept->count; step++) {
		size_t i = (walk->first + step) % walk->kept->count;
		struct stack_request request = walk->kept->requests[i];

		if (walker_unwind(&walk->walker, &request, &err) ||
		    walker_frames(&walk->walker, &request, &stack, &err))
			break;
		walk->digests[i] = 1 + stack.status;
		for (size_t j = 0; j < stack.count; j++)
			walk->digests[i] =
				prec_mix(walk->digests[i] ^ (uintptr_t)stack.sites[j].location);
		walk->named += stack.count && stack.sites->location &&
			       resolved_function(stack.sites)->name;
	}
	walker_free(&walk->walker);
	return NULL;
}

/* The threads meet a store that has read nothing yet, each at another sample. */
static void check_walks(struct kept_samples *kept)
{
	struct walk *walks = calloc(THREADS + 1, sizeof(*walks)), *alone = &walks[THREADS];

	for (size_t i = 0; i < THREADS; i++) {
		walks[i].kept = kept;
		walks[i].first = i * kept->count / THREADS;
		ck_assert_int_eq(pthread_create(&walks[i].thread, NULL, walk_all, &walks[i]), 0);
	}
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(walks[i].thread, NULL);
	alone->kept = kept;
	walk_all(alone);
	ck_assert_uint_gt(alone->named, kept->count * 9 / 10);
	for (size_t i = 0; i < THREADS; i++)
		ck_assert_mem_eq(walks[i].digests, alone->digests, sizeof(alone->digests));
	free(walks);
}

/* Returns how many of the samples could be unwound. */
static size_t unwind_all(struct kept_samples *kept, bool is_ahead, struct chain_hash *hashes)
{
	struct stack_walker *walker = calloc(1, sizeof(*walker));
	struct prec_error err;
	size_t count = 0;

	sym_look_ahead(is_ahead);
	for (size_t i = 0; i < kept->count; i++) {
		struct stack_request request = kept->requests[i];

		count += !walker_unwind(walker, &request, &err);
		hashes[i] = walker_hash(&request);
	}
	sym_look_ahead(false);
	walker_free(walker);
	free(walker);
	return count;
}

static void check_looking_ahead(struct kept_samples *kept)
{
	struct chain_hash in_turn[MAX_SAMPLES], ahead[MAX_SAMPLES];

	ck_assert_uint_eq(unwind_all(kept, true, ahead), 0);
	ck_assert_uint_eq(unwind_all(kept, true, ahead), 0);
	ck_assert_uint_eq(unwind_all(kept, false, in_turn), kept->count);
	ck_assert_uint_eq(unwind_all(kept, true, ahead), kept->count);
	ck_assert_mem_eq(ahead, in_turn, kept->count * sizeof(*ahead));
}

/* The file's first three recordings have frame-pointer chains, stack copies and JIT code. */
static void with_recording(int number, void (*check)(struct kept_samples *kept))
{
	struct kept_samples *kept = calloc(1, sizeof(*kept));
	struct prec_reader *reader;
	struct sym_store *store;
	struct prec_error err;

	ck_assert_int_eq(prec_reader_open("tests/golden/v1.rec", NULL, &reader, &err), 0);
	for (int i = 0; i < number; i++)
		ck_assert_int_eq(prec_reader_next_recording(reader, &err), 1);
	ck_assert_int_eq(sym_store_create(&(struct sym_options){ 0 }, &store, &err), 0);
	ck_assert_int_eq(sym_scope_begin(store, prec_reader_recording(reader), &kept->scope, &err),
			 0);
	struct machine machine = { .binder = { sym_scope_bind, sym_scope_bind_ksymbol,
					       kept->scope } };

	keep_samples(reader, &machine, kept);
	check(kept);
	for (size_t i = 0; i < kept->count; i++) {
		machine_release_view(kept->requests[i].view);
		free(kept->bytes[i]);
	}
	machine_free(&machine);
	sym_store_destroy(store);
	prec_reader_destroy(reader);
	free(kept);
}

TEST_LOOP(walkers_on_several_threads_agree, 3)
{
	with_recording(_i, check_walks);
}
END_TEST

TEST(a_walker_that_looks_ahead_opens_no_module)
{
	with_recording(1, check_looking_ahead);
}
END_TEST
