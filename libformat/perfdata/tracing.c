/* The tracing-data blob, from which the survey takes each tracepoint's name and format, by id. */
#include "libformat/perfdata/survey.h"

#include <stdlib.h>

/* What follows @label at the start of a line, up to the line's end; empty if no line has it. */
static struct prec_bytes line_after(const char *text, const char *label)
{
	size_t length = strlen(label);

	while (*text && strncmp(text, label, length) != 0) {
		text = strchrnul(text, '\n');
		text += *text == '\n';
	}
	if (*text)
		text += length;
	return (struct prec_bytes){ (const uint8_t *)text, strcspn(text, "\n") };
}

static int add_format(struct prec_pd_survey *s, const char *system, struct prec_bytes format)
{
	const char *text = prec_intern_bytes(&s->texts, format.data, format.size);

	if (!text)
		return prec_fail_memory(s->err);
	struct prec_bytes name = line_after(text, "name: "), digits = line_after(text, "ID: ");
	struct prec_buf full_name = { 0 };

	if (!name.size || !digits.size)
		return 0;
	uint64_t id = strtoull((const char *)digits.data, NULL, 10);

	prec_buf_printf(&full_name, "%.255s:", system);
	prec_buf_put(&full_name, name.data, name.size);
	int result = full_name.failed ? prec_fail_memory(s->err)
				      : prec_pd_remember(s, &s->tracepoint_names, id,
							 full_name.data, full_name.size);

	prec_buf_free(&full_name);
	return result ? -1 : prec_pd_remember(s, &s->tracepoint_formats, id, text, format.size);
}

static int read_system(struct prec_pd_survey *s, struct prec_cursor *c, const char *system)
{
	uint32_t count = prec_cursor_u32(c);

	for (uint32_t i = 0; i < count && !c->failed; i++) {
		struct prec_bytes format = prec_cursor_bytes(c, prec_cursor_u64(c));

		if (format.size && add_format(s, system, format))
			return -1;
	}
	return 0;
}

static void skip_header_text(struct prec_cursor *c, const char *label)
{
	c->failed |= strcmp(prec_cursor_cstr(c), label) != 0;
	prec_cursor_take(c, prec_cursor_u64(c));
}

int prec_pd_tracing_data(struct prec_pd_survey *s, struct prec_cursor *c)
{
	size_t magic_size = strlen(PREC_PD_TRACING_MAGIC);
	const uint8_t *magic = prec_cursor_take(c, magic_size);

	c->failed |= !magic || memcmp(magic, PREC_PD_TRACING_MAGIC, magic_size) != 0;
	prec_cursor_cstr(c); /* The version, which only adds to the end. */
	c->big_endian = prec_cursor_u8(c);
	prec_cursor_take(c, 1); /* sizeof(long) in the recorder, which need not be the kernel's. */
	uint32_t page_size = prec_cursor_u32(c);

	skip_header_text(c, "header_page");
	skip_header_text(c, "header_event");
	if (c->failed)
		return 0;
	if (prec_pd_number_fact(s, PREC_FACT_PAGE_SIZE, page_size) || read_system(s, c, "ftrace"))
		return -1;
	uint32_t systems = prec_cursor_u32(c);

	for (uint32_t i = 0; i < systems && !c->failed; i++) {
		if (read_system(s, c, prec_cursor_cstr(c)))
			return -1;
	}
	return 0;
}
