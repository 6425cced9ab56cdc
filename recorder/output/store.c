#include "recorder/output/store.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "libformat/base/thread.h"
#include "libformat/cli/message.h"
#include "recorder/capture/capture.h"
#include "recorder/capture/host.h"
#include "recorder/capture/sleepers.h"

enum {
	/* With more of the queue in use than this, keeping up matters more than size. */
	HURRY_PERCENT = 50,
	/* Under a limit on size, a block decodes to at most the limit, but no less than this. */
	LEAST_BLOCK_BYTES = 16 << 10,
	USUAL_BLOCK_BYTES = 4 << 20,
	/* A block that does not fit is lost whole, so even a nearly full disk takes the first. */
	FIRST_BLOCK_BYTES = 64 << 10,
};

int store_init(struct store_thread *store, const struct event_plan *plan, struct prec_error *err)
{
	const struct rec_options *options = plan->options;
	uint64_t limit =
		MIN(options->max_bytes ? options->max_bytes : UINT64_MAX,
		    options->switch_output_bytes ? options->switch_output_bytes : UINT64_MAX);
	struct prec_writer_opts opts = {
		.big_endian = PREC_HOST_BIG_ENDIAN,
		.zstd_level = options->compression_level,
		.block_bytes = MAX(MIN(limit / 2, USUAL_BLOCK_BYTES), LEAST_BLOCK_BYTES),
		.first_block_bytes = FIRST_BLOCK_BYTES,
	};

	store->plan = plan;
	store->status_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (store->status_fd < 0)
		return prec_fail_os(err, errno, "cannot create an eventfd");
	if (prec_writer_create(&opts, &store->writer, err))
		return -1;
	if (!options->compression_level)
		prec_writer_set_effort(store->writer, PREC_EFFORT_NONE);
	return files_init(&store->files, options, err);
}

void store_deinit(struct store_thread *store)
{
	if (!store->plan)
		return;
	store_join(store);
	prec_events_free(&store->events);
	waits_deinit(&store->waits);
	capture_destroy(store->capture);
	prec_writer_destroy(store->writer);
	files_deinit(&store->files);
	queue_deinit(&store->queue);
	if (store->status_fd >= 0)
		close(store->status_fd);
}

bool store_finds_urgent(const struct store_thread *store, const uint8_t *records, size_t size)
{
	for (const uint8_t *at = records; at < records + size;
	     at += prec_header_load(at, PREC_HOST_BIG_ENDIAN).size)
		if (capture_is_urgent(store->capture, &store->events, at))
			return true;
	return false;
}

static void announce(struct store_thread *store, atomic_bool *flag)
{
	*flag = true;
	eventfd_write(store->status_fd, 1);
}

static int begin_file(struct store_thread *store, struct prec_error *err)
{
	struct output_files *files = &store->files;

	if (files_open(files, err) || host_note_clocks(store->writer, err) ||
	    prec_writer_begin(store->writer, files->output.fd, files->output.path, err))
		return -1;
	store->has_file = true;
	store->samples_before_file = store->totals.samples;
	store->has_trace = false;
	capture_begin_file(store->capture);
	if (waits_restate(&store->waits, store->writer, store->watermark, err))
		return -1;
	store->restated_bytes = prec_writer_record_bytes(store->writer);
	return 0;
}

static int end_file(struct store_thread *store, uint64_t time, bool stamped, struct prec_error *err)
{
	if (capture_end_file(store->capture, store->is_full, err) ||
	    prec_writer_set_number(store->writer, PREC_FACT_END_NS, time, err) ||
	    prec_writer_end(store->writer, PREC_COMPLETE, err))
		return -1;
	store->has_file = false;
	store->totals.bytes += prec_writer_bytes(store->writer);
	store->totals.files++;
	return files_finish(&store->files, stamped, err);
}

static int note_midway_start(struct store_thread *store, uint64_t time, struct prec_error *err)
{
	if (prec_writer_set_number(store->writer, PREC_FACT_START_NS, time, err))
		return -1;
	return prec_writer_set_number(store->writer, PREC_FACT_MIDWAY, 1, err);
}

static int switch_file(struct store_thread *store, uint64_t time, struct prec_error *err)
{
	if (prec_writer_set_number(store->writer, PREC_FACT_CONTINUED, 1, err) ||
	    end_file(store, time, true, err))
		return -1;
	if (!store->files.output.in_place && !store->plan->options->serves_perfq)
		say("wrote %s", store->files.finished.text);
	if (note_midway_start(store, time, err) ||
	    prec_writer_set_fact(store->writer, PREC_FACT_END_NS, "", err))
		return -1;
	if (store->only_dumps)
		return 0;
	return begin_file(store, err) ? -1 : files_publish(&store->files, err);
}

