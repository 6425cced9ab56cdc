#include "recorder/probe/calls.h"

#include "libformat/base/map.h"
#include "libformat/cli/path.h"
#include "libformat/record/hits.h"
#include "recorder/probe/code.h"
#include "recorder/probe/exits.h"
#include "recorder/probe/places.h"

enum {
	MAX_DELEGATES = 16,
	MAX_CALLERS_OF_DELEGATE = 8,
};

/* Where a function finds things, in the words of tracefs. */
static const struct convention {
	uint16_t machine;
	bool is_go;
	const char *type, *return_address, *result, *arguments[HIT_VALUES];
	const char *goroutine; /* It begins with the bounds of its stack. */
} conventions[] = {
	{ EM_X86_64, false, "u64", "+0(%sp)", "%ax",
	  .arguments = { "%di", "%si", "%dx", "%cx", "%r8", "%r9" } },
	{ EM_X86_64,
	  true,
	  "u64",
	  "+0(%sp)",
	  "%ax",
	  { "%ax", "%bx", "%cx", "%di", "%si", "%r8" },
	  "%r14" },
	{ EM_AARCH64, false, "u64", "%x30", "%x0",
	  .arguments = { "%x0", "%x1", "%x2", "%x3", "%x4", "%x5" } },
	{ EM_AARCH64,
	  true,
	  "u64",
	  "%x30",
	  "%x0",
	  { "%x0", "%x1", "%x2", "%x3", "%x4", "%x5" },
	  "%x28" },
	{ EM_386, false, "u32", "+0(%sp)", "%ax",
	  .arguments = { "+4(%sp)", "+8(%sp)", "+12(%sp)", "+16(%sp)", "+20(%sp)", "+24(%sp)" } },
};

struct call_placer {
	const struct elf_file *file;
	const struct convention *convention;
	const struct function_search *found;
	struct prec_buf *places;
	struct prec_buf delegates; /* Their entries, as places. */
	struct prec_buf entries;   /* Those of both kinds, where they are probed. */
	struct prec_map verdicts;  /* By the offset of a jump's target: whether it is a delegate. */
	struct prec_error *err;
};

/* All places of one probe must fetch the same fields. */
static struct path_text fetches(const struct convention *c, enum call_hit kind)
{
	bool is_return = kind == HIT_RETURN || kind == HIT_DELEGATE_RETURN;
	struct path_text text = path_printf(" kind=\\%d:u8 sp=%%sp:%s ra=%s:%s", kind, c->type,
					    c->return_address, c->type);

	for (int i = 0; i < HIT_VALUES; i++)
		text = path_printf("%s v%d=%s:%s", text.text, i + 1,
				   kind == HIT_ENTRY ? c->arguments[i]
				   : is_return && !i ? c->result
						     : "\\0",
				   c->type);
	if (c->goroutine)
		text = path_printf("%s g=%s:u64 bottom=+0(%s):u64 top=+8(%s):u64", text.text,
				   c->goroutine, c->goroutine, c->goroutine);
	return text;
}

static void add_as(const struct call_placer *p, struct prec_buf *places, struct probe_place place,
		   enum call_hit kind)
{
	struct path_text rest = fetches(p->convention, kind);

	place.rest = rest.text;
	place.rest_length = (int)strlen(rest.text);
	places_add(places, place);
}

static bool can_be_delegate(const struct call_placer *p, uint64_t offset)
{
	struct function_exits exits = { 0 };
	struct code_stretch stretch;
	struct prec_error ignored;
	uint64_t address;

	if (places_count((char *)p->delegates.data) == MAX_DELEGATES ||
	    !code_address(p->file, offset, &address) || !stretch_find(p->file, address, &stretch) ||
	    stretch.start != address || strstr(stretch.section->name, "plt") ||
	    code_count_callers(p->file, &stretch) > MAX_CALLERS_OF_DELEGATE)
		return false;
	bool has_exits = !exits_find(p->file, offset, &exits, &ignored);

	exits_free(&exits);
	return has_exits;
}

