/* Splitting one event's text into its parts, and what its modifiers mean. */
#include "recorder/event/syntax.h"

#include <ctype.h>

#include "libformat/cli/message.h"
#include "libformat/record/names.h"
#include "recorder/probe/sdt.h"

#define SPACES " \t\r\n"
#define DELIMITERS ",{}/:" SPACES

/* Copy the next @length bytes, and step past them. */
static int take(const char **at, size_t length, char *out, size_t size, struct prec_error *err)
{
	if (length >= size)
		return refuse(err, "this part of the event is longer than %zu bytes", size - 1);
	memcpy(out, *at, length);
	out[length] = '\0';
	*at += length;
	return 0;
}

static int take_word(const char **at, const char *what, char *out, size_t size,
		     struct prec_error *err)
{
	size_t length = strcspn(*at, DELIMITERS);

	return length ? take(at, length, out, size, err) : refuse(err, "%s is missing", what);
}

static bool skip(const char **at, const char *prefix)
{
	size_t length = strlen(prefix);

	if (strncmp(*at, prefix, length) != 0)
		return false;
	*at += length;
	return true;
}

int spec_scan_modifiers(const char **at, char modifiers[SPEC_MODIFIERS_BYTES],
			struct prec_error *err)
{
	size_t length = strcspn(*at, DELIMITERS);

	if (!prec_event_is_modifiers(*at, length)) {
		(void)refuse(err, "'%.*s' is not a set of modifiers", (int)length, *at);
		return advise(
			err,
			"they are u k h G H I P S D W e, each at most once, and p up to three times");
	}
	return take(at, length, modifiers, SPEC_MODIFIERS_BYTES, err);
}

static int scan_breakpoint(const char **at, struct event_spec *spec, struct prec_error *err)
{
	size_t length = strcspn(*at, DELIMITERS);

	spec->kind = SPEC_BREAKPOINT;
	if ((*at)[length] == '/' && isdigit((unsigned char)(*at)[length + 1]))
		length += 1 + strcspn(*at + length + 1, DELIMITERS);
	if (take(at, length, spec->head, sizeof(spec->head), err))
		return -1;
	if (**at != ':' || !(*at)[1] || !strchr("rwx", (*at)[1]))
		return 0;
	++*at;
	if (take(at, strspn(*at, "rwx"), spec->detail, sizeof(spec->detail), err))
		return -1;
	return strcspn(*at, DELIMITERS) ? spec_scan_modifiers(at, spec->modifiers, err) : 0;
}

static int scan_uprobe(const char **at, struct event_spec *spec, struct prec_error *err)
{
	size_t length = strcspn(*at, ":");

	spec->kind = SPEC_UPROBE;
	if (!length || !(*at)[length])
		return refuse(err,
			      "a probe in a program is uprobe:PATH:OFFSET or uprobe:PATH:SYMBOL");
	if (take(at, length, spec->head, sizeof(spec->head), err))
		return -1;
	++*at;
	if (take_word(at, "the offset or symbol", spec->detail, sizeof(spec->detail), err))
		return -1;
	if (!prec_starts_with(*at, "::"))
		return 0;
	(void)refuse(err, "a probe cannot be placed by a C++ or Rust name");
	return advise(err, "give the mangled one, which nm and `functions.linkage_name` show");
}

static int scan_static_probe(const char **at, struct event_spec *spec, struct prec_error *err)
{
	spec->kind = SPEC_TRACEPOINT;
	if (take(at, strcspn(*at, "@" DELIMITERS), spec->detail, sizeof(spec->detail), err))
		return -1;
	return skip(at, "@") ? take(at, strcspn(*at, ",}"), spec->file, sizeof(spec->file), err)
			     : 0;
}

/* "a:b" is a tracepoint, unless b can be modifiers or a can only be an event. */
static bool is_tracepoint(const char *head, const char *rest)
{
	uint64_t config;
	uint32_t type;

	if (*rest != ':' || prec_event_is_modifiers(rest + 1, strcspn(rest + 1, DELIMITERS)))
		return false;
	return prec_event_lookup(head, &type, &config) == PREC_MATCH_NONE || type == PERF_TYPE_RAW;
}

