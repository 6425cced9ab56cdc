/* The shared side of details/. */
#include "converter/details/context/context.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* @machine is what `uname -m` said. */
static enum detail_arch arch_of(const char *machine)
{
	static const struct {
		const char *pattern;
		enum detail_arch arch;
	} machines[] = {
		{ "x86_64", ARCH_X86_64 },   { "i[3-6]86", ARCH_I386 }, { "aarch64*", ARCH_ARM64 },
		{ "arm64", ARCH_ARM64 },     { "arm*", ARCH_ARM },	{ "ppc64*", ARCH_PPC64 },
		{ "riscv64", ARCH_RISCV64 }, { "s390x", ARCH_S390X },
	};

	for (size_t i = 0; machine && i < PREC_COUNT_OF(machines); i++)
		if (!fnmatch(machines[i].pattern, machine, 0))
			return machines[i].arch;
	return ARCH_OTHER;
}

int64_t detail_number(struct prec_intern *seen, struct prec_error *err, const char *format, ...)
{
	va_list arguments;
	char *key;

	va_start(arguments, format);
	int length = vasprintf(&key, format, arguments);

	va_end(arguments);
	if (length < 0)
		return prec_fail_memory(err);
	int64_t number = prec_intern_add(seen, key, length);

	free(key);
	return number < 0 ? prec_fail_memory(err) : number;
}

static int find_complete_tracepoints(struct detail_context *ctx, struct prec_error *err)
{
	struct prec_intern seen = { 0 };
	int64_t number = 0;

	for (size_t i = 0; i < ctx->events->count && number >= 0; i++) {
		const struct prec_event *event = &ctx->events->items[i];

		if (!event->tracepoint || !(event->attr.sample_type & PERF_SAMPLE_RAW) ||
		    event->attr.freq || event->attr.sample_period != 1)
			continue;
		size_t known = seen.count;

		number = detail_number(&seen, err, "%s\n%s\n%s", event->tracepoint,
				       event->cgroup ? event->cgroup : "",
				       event->filter ? event->filter : "");
		ctx->traits[i].complete = seen.count > known;
	}
	prec_intern_free(&seen);
	return number < 0 ? -1 : 0;
}

/* rec says so. In a perf.data, only the command line tells what the user asked for. */
static uint64_t asked_registers(const struct prec_definitions *defs, const struct prec_event *event)
{
	const char *command = prec_definitions_fact(defs, PREC_FACT_COMMAND);
	uint64_t mask;

	if (event->flags & PREC_EVENT_UNWIND_REGS)
		return 0;
	if (prec_definitions_number(defs, PREC_FACT_USER_REGS, &mask))
		return mask;
	if (!(event->attr.sample_type & PERF_SAMPLE_STACK_USER))
		return UINT64_MAX;
	return command && strstr(command, "--user-regs") ? UINT64_MAX : 0;
}

int detail_context_init(struct detail_context *ctx, struct conversion *conversion,
			struct prec_error *err)
{
	const struct prec_definitions *defs = &conversion->recording->defs;
	const struct prec_events *events = &defs->events;

	*ctx = (struct detail_context){
		.conversion = conversion,
		.db = conversion->output->db,
		.recording = conversion->recording,
		.defs = defs,
		.events = events,
		.traits = calloc(events->count + 1, sizeof(*ctx->traits)),
		.recording_id = conversion->id,
		.arch = arch_of(prec_definitions_fact(defs, PREC_FACT_ARCH)),
	};
	if (!ctx->traits)
		return prec_fail_memory(err);
	for (size_t i = 0; i < events->id_count; i++) {
		const struct prec_id *id = &events->ids[i];

		if (id->event >= events->count)
			continue;
		ctx->traits[id->event].has_ids = true;
		ctx->traits[id->event].per_task |= id->tid > 0;
	}
	for (size_t i = 0; i < events->count; i++) {
		ctx->traits[i].per_task |= events->items[i].attr.enable_on_exec;
		ctx->traits[i].asked_registers = asked_registers(defs, &events->items[i]);
	}
	return find_complete_tracepoints(ctx, err);
}

int detail_add_payload(struct detail_context *ctx, int64_t sample_id, const char *kind,
		       struct prec_bytes bytes, struct prec_error *err)
{
	struct db_payloads row = {
		.sample_id = value_id(sample_id),
		.kind = value_string(kind),
		.data = value_blob(bytes.data, bytes.size),
	};

	return bytes.size ? ROW_ADD(ctx->db, &row, err) : 0;
}

struct value detail_event_id(const struct detail_context *ctx, int64_t index)
{
	if (index < 0 || (size_t)index >= ctx->events->count)
		return value_null();
	return value_id(conversion_event_id(ctx->conversion, index));
}

struct value detail_time(const struct prec_record *record)
{
	const struct prec_sample *sample = &record->sample;
	bool timed = (sample->fields & PERF_SAMPLE_TIME) && !record->restated;

	return value_int_if(timed && sample->time && sample->time != UINT64_MAX, sample->time);
}

struct value detail_cpu(const struct prec_record *record)
{
	int32_t cpu = record->sample.fields & PERF_SAMPLE_CPU ? (int32_t)record->sample.cpu
							      : record->ring;

	return value_int_if(cpu >= 0, cpu);
}

bool detail_is_tracepoint(const struct prec_event *event, const char *name)
{
	size_t length = strlen(name);

	if (event->tracepoint)
		return !strcmp(event->tracepoint, name);
	/* As typed, it can go on with modifiers or terms. */
	return event->attr.type == PERF_TYPE_TRACEPOINT && event->name &&
	       !strncmp(event->name, name, length) &&
	       (!event->name[length] || strchr(":/", event->name[length]));
}

bool detail_has_notes(const struct prec_events *all, const struct prec_event *event)
{
	(void)all;
	return event->flags & PREC_EVENT_NOTES;
}

struct value detail_words(struct word_list *room, const struct flag_word *words, uint64_t flags)
{
	char *end = room->text;

	for (; words->word; words++)
		if (flags & words->bits &&
		    strlen(words->word) + 1 < (size_t)(room->text + sizeof(room->text) - end))
			end = stpcpy(stpcpy(end, end > room->text ? "," : ""), words->word);
	return end > room->text ? value_string(room->text) : value_null();
}

void *state_get(struct prec_map *states, uint64_t key, size_t size, struct prec_error *err)
{
	void *state = state_find(states, key);

	if (state)
		return state;
	state = calloc(1, size);
	uint64_t *slot = state ? prec_map_insert(states, key) : NULL;

	if (!slot) {
		free(state);
		(void)prec_fail_memory(err);
		return NULL;
	}
	*slot = (uintptr_t)state;
	return state;
}

void state_drop(struct prec_map *states, uint64_t key)
{
	void *state = state_find(states, key);

	if (state) {
		prec_map_remove(states, key);
		free(state);
	}
}

void *state_next(const struct prec_map *states, size_t *position)
{
	struct prec_map_slot *slot = prec_map_next(states, position);

	return slot ? prec_map_pointer(&slot->value) : NULL;
}

void states_free(struct prec_map *states)
{
	void *state;

	for (size_t position = 0; (state = state_next(states, &position));)
		free(state);
	prec_map_free(states);
}