/* Returns 1 if the function at @offset is a delegate, 0 if it is not, or -1. */
static int judge_target(struct call_placer *p, uint64_t offset)
{
	bool is_new = !prec_map_find(&p->verdicts, offset);
	uint64_t *verdict = prec_map_insert(&p->verdicts, offset);

	if (verdict && is_new && offset && can_be_delegate(p, offset)) {
		*verdict = 1;
		places_add(&p->delegates, (struct probe_place){ .offset = offset });
	}
	return verdict && prec_buf_cstr(&p->delegates) ? (int)*verdict : prec_fail_memory(p->err);
}

static bool is_traced(const struct call_placer *p, uint64_t offset)
{
	for (size_t i = 0; i < p->found->count; i++)
		if (p->found->items[i].offset == offset)
			return true;
	return false;
}

/* A chain of jumps that leads back to a traced function ends one call, and begins the next. */
static int add_function(struct call_placer *p, uint64_t offset, bool is_delegate)
{
	struct function_exits exits = { 0 };
	int result = exits_find(p->file, offset, &exits, p->err);
	const char *jumps = (char *)exits.tail_calls.data;
	enum call_hit hand_on = is_delegate ? HIT_DELEGATE_HAND_ON : HIT_HAND_ON;
	enum call_hit tail_call = is_delegate ? HIT_DELEGATE_TAIL_CALL : HIT_TAIL_CALL;
	struct probe_place place;

	for (size_t i = 0; result >= 0 && places_next(&jumps, &place); i++) {
		result = is_delegate && is_traced(p, exits.targets[i])
				 ? 0
				 : judge_target(p, exits.targets[i]);
		add_as(p, p->places, place, result ? hand_on : tail_call);
	}
	for (const char *rest = (char *)exits.returns.data; places_next(&rest, &place);)
		add_as(p, p->places, place, is_delegate ? HIT_DELEGATE_RETURN : HIT_RETURN);
	for (const char *rest = (char *)exits.restarts.data; places_next(&rest, &place);)
		add_as(p, p->places, place, is_delegate ? HIT_DELEGATE_HAND_ON : HIT_RESTART);
	add_as(p, &p->entries, (struct probe_place){ .offset = exits.entry },
	       is_delegate ? HIT_DELEGATE_ENTRY : HIT_ENTRY);
	exits_free(&exits);
	return result < 0 ? -1 : 0;
}

/* The kernel serves the probes on one instruction from the last on, so entries come after exits. */
static int add_all(struct call_placer *p)
{
	struct probe_place place;

	for (size_t i = 0; i < p->found->count; i++)
		if (add_function(p, p->found->items[i].offset, false))
			return -1;
	/* The list grows, and may move. */
	for (size_t done = 0; done < p->delegates.size;) {
		const char *rest = (char *)p->delegates.data + done;

		places_next(&rest, &place);
		done = rest - (char *)p->delegates.data;
		if (add_function(p, place.offset, true))
			return -1;
	}
	prec_buf_put(p->places, p->entries.data, p->entries.size);
	return !p->entries.failed && prec_buf_cstr(p->places) ? 0 : prec_fail_memory(p->err);
}

int calls_add_places(const struct elf_file *file, const struct function_search *found,
		     struct prec_buf *places, struct prec_error *err)
{
	struct call_placer p = { .file = file, .found = found, .places = places, .err = err };

	for (size_t i = 0; i < PREC_COUNT_OF(conventions); i++)
		if (conventions[i].machine == file->machine &&
		    conventions[i].is_go == found->items->is_go)
			p.convention = &conventions[i];
	if (!p.convention)
		return prec_fail(
			err, PREC_ERROR_SYSTEM,
			"functions can be traced only on x86 and arm64, and %s is for neither",
			file->source);
	int result = add_all(&p);

	prec_buf_free(&p.delegates);
	prec_buf_free(&p.entries);
	prec_map_free(&p.verdicts);
	return result;
}
