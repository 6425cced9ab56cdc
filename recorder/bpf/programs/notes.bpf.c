/*
 * Writes the notes of libformat/record/hits.h: the file of a system call, and the command line of a
 * new program. They run for every task on the machine, just before the tracepoint's samples are
 * taken. They return 1, since anything else would suppress those, for every recorder.
 */
#include "recorder/bpf/programs/files.h"

enum {
	/* A descriptor's note is repeated after 2^23 ns, for whoever reads on from a hole. */
	EPOCH_BITS = 23,
	TAG_BITS = 14,
	MAX_CALLS_UNDER_WAY = 16384,
	MAX_PIECES = 128,
	CURRENT_FOLDER = -100,
	MAP_IS_ANONYMOUS = 0x20,
	X86_IN_32_BIT_CALL = 1 << 1,
	ARM64_IS_32_BIT = 1 << 22,
};

/* A hit of raw_syscalls:sys_enter; of sys_exit, whose result is the first of `values`. */
struct call_context {
	uint64_t common;
	int64_t number;
	uint64_t values[6];
};

struct call_operands {
	int64_t number;
	uint64_t path;
	int32_t descriptor;
	bool has_path;
};

struct arguments_room {
	struct arguments_note note;
	char text[ARGUMENTS_PIECE_BYTES];
};

MAP(events, MAP_OF_EVENTS, uint32_t, 0);
MAP(settings, MAP_ARRAY, struct note_settings, 1);
MAP(shapes, MAP_ARRAY, struct call_shape, CALL_NUMBERS);
MAP(tags, MAP_ARRAY, uint64_t, 1 << TAG_BITS); /* Of the last note for a thread and a call. */
MAP(under_way, MAP_LRU_HASH, struct call_operands, MAX_CALLS_UNDER_WAY);
MAP(renames, MAP_ARRAY, uint64_t, 1); /* How many there have been, by any task. */
MAP(rooms, MAP_ARRAY_FOR_EACH_CPU, struct note_room, 1);
MAP(pieces, MAP_ARRAY_FOR_EACH_CPU, struct arguments_room, 1);

/* rec drops the notes of the few other tasks that pass. Older kernels have two contexts a task. */
INLINE bool may_be_target(uint64_t task)
{
	const struct note_settings *set = entry_of(&settings, 0);
	uint64_t end =
		task + OFFSET(task_struct, perf_event_ctxp) + SIZE(task_struct, perf_event_ctxp);

	return set && (!set->follows_tasks || peek(end - sizeof(uint64_t), sizeof(uint64_t)));
}

/* Such a call has other numbers, so what looks like a path could be a file's content. */
INLINE bool is_32_bit(uint64_t task)
{
	uint64_t info = task + OFFSET(task_struct, thread_info);
	long status = OFFSET_IF_ANY(thread_info, status);

	return status ? peek(info + status, sizeof(uint32_t)) & X86_IN_32_BIT_CALL
		      : READ(info, thread_info, flags) & ARM64_IS_32_BIT;
}

INLINE const struct call_shape *shape_of(const struct call_context *call)
{
	if (OFFSET(trace_event_raw_sys_enter, id) != offsetof(struct call_context, number) ||
	    (uint64_t)call->number >= CALL_NUMBERS)
		return NULL;
	return entry_of(&shapes, call->number);
}

/* The context can be read only at fixed offsets. */
INLINE uint64_t argument(const struct call_context *call, unsigned number)
{
	uint64_t value = 0;

#pragma unroll
	for (unsigned i = 0; i < 6; i++) {
		uint64_t candidate = OPAQUE(call->values[i]);

		value = number == i + 1 ? candidate : value;
	}
	return value;
}

INLINE enum file_form describe(struct note_room *room, uint64_t task,
			       const struct call_operands *operands)
{
	long size = operands->path ? read_user_text(room->text, TEXT_BYTES, operands->path) : 1;

	if (size < 1 || size >= TEXT_BYTES)
		return FORM_UNKNOWN;
	room->note.head.size = size > 1 ? size : 0;
	if (size > 1 && room->text[0] == '/')
		return FORM_PATH;
	bool is_from_here = operands->has_path && operands->descriptor == CURRENT_FOLDER;
	uint64_t file = is_from_here ? 0 : file_of(task, operands->descriptor);
	struct file_place at =
		place_at(is_from_here ? READ(task, task_struct, fs) + OFFSET(fs_struct, pwd)
				      : file + OFFSET(file, f_path));

	if (!at.dentry || (is_from_here && size == 1))
		return FORM_UNKNOWN;
	if (size == 1 && add_if_pathless(room, file, at))
		return room->note.form;
	return add_path(room, task, at) ? FORM_PATH : FORM_UNKNOWN;
}

/* Whether the note is in the ring. */
INLINE bool send(void *context, enum note_kind kind, uint64_t task,
		 const struct call_operands *operands)
{
	struct note_room *room = entry_of(&rooms, 0);

	if (!room)
		return false;
	room->note =
		(struct file_note){ .head = { .kind = kind, .call = (int32_t)operands->number } };
	room->note.form = describe(room, task, operands);
	if (room->note.form == FORM_UNKNOWN)
		room->note.head.size = 0;
	uint64_t size = OPAQUE(*(volatile uint16_t *)&room->note.head.size);

	return size <= sizeof(room->text) &&
	       !output(context, &events, THIS_CPU, room, sizeof(room->note) + size);
}

