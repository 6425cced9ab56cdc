#include "libformat/recording/definitions.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>

static int check_text(const char *text, struct prec_error *err)
{
	if (text && strlen(text) > PREC_MAX_TEXT_BYTES)
		return prec_fail(err, PREC_ERROR_LIMIT,
				 "a text is longer than the limit of %d bytes",
				 PREC_MAX_TEXT_BYTES);
	return 0;
}

/* The number of a key, which is @keys' old count if it is new. The caller has made room. */
static int64_t number_key(struct prec_intern *keys, const void *key, size_t size,
			  struct prec_error *err)
{
	if (keys->count >= PREC_MAX_DEFINITIONS)
		return prec_fail(err, PREC_ERROR_LIMIT, "more definitions than the limit of %d",
				 PREC_MAX_DEFINITIONS);
	int64_t number = prec_intern_add(keys, key, size);

	return number < 0 ? prec_fail_memory(err) : number;
}

int prec_definitions_set_fact(struct prec_definitions *defs, const char *key, const char *value,
			      struct prec_error *err)
{
	if (check_text(key, err))
		return -1;
	/* A command line can be longer than the limit, and is better cut than fatal. */
	char *copy = strndup(value, PREC_MAX_TEXT_BYTES);

	if (!copy || !prec_grow(defs->facts, defs->fact_capacity, defs->fact_count + 1)) {
		free(copy);
		return prec_fail_memory(err);
	}
	int64_t index = number_key(&defs->fact_keys, key, strlen(key), err);

	if (index < 0) {
		free(copy);
		return -1;
	}
	if ((size_t)index < defs->fact_count)
		free((void *)defs->facts[index].value);
	defs->facts[index] =
		(struct prec_fact){ (const char *)defs->fact_keys.items[index].data, copy };
	defs->fact_count = defs->fact_keys.count;
	return 0;
}

const char *prec_definitions_fact(const struct prec_definitions *defs, const char *key)
{
	int64_t index = prec_intern_find(&defs->fact_keys, key, strlen(key));

	return index < 0 ? NULL : defs->facts[index].value;
}

bool prec_definitions_number(const struct prec_definitions *defs, const char *key, uint64_t *ret)
{
	const char *text = prec_definitions_fact(defs, key);
	char *end;

	if (!text)
		return false;
	errno = 0;
	uint64_t value = strtoull(text, &end, 10);

	if (errno || end == text || *end)
		return false;
	*ret = value;
	return true;
}

size_t prec_definitions_numbers(const struct prec_definitions *defs, const char *key, uint64_t *ret,
				size_t room)
{
	const char *text = prec_definitions_fact(defs, key);
	size_t count = 0;

	for (char *end; text; text = end, count++) {
		uint64_t value = strtoull(text, &end, 10);

		if (end == text)
			break;
		if (count < room)
			ret[count] = value;
	}
	return count;
}

/* All of it, without the padding of its structs. */
static void put_binary_key(const struct prec_binary *b, struct prec_buf *key)
{
	const uint64_t numbers[] = { b->major,	    b->minor,	  b->inode,
				     b->generation, b->file_size, b->mtime_ns,
				     b->digest,	    b->machine,	  b->flags };

	prec_buf_string(key, b->path);
	prec_buf_put(key, &b->build_id, 1 + b->build_id.size);
	prec_buf_put(key, numbers, sizeof(numbers));
	for (size_t i = 0; i < b->segment_count; i++)
		prec_buf_put(key, &b->segments[i], offsetof(struct prec_segment, flags) + 4);
}