static int scan_head(const char **at, struct event_spec *spec, struct prec_error *err)
{
	spec->on_return =
		prec_starts_with(*at, "uretprobe:") || prec_starts_with(*at, "kretprobe:");
	if (skip(at, "mem:"))
		return scan_breakpoint(at, spec, err);
	if (skip(at, "uprobe:") || skip(at, "uretprobe:"))
		return scan_uprobe(at, spec, err);
	if (skip(at, "kprobe:") || skip(at, "kretprobe:")) {
		spec->kind = SPEC_KPROBE;
		return take_word(at, "the function", spec->detail, sizeof(spec->detail), err);
	}
	if (take_word(at, "an event", spec->head, sizeof(spec->head), err))
		return -1;
	if (prec_starts_with(spec->head, SDT_PREFIX) && skip(at, ":"))
		return scan_static_probe(at, spec, err);
	if (!is_tracepoint(spec->head, *at))
		return 0;
	spec->kind = SPEC_TRACEPOINT;
	++*at;
	return take_word(at, "the tracepoint's name", spec->detail, sizeof(spec->detail), err);
}

/* The length of @text up to one of @stops outside single quotes, or up to its end. */
static size_t unquoted_span(const char *text, char stop)
{
	bool quoted = false;
	size_t length = 0;

	for (; text[length] && (quoted || text[length] != stop); length++)
		quoted ^= text[length] == '\'';
	return length;
}

static int scan_suffix(const char **at, struct event_spec *spec, struct prec_error *err)
{
	if (**at == '/') {
		size_t length = unquoted_span(*at + 1, '/');

		if (!(*at)[length + 1])
			return refuse(err, "the terms that start here have no closing '/'");
		++*at;
		spec->has_terms = true;
		if (take(at, length, spec->terms, sizeof(spec->terms), err))
			return -1;
		++*at;
		if (strcspn(*at, DELIMITERS))
			return spec_scan_modifiers(at, spec->modifiers, err);
	}
	return skip(at, ":") ? spec_scan_modifiers(at, spec->modifiers, err) : 0;
}

int spec_scan(const char **at, struct event_spec *spec, struct prec_error *err)
{
	*spec = (struct event_spec){ .text = *at };
	if (scan_head(at, spec, err))
		return -1;
	spec->suffix = *at;
	if (scan_suffix(at, spec, err))
		return -1;
	spec->length = (int)(*at - spec->text);
	spec->suffix_length = (int)(*at - spec->suffix);
	return 0;
}

/* Copy the next @length bytes without the spaces or single quotes around them. */
static int take_trimmed(const char *text, size_t length, char *out, size_t size,
			struct prec_error *err)
{
	for (; length && strchr(SPACES, *text); length--)
		text++;
	while (length && strchr(SPACES, text[length - 1]))
		length--;
	if (length >= 2 && text[0] == '\'' && text[length - 1] == '\'') {
		text++;
		length -= 2;
	}
	return take(&text, length, out, size, err);
}

int term_next(const char **at, struct event_term *term, struct prec_error *err)
{
	const char *text = *at;
	size_t length = unquoted_span(text, ',');
	size_t name_length = strcspn(text, "=,");

	if (!text[strspn(text, SPACES)])
		return 0;
	*at = text + length + (text[length] == ',');
	*term = (struct event_term){ .has_value = text[name_length] == '=' };
	if (take_trimmed(text, name_length, term->name, sizeof(term->name), err))
		return -1;
	if (!*term->name)
		return refuse(err, "a term has no name");
	if (term->has_value && take_trimmed(text + name_length + 1, length - name_length - 1,
					    term->value, sizeof(term->value), err))
		return -1;
	return 1;
}

/* The first of u, k and h excludes the other two, until they are named too. So with G and H. */
static void apply_modifier(struct event *event, char letter)
{
	struct event_overrides *overrides = &event->overrides;
	struct prec_attr *attr = &event->attr;

	if (strchr("ukh", letter) && !overrides->has_privilege) {
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = true;
		overrides->has_privilege = true;
	}
	if (strchr("GH", letter) && !overrides->has_guest) {
		attr->exclude_guest = attr->exclude_host = true;
		overrides->has_guest = true;
	}
	if (strchr("up", letter) && !overrides->has_guest)
		attr->exclude_guest = true;

	attr->exclude_user &= letter != 'u';
	attr->exclude_kernel &= letter != 'k';
	attr->exclude_hv &= letter != 'h';
	attr->exclude_guest &= letter != 'G';
	attr->exclude_host &= letter != 'H';
	attr->exclude_idle |= letter == 'I';
	attr->precise_ip += letter == 'p';
	attr->pinned |= letter == 'D';
	attr->exclusive |= letter == 'e';
	overrides->precise_max |= letter == 'P';
	overrides->sample_read |= letter == 'S';
	overrides->weak |= letter == 'W';
}

int event_modify(struct event *event, const char *modifiers, struct prec_error *err)
{
	if (strchr(modifiers, 'b'))
		return refuse(err,
			      "rec does not have the modifier b: it does not count through BPF");
	for (; *modifiers; modifiers++)
		apply_modifier(event, *modifiers);
	return event->attr.precise_ip > 3 ? refuse(err, "p can be given at most three times") : 0;
}