static int advance(struct store_thread *store, uint64_t watermark, struct prec_error *err)
{
	store->watermark = MAX(store->watermark, watermark);
	capture_advance(store->capture, watermark);
	return prec_writer_advance(store->writer, watermark, err);
}

/* What had ended before the oldest sample is of no use to a dump. */
static int open_dump(struct store_thread *store, uint64_t oldest, struct prec_error *err)
{
	if (store->has_file)
		return 0;
	if (advance(store, oldest - 1, err) || note_midway_start(store, oldest, err))
		return -1;
	return begin_file(store, err);
}

static int check_max_size(struct store_thread *store, struct prec_error *err)
{
	uint64_t limit = store->plan->options->max_bytes;
	uint64_t open_bytes = store->has_file ? prec_writer_bytes(store->writer) : 0;

	if (!limit || store->is_full || store->totals.bytes + open_bytes < limit)
		return 0;
	announce(store, &store->is_full);
	return prec_writer_set_problem(
		store->writer,
		&(struct prec_problem){
			PREC_KIND(size_limit), NULL,
			"recording stopped early, at the size given with --max-size", 1 },
		err);
}

static int take_records(struct store_thread *store, int32_t cpu, const uint8_t *records,
			size_t size, struct prec_error *err)
{
	/* The sideband of a round comes before its samples, so stopping here misnames none. */
	if (store->is_full)
		return 0;
	for (const uint8_t *at = records; at < records + size;) {
		struct prec_header header = prec_header_load(at, PREC_HOST_BIG_ENDIAN);

		/* Another CPU has written them, and each header leads to the next. */
		for (size_t line = 0; line < 3; line++)
			__builtin_prefetch(at + PREFETCH_BYTES + line * CACHE_LINE_BYTES);
		if (header.type == PERF_RECORD_SAMPLE)
			store->totals.samples++;
		else if (header.type == PERF_RECORD_LOST)
			store->totals.lost += prec_load64(at + 16, PREC_HOST_BIG_ENDIAN);
		else if (header.type == PERF_RECORD_LOST_SAMPLES)
			store->totals.lost += prec_load64(at + 8, PREC_HOST_BIG_ENDIAN);
		else if (store_is_truncation(at))
			store->totals.truncations++;
		if (capture_see(store->capture, header, at, err) ||
		    (store->follows_waits && header.type != PERF_RECORD_SAMPLE &&
		     waits_see(&store->waits, &prec_writer_definitions(store->writer)->events, at,
			       err)))
			return -1;
		at += header.size;
	}
	return prec_writer_add_records(store->writer, cpu, records, size, err);
}

static int take_trace(struct store_thread *store, const struct prec_trace_head *head, size_t size,
		      struct prec_error *err)
{
	struct prec_bytes trace = { (const uint8_t *)(head + 1), size - sizeof(*head) };

	if (store->is_full)
		return 0;
	if (prec_writer_add_trace(store->writer, head, trace, err))
		return -1;
	capture_see_trace(store->capture);
	store->totals.trace_bytes += trace.size;
	store->has_trace = true;
	return 0;
}

static int end_round(struct store_thread *store, uint64_t watermark, const uint64_t *drained_at,
		     struct prec_error *err)
{
	const struct rec_options *options = store->plan->options;
	/* A snapshot comes with a switch of its own, or with the end. */
	bool has_news = store->totals.samples > store->samples_before_file ||
			(store->has_trace && !options->snapshot);

	if (capture_end_round(store->capture, err) || advance(store, watermark, err))
		return -1;
	/*
	 * Each file repeats the mappings, the programs and the JIT maps. Were those alone to fill
	 * one, it could only be followed by another that is as large.
	 */
	if (!options->switch_output_bytes || store->only_dumps || store->is_full || !has_news ||
	    prec_writer_bytes(store->writer) < options->switch_output_bytes ||
	    prec_writer_record_bytes(store->writer) - store->restated_bytes <
		    options->switch_output_bytes / 2)
		return 0;
	return switch_file(store, *drained_at, err);
}

static int take_notice(struct store_thread *store, const struct rec_notice *notice,
		       struct prec_error *err)
{
	struct prec_problem problem = { notice->kind, *notice->subject ? notice->subject : NULL,
					notice->message, 1 };

