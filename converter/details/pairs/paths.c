#include "converter/details/pairs/paths.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>

#include "libformat/record/hits.h"

enum {
	MAX_CALLS_OF_THREAD = 512,
};

struct noted_call {
	int32_t number;
	struct call_path path;
};

struct thread_notes {
	struct noted_call *calls; /* A thread uses only a few numbers. */
	size_t count, capacity;
	struct noted_call outcome;
	bool has_outcome;
};

/* The last part is what the program said, which may be a whole path, or begin with "./". */
static void spell_path(struct prec_bytes parts, struct prec_buf *out)
{
	for (size_t end = parts.size; end;) {
		const uint8_t *before = memrchr(parts.data, 0, end - 1);
		const char *part = (const char *)(before ? before + 1 : parts.data);

		end = (const uint8_t *)part - parts.data;
		while (prec_starts_with(part, "./"))
			part += 1 + strspn(part + 1, "/");
		if (*part && strcmp(part, ".") != 0)
			prec_buf_printf(out, *part == '/' ? "%s" : "/%s", part);
	}
	if (!out->size)
		prec_buf_text(out, "/");
}

static void spell_address(const struct file_note *note, int end, struct prec_buf *out)
{
	bool is_long = note->family == FAMILY_INET6;
	char text[INET6_ADDRSTRLEN];
	unsigned port = note->ports[end][0] << 8 | note->ports[end][1];

	inet_ntop(is_long ? AF_INET6 : AF_INET, note->addresses[end], text, sizeof(text));
	if (port)
		prec_buf_printf(out, is_long ? "%s[%s]:%u" : "%s%s:%u", end ? "->" : " ", text,
				port);
}

/* As /proc/PID/fd has it, and for a socket what it is connected to. */
static void spell_pathless(const struct file_note *note, struct prec_cursor text,
			   struct prec_buf *out)
{
	const char *name = prec_cursor_cstr(&text);
	const char *other = prec_cursor_left(&text) ? prec_cursor_cstr(&text) : "";
	int stem = (int)strlen(other) - (strlen(other) > 2 ? 2 : 0); /* Of "pipefs", say. */

	if (text.failed)
		return;
	if (note->form == FORM_SOCKET)
		prec_buf_printf(out, "socket:[%" PRIu64 "] %s%s%s", note->inode, name,
				*other ? " " : "", other);
	else if (!*name)
		prec_buf_printf(out, "%.*s:[%" PRIu64 "]", stem, other, note->inode);
	else
		prec_buf_printf(out, "%.*s%s%s", *name == '[' ? stem : 0, other,
				*name == '[' ? ":" : "", name);
	for (int end = 0; end < 2 && (note->family == FAMILY_INET || note->family == FAMILY_INET6);
	     end++)
		spell_address(note, end, out);
}

/* False if it is of another kind, or is cut. */
static bool parse(struct prec_cursor c, struct file_note *note, struct prec_cursor *text)
{
	note->head.kind = prec_cursor_u16(&c);
	note->head.size = prec_cursor_u16(&c);
	note->head.call = (int32_t)prec_cursor_u32(&c);
	note->inode = prec_cursor_u64(&c);
	note->form = prec_cursor_u16(&c);
	note->family = prec_cursor_u16(&c);
	const uint8_t *ends = prec_cursor_take(&c, sizeof(note->ports) + sizeof(note->addresses));

	*text = prec_cursor_split(&c, note->head.size);
	if (c.failed || note->head.kind > NOTE_OUTCOME ||
	    (text->size && text->data[text->size - 1]))
		return false;
	memcpy(note->ports, ends, sizeof(note->ports));
	memcpy(note->addresses, ends + sizeof(note->ports), sizeof(note->addresses));
	return true;
}

static struct noted_call *find_call(const struct thread_notes *thread, int64_t number)
{
	for (size_t i = 0; thread && i < thread->count; i++)
		if (thread->calls[i].number == number)
			return &thread->calls[i];
	return NULL;
}

int paths_take_note(struct call_paths *paths, const struct detail_context *ctx, uint32_t tid,
		    struct prec_bytes bytes, struct prec_error *err)
{
	struct prec_buf *room = &paths->room;
	struct prec_cursor text;
	struct file_note note;

	if (!parse(prec_cursor_over(bytes.data, bytes.size, ctx->events->big_endian), &note, &text))
		return 0;
	room->size = 0;
	if (note.form == FORM_PATH)
		spell_path((struct prec_bytes){ text.data, text.size }, room);
	else if (note.form != FORM_UNKNOWN)
		spell_pathless(&note, text, room);
	struct noted_call call = { note.head.call, { .noted = ctx->holes->now } };
	struct thread_notes *thread = state_get(&paths->threads, tid, sizeof(*thread), err);

	if (room->size)
		call.path.text = prec_intern_bytes(&paths->texts, room->data, room->size);
	if (!thread || room->failed || (room->size && !call.path.text) ||
	    !prec_grow(thread->calls, thread->capacity, thread->count + 1))
		return prec_fail_memory(err);
	thread->has_outcome = note.head.kind == NOTE_OUTCOME;
	struct noted_call *slot =
		thread->has_outcome ? &thread->outcome : find_call(thread, call.number);

	if (slot)
		*slot = call;
	else if (thread->count < MAX_CALLS_OF_THREAD)
		thread->calls[thread->count++] = call;
	return 0;
}

struct call_path paths_at_entry(struct call_paths *paths, uint32_t tid, int64_t number)
{
	struct thread_notes *thread = state_find(&paths->threads, tid);
	const struct noted_call *call = find_call(thread, number);

	if (thread)
		thread->has_outcome = false;
	return call ? call->path : (struct call_path){ 0 };
}

struct call_path paths_at_exit(struct call_paths *paths, uint32_t tid, int64_t number)
{
	struct thread_notes *thread = state_find(&paths->threads, tid);

	if (!thread || !thread->has_outcome || thread->outcome.number != number)
		return (struct call_path){ 0 };
	thread->has_outcome = false;
	return thread->outcome.path;
}

void paths_forget(struct call_paths *paths, uint32_t tid)
{
	const struct thread_notes *thread = state_find(&paths->threads, tid);

	free(thread ? thread->calls : NULL);
	state_drop(&paths->threads, tid);
}

void paths_deinit(struct call_paths *paths)
{
	const struct thread_notes *thread;

	for (size_t position = 0; (thread = state_next(&paths->threads, &position));)
		free(thread->calls);
	states_free(&paths->threads);
	prec_intern_free(&paths->texts);
	prec_buf_free(&paths->room);
}