static int add_binary(struct prec_definitions *defs, const struct prec_binary *binary,
		      const struct prec_buf *key, struct prec_error *err)
{
	struct prec_binary copy = *binary;

	if (key->failed)
		return prec_fail_memory(err);
	if (prec_intern_find(&defs->binary_keys, key->data, key->size) >= 0)
		return 0;
	copy.path = prec_events_text(&defs->events, binary->path ? binary->path : "");
	if (!copy.path || !prec_grow(defs->binaries, defs->binary_capacity, defs->binary_count + 1))
		return prec_fail_memory(err);
	copy.segments = calloc(copy.segment_count + 1, sizeof(*copy.segments));
	if (!copy.segments)
		return prec_fail_memory(err);
	for (size_t i = 0; i < copy.segment_count; i++)
		copy.segments[i] = binary->segments[i];
	if (number_key(&defs->binary_keys, key->data, key->size, err) < 0) {
		free(copy.segments);
		return -1;
	}
	defs->binaries[defs->binary_count++] = copy;
	return 0;
}

int prec_definitions_add_binary(struct prec_definitions *defs, const struct prec_binary *binary,
				struct prec_error *err)
{
	struct prec_buf key = { 0 };

	if (check_text(binary->path, err))
		return -1;
	put_binary_key(binary, &key);
	int result = add_binary(defs, binary, &key, err);

	prec_buf_free(&key);
	return result;
}

/* The problem of that kind and subject, new and with no message if need be. */
static struct prec_problem *find_problem(struct prec_definitions *defs,
					 const struct prec_problem *problem, struct prec_error *err)
{
	struct prec_buf key = { 0 };
	int64_t index;

	if (check_text(problem->kind, err) || check_text(problem->subject, err))
		return NULL;
	prec_buf_string(&key, problem->kind);
	prec_buf_text(&key, problem->subject ? problem->subject : "");
	if (key.failed ||
	    !prec_grow(defs->problems, defs->problem_capacity, defs->problem_count + 1))
		index = prec_fail_memory(err);
	else
		index = number_key(&defs->problem_keys, key.data, key.size, err);
	prec_buf_free(&key);
	if (index < 0)
		return NULL;
	if ((size_t)index == defs->problem_count) {
		const char *kind = (const char *)defs->problem_keys.items[index].data;
		const char *subject = kind + strlen(kind) + 1;

		defs->problems[defs->problem_count++] =
			(struct prec_problem){ .kind = kind, .subject = *subject ? subject : NULL };
	}
	return &defs->problems[index];
}

static int put_problem(struct prec_definitions *defs, const struct prec_problem *problem, bool add,
		       struct prec_error *err)
{
	char *message = strndup(problem->message, PREC_MAX_TEXT_BYTES);

	if (!message)
		return prec_fail_memory(err);
	struct prec_problem *known = find_problem(defs, problem, err);

	if (!known || (add && known->message)) {
		free(message);
	} else {
		free((void *)known->message);
		known->message = message;
	}
	if (!known)
		return -1;
	known->count = problem->count + (add ? known->count : 0);
	return 0;
}

int prec_definitions_set_problem(struct prec_definitions *defs, const struct prec_problem *problem,
				 struct prec_error *err)
{
	return put_problem(defs, problem, false, err);
}

int prec_definitions_add_problem(struct prec_definitions *defs, const struct prec_problem *problem,
				 struct prec_error *err)
{
	return put_problem(defs, problem, true, err);
}

const struct prec_problem *prec_definitions_problem(const struct prec_definitions *defs,
						    const char *kind)
{
	int64_t index = prec_intern_find(&defs->problem_keys, kind, strlen(kind) + 1);

	return index < 0 ? NULL : &defs->problems[index];
}

void prec_definitions_free(struct prec_definitions *defs)
{
	for (size_t i = 0; i < defs->fact_count; i++)
		free((void *)defs->facts[i].value);
	for (size_t i = 0; i < defs->binary_count; i++)
		free(defs->binaries[i].segments);
	for (size_t i = 0; i < defs->problem_count; i++)
		free((void *)defs->problems[i].message);
	free(defs->facts);
	free(defs->binaries);
	free(defs->problems);
	prec_intern_free(&defs->fact_keys);
	prec_intern_free(&defs->binary_keys);
	prec_intern_free(&defs->problem_keys);
	prec_events_free(&defs->events);
	*defs = (struct prec_definitions){ 0 };
}