	return prec_writer_set_problem(store->writer, &problem, err);
}

static int take_start(struct store_thread *store, uint64_t time, struct prec_error *err)
{
	if (prec_writer_set_number(store->writer, PREC_FACT_START_NS, time, err) ||
	    prec_writer_set_number(store->writer, PREC_FACT_RUN_NS, time, err))
		return -1;
	return store->has_file ? files_publish(&store->files, err) : 0;
}

static int flush(struct store_thread *store, struct prec_error *err)
{
	if (!store->has_file || store->is_full)
		return 0;
	if (capture_flush(store->capture, err) || prec_writer_flush(store->writer, err))
		return -1;
	growing_tend(&store->files.growing, &store->files.output);
	return 0;
}

static int take_message(struct store_thread *store, const struct queue_message *message,
			struct prec_error *err)
{
	const void *body = message + 1;

	switch ((enum store_message)message->kind) {
	case STORE_RECORDS:
		return take_records(store, (int32_t)message->value, body, message->size, err);
	case STORE_TRACE:
		return take_trace(store, body, message->size, err);
	case STORE_FACT:
		return prec_writer_set_number(store->writer, body, message->value, err);
	case STORE_NOTICE:
		return take_notice(store, body, err);
	case STORE_ID:
		return prec_writer_add_id(store->writer, *(const struct prec_id *)body, err);
	case STORE_FRAME:
		return capture_add_frame(store->capture, (struct prec_bytes){ body, message->size },
					 err);
	case STORE_START:
		return take_start(store, message->value, err);
	case STORE_SIDEBAND:
		prec_writer_set_changes_lead(store->writer, message->value);
		return 0;
	case STORE_ROUND:
		return end_round(store, message->value, body, err);
	case STORE_FLUSH:
		return flush(store, err);
	case STORE_OPEN_DUMP:
		return store->is_full ? 0 : open_dump(store, message->value, err);
	case STORE_SWITCH:
		return store->is_full ? 0 : switch_file(store, message->value, err);
	case STORE_END:
		break;
	}
	if (!store->has_file)
		return 0;
	if (prec_writer_set_number(store->writer, PREC_FACT_CONTINUED, 0, err))
		return -1;
	return end_file(store, message->value, store->plan->options->switch_output, err);
}

/*
 * Far behind, and short of CPU time, it stores records as they are. If it has slept since it last
 * looked, it is the output that is slow, and more bytes would make that worse.
 */
static void choose_effort(struct store_thread *store)
{
	struct rusage usage = { 0 };
	bool hurry = false;

	if (!store->plan->options->compression_level)
		return;
	if (queue_percent_full(&store->queue) > HURRY_PERCENT) {
		getrusage(RUSAGE_THREAD, &usage);
		hurry = usage.ru_nvcsw == store->sleeps && !store->files.output.in_place;
		store->sleeps = usage.ru_nvcsw;
	}
	prec_writer_set_effort(store->writer, hurry ? PREC_EFFORT_NONE : PREC_EFFORT_FULL);
}

static int take_batch(struct store_thread *store, const struct queue_batch *batch,
		      struct prec_error *err)
{
	size_t offset = 0;

	choose_effort(store);
	for (const struct queue_message *message; (message = batch_next(batch, &offset));)
		if (take_message(store, message, err) ||
		    (message->kind != STORE_END && check_max_size(store, err)))
			return -1;
	while (store->has_file && !store->is_full && capture_is_embedding(store->capture) &&
	       !queue_percent_full(&store->queue))
		if (capture_embed_piece(store->capture, err) || check_max_size(store, err))
			return -1;
	return 0;
}

/* Files of the target go on growing while no records come. */
static struct queue_batch *next_batch(struct store_thread *store)
{
	for (uint64_t ns; !store->failed && (ns = capture_patience(store->capture));) {
		if (capture_watch(store->capture, &store->error))
			announce(store, &store->failed);
		if (queue_await(&store->queue, ns))
			break;
	}
	return queue_receive(&store->queue);
}

static void *run(void *context)
{
	struct store_thread *store = context;

	for (struct queue_batch *batch; (batch = next_batch(store));) {
		if (!store->failed && take_batch(store, batch, &store->error))
			announce(store, &store->failed);
		queue_recycle(&store->queue, batch);
	}
	announce(store, &store->finished);
	return NULL;
}

static int define_event(struct store_thread *store, struct prec_event event, struct prec_error *err)
{
	if (prec_events_set(&store->events, store->events.count, &event, err))
		return -1;
	return prec_writer_add_event(store->writer, &event, err);
}