/* A dentry's memory is soon used again, but then for another name or inode. */
INLINE uint64_t identify(uint64_t file)
{
	struct file_place at = place_at(file + OFFSET(file, f_path));
	uint64_t name = READ(at.dentry + OFFSET(dentry, d_name), qstr, hash_len);

	return mix(mix(mix(mix(0, at.mount), at.dentry), name), inode_number(at.dentry));
}

/*
 * A thread's calls of one number mostly use one descriptor, which is then noted only once. It is
 * noted again on another CPU, whose ring may be the only one that is kept.
 */
INLINE void note_descriptor(void *context, uint64_t task, const struct call_operands *operands)
{
	uint64_t key = mix(mix(0, (uint32_t)current_ids()), operands->number);
	uint64_t *last = entry_of(&tags, key >> (64 - TAG_BITS)), *moves = entry_of(&renames, 0);
	uint64_t file = operands->descriptor < 0 ? 0 : file_of(task, operands->descriptor);

	if (!last || !moves)
		return;
	uint64_t tag = mix(mix(mix(key, *moves), clock_ns() >> EPOCH_BITS), current_cpu());

	tag = mix(tag, file ? identify(file) : 0);
	if (*last != tag)
		*last = send(context, NOTE_DESCRIPTOR, task, operands) ? tag : 0;
}

/* Whether the path could be read. Its page need not be in memory until the call has touched it. */
INLINE bool note_path(void *context, uint64_t task, const struct call_operands *operands)
{
	const struct note_room *room = entry_of(&rooms, 0);

	return send(context, NOTE_DESCRIPTOR, task, operands) && room &&
	       room->note.form != FORM_UNKNOWN;
}

PROGRAM(enter_call)
{
	const struct call_context *call = context;
	const struct call_shape *shape = shape_of(call);

	if (!shape || !(shape->descriptor | shape->path | shape->habits))
		return 1;
	uint64_t task = current_task();

	if (!may_be_target(task))
		return 1;
	uint32_t thread = current_ids();
	bool is_known = !is_32_bit(task) &&
			!(shape->habits & CALL_MAPS && call->values[3] & MAP_IS_ANONYMOUS);
	bool tells_more_later = shape->habits & (CALL_OPENS | CALL_CONNECTS);
	struct call_operands operands;

	__builtin_memset(&operands, 0, sizeof(operands));
	operands.number = call->number;
	operands.descriptor = -1;
	if (is_known) {
		operands.descriptor = shape->descriptor ? (int32_t)argument(call, shape->descriptor)
							: CURRENT_FOLDER;
		operands.path = argument(call, shape->path);
		operands.has_path = shape->path;
	}
	/* The call may write over its path, or change the folder from which that leads. */
	if (shape->path && !tells_more_later)
		tells_more_later = !note_path(context, task, &operands);
	else if (shape->descriptor && !shape->path)
		note_descriptor(context, task, &operands);
	if (is_known && tells_more_later)
		map_set(&under_way, &thread, &operands, 0);
	return 1;
}

PROGRAM(leave_call)
{
	const struct call_context *call = context;
	const struct call_shape *shape = shape_of(call);
	uint64_t *moves = shape && shape->habits & CALL_RENAMES ? entry_of(&renames, 0) : NULL;

	if (moves)
		++*moves;
	if (!shape || !(shape->path || shape->habits & (CALL_OPENS | CALL_CONNECTS)))
		return 1;
	uint32_t thread = current_ids();
	const struct call_operands *kept = map_find(&under_way, &thread);

	if (!kept)
		return 1;
	struct call_operands operands = *kept;
	int64_t result = (int64_t)call->values[0];
	uint64_t task = current_task();

	map_remove(&under_way, &thread);
	if (operands.number != call->number || (shape->habits & CALL_MOVES && !result) ||
	    is_32_bit(task))
		return 1;
	if (shape->habits & CALL_OPENS && result >= 0)
		operands = (struct call_operands){ call->number, .descriptor = (int32_t)result };
	send(context, NOTE_OUTCOME, task, &operands);
	return 1;
}

PROGRAM(execute)
{
	struct arguments_room *room = entry_of(&pieces, 0);
	uint64_t task = current_task(), memory = READ(task, task_struct, mm);

	if (!room || !may_be_target(task))
		return 1;
	uint64_t start = READ(memory, mm_struct, arg_start);
	uint32_t total = READ(memory, mm_struct, arg_end) - start;

#pragma nounroll
	for (uint32_t i = 0, offset = 0; i < MAX_PIECES && offset < total; i++) {
		uint64_t size = OPAQUE(total - offset);

		size = size < sizeof(room->text) ? size : sizeof(room->text);
		room->note = (struct arguments_note){ { NOTE_ARGUMENTS, size, 0 }, offset, total };
		if (read_user(room->text, size, start + offset) ||
		    output(context, &events, THIS_CPU, room, sizeof(room->note) + size))
			break;
		offset += sizeof(room->text);
	}
	return 1;
}