static int define_id(struct store_thread *store, struct prec_id id, struct prec_error *err)
{
	if (prec_events_add_id(&store->events, id, err))
		return -1;
	return store->has_thread ? queue_send(&store->queue, STORE_ID, 0, &id, sizeof(id), err)
				 : prec_writer_add_id(store->writer, id, err);
}

int store_add_counters(struct store_thread *store, const struct counters *counters, size_t first,
		       struct prec_error *err)
{
	for (size_t i = first; i < counters->count; i++) {
		const struct counter *counter = &counters->items[i];
		struct prec_id id = { counter->id, (uint32_t)counter->event, counter->cpu.number,
				      counter->tid };

		if (define_id(store, id, err))
			return -1;
	}
	return 0;
}

static void put_numbers(struct prec_buf *text, const struct event_list *events, size_t trace,
			bool of_ends)
{
	const char *separator = "";

	for (size_t i = 0; i < events->count; i++) {
		if (!((of_ends ? events->items[i].ends_spans : events->items[i].begins_spans) >>
			      trace &
		      1))
			continue;
		prec_buf_printf(text, "%s%zu", separator, i);
		separator = ",";
	}
	prec_buf_text(text, *separator ? " " : "");
}

/* Say which events begin and end the spans of --trace number @trace, if it is of that kind. */
static int define_span(struct store_thread *store, size_t trace, struct prec_error *err)
{
	struct prec_buf text = { 0 };
	int result = 0;

	put_numbers(&text, &store->plan->events, trace, false);
	put_numbers(&text, &store->plan->events, trace, true);
	if (text.size || text.failed) {
		prec_buf_text(&text, store->plan->options->traces.at[trace]);
		result = prec_buf_cstr(&text)
				 ? prec_writer_set_fact(
					   store->writer,
					   path_printf(PREC_FACT_SPAN "%zu", trace).text,
					   (char *)text.data, err)
				 : prec_fail_memory(err);
	}
	prec_buf_free(&text);
	return result;
}

/* The event of sleepers is in no plan, since it is never opened. It comes last. */
static int define_events(struct store_thread *store, const struct counters *counters,
			 struct prec_error *err)
{
	const struct event_list *events = &counters->plan->events;

	store->events.big_endian = PREC_HOST_BIG_ENDIAN;
	for (size_t i = 0; i < events->count; i++)
		if (define_event(store, event_list_describe(events, i), err))
			return -1;
	for (size_t i = 0; i < store->plan->options->traces.count; i++)
		if (define_span(store, i, err))
			return -1;
	if (store_add_counters(store, counters, 0, err))
		return -1;
	if (!sleepers_are_wanted(store->plan))
		return 0;
	if (define_event(store, sleepers_event(store->plan), err))
		return -1;
	return define_id(store, (struct prec_id){ SLEEPERS_ID, events->count, -1, -1 }, err);
}

static bool all_are_overwritten(const struct event_list *events)
{
	for (size_t i = 0; i < events->count; i++)
		if (!events->items[i].sideband_only && !events->items[i].attr.write_backward)
			return false;
	return true;
}

/* Whether the run has several files, and between them all records of switches. */
static bool has_every_switch(const struct event_plan *plan)
{
	const struct event_list *events = &plan->events;
	bool has_any = false;

	for (size_t i = 0; i < events->count; i++) {
		if (events->items[i].attr.write_backward)
			return false;
		has_any |= events->items[i].attr.context_switch;
	}
	return has_any && plan->options->switch_output;
}

int store_start(struct store_thread *store, const struct counters *counters, size_t backlog_bytes,
		struct prec_error *err)
{
	queue_init(&store->queue, backlog_bytes);
	store->only_dumps = all_are_overwritten(&store->plan->events);
	store->follows_waits = has_every_switch(store->plan);
	if (define_events(store, counters, err) ||
	    host_note_tracer(store->writer, store->plan, err) ||
	    capture_create(store->writer, store->plan->options, &store->capture, err))
		return -1;
	if (store->only_dumps)
		files_discard(&store->files);
	else if (begin_file(store, err))
		return -1;
	int cause = pthread_create(&store->thread, NULL, run, store);

	if (cause)
		return prec_fail_os(err, cause, "cannot start a thread");
	store->has_thread = true;
	return 0;
}

void store_join(struct store_thread *store)
{
	if (!store->has_thread)
		return;
	queue_close(&store->queue);
	pthread_join(store->thread, NULL);
	store->has_thread = false;
}
