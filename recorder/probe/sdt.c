#include "recorder/probe/sdt.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "libformat/binary/elf_symtab.h"
#include "recorder/probe/code.h"

enum {
	NOTE_TYPE = 3,
	MAX_ARGUMENTS = 12,
};

struct operand {
	char text[256];
};

static uint64_t data_offset(const struct elf_file *file, uint64_t address)
{
	for (size_t i = 0; address && i < file->segment_count; i++)
		if (address - file->segments[i].address < file->segments[i].file_size)
			return address - file->segments[i].address + file->segments[i].offset;
	return 0;
}

/* The note says where the linker put .stapsdt.base, which shows if it has moved since. */
static bool parse_site(const struct elf_file *file, struct prec_cursor note, struct sdt_site *ret)
{
	const struct elf_section *base = elf_file_section(file, ".stapsdt.base");
	uint64_t address = prec_cursor_uint(&note, file->word_size);
	uint64_t old_base = prec_cursor_uint(&note, file->word_size);
	uint64_t semaphore = prec_cursor_uint(&note, file->word_size);
	uint64_t shift = base && old_base ? base->address - old_base : 0;

	ret->provider = prec_cursor_cstr(&note);
	ret->name = prec_cursor_cstr(&note);
	ret->arguments = prec_cursor_cstr(&note);
	ret->address = address + shift;
	ret->semaphore = semaphore ? data_offset(file, semaphore + shift) : 0;
	return !note.failed && code_offset(file, ret->address, &ret->offset);
}

bool sdt_next(const struct elf_file *file, size_t *position, struct sdt_site *ret)
{
	struct prec_cursor c = elf_section_cursor(file, elf_file_section(file, ".note.stapsdt"));
	struct prec_bytes body;

	prec_cursor_take(&c, *position);
	while (elf_next_note(&c, 4, "stapsdt", NOTE_TYPE, &body) && !c.failed) {
		*position = c.pos;
		if (parse_site(file, prec_cursor_over(body.data, body.size, file->big_endian), ret))
			return true;
	}
	return false;
}

static bool is_number(const char *text, long long *ret)
{
	char *end;

	*ret = *text == '-' ? strtoll(text, &end, 0) : (long long)strtoull(text, &end, 0);
	return end != text && !*end;
}

/* The kernel's name for the register of which @name is all or the lowest part; else empty. */
static struct operand x86_register(const char *name)
{
	static const char *const names[] = { "ax", "bx", "cx", "dx", "si", "di", "bp", "sp" };
	struct operand whole = { "" };

	if (name[0] == 'r' && isdigit((unsigned char)name[1]))
		snprintf(whole.text, sizeof(whole.text), "%%r%ld", strtol(name + 1, NULL, 10));
	for (size_t i = 0; *name && i < PREC_COUNT_OF(names); i++) {
		const char *core = name + (*name == 'r' || *name == 'e');

		if (prec_starts_with(core, names[i]) ||
		    (names[i][1] == 'x' && name[0] == names[i][0] && name[1] == 'l'))
			snprintf(whole.text, sizeof(whole.text), "%%%s", names[i]);
	}
	return whole;
}

/* Add up numbers and symbols, as in "table+8" or "8+table". */
static bool evaluate(const struct elf_file *file, char *sum, uint64_t *ret)
{
	*ret = 0;
	for (char *term; (term = strsep(&sum, "+"));) {
		long long number;
		uint64_t value;

		if (is_number(term, &number))
			value = (uint64_t)number;
		else if (!elf_symbol_value(file, term, &value))
			return false;
		*ret += value;
	}
	return true;
}

/* "$5", "%eax", "-8(%rbp)" or "variable(%rip)". The kernel cannot add an index to an address. */
static bool fetch_on_x86(const struct elf_file *file, const struct sdt_site *site, char *operand,
			 struct prec_buf *out)
{
	char *base = operand, *displacement = strsep(&base, "(");
	long long number = 0;
	uint64_t address;

	if (*operand == '$') {
		bool is_known = is_number(operand + 1, &number);

		prec_buf_printf(out, "\\%lld", number);
		return is_known;
	}
	if (!base && *operand == '%') {
		prec_buf_text(out, x86_register(operand + 1).text);
		return out->size;
	}
	if (!base || !strcmp(base, "%rip)")) {
		bool is_known = evaluate(file, displacement, &address);

		/* The kernel reckons from where the file would begin, to judge by the site. */
		prec_buf_printf(out, "@+%#" PRIx64, address - site->address + site->offset);
		return is_known;
	}
	bool is_plain = *base == '%' && !strchr(base, ',') &&
			(!*displacement || is_number(displacement, &number));

	prec_buf_printf(out, "%+lld(%s)", number, x86_register(base + 1).text);
	return is_plain && *x86_register(base + 1).text;
}

/* "5", "x0", "[x0]" or "[sp, 16]". */
static bool fetch_on_arm64(char *operand, struct prec_buf *out)
{
	bool is_in_memory = *operand == '[';
	char *rest = operand + is_in_memory, *name = strsep(&rest, ",]");
	const char *offset = rest ? strsep(&rest, "]") : "";
	long long number = 0, ignored;

	if (!is_in_memory && (is_number(name, &number) || strstr(name, "zr"))) {
		prec_buf_printf(out, "\\%lld", number);
		return true;
	}
	if (*name == 'w')
		*name = 'x';
	if ((strcmp(name, "sp") != 0 && (*name != 'x' || !is_number(name + 1, &ignored))) ||
	    (*offset && !is_number(offset + strspn(offset, " #"), &number)))
		return false;
	if (is_in_memory)
		prec_buf_printf(out, "%+lld(%%%s)", number, name);
	else
		prec_buf_printf(out, "%%%s", name);
	return true;
}

/* Spaces part the arguments, but not within brackets. */
static size_t argument_length(const char *text)
{
	size_t length = 0;

	for (bool is_within = false; text[length] && (is_within || text[length] != ' '); length++)
		is_within = text[length] == '[' || (is_within && text[length] != ']');
	return length;
}

/* An argument is "SIZE@OPERAND". The size is negative if it is signed, and a float's ends in f. */
static bool fetch(const struct elf_file *file, const struct sdt_site *site, char *argument,
		  long *size, struct prec_buf *out)
{
	char *operand = argument;

	*size = strchr(argument, '@') ? strtol(argument, &operand, 10) : -(long)file->word_size;
	if ((operand != argument && *operand++ != '@') || labs(*size) > 8 ||
	    __builtin_popcountl(labs(*size)) != 1)
		return false;
	if (file->machine == EM_X86_64 || file->machine == EM_386)
		return fetch_on_x86(file, site, operand, out);
	return file->machine == EM_AARCH64 && fetch_on_arm64(operand, out);
}

unsigned sdt_fetch(const struct elf_file *file, const struct sdt_site *site,
		   struct prec_buf *fetches, struct prec_buf *shape)
{
	const char *at = site->arguments;
	struct prec_buf source = { 0 };
	unsigned unread = 0;

	for (int i = 0; *(at += strspn(at, " ")) && i < MAX_ARGUMENTS; i++) {
		size_t length = argument_length(at);
		struct operand argument;
		long size;

		snprintf(argument.text, sizeof(argument.text), "%.*s", (int)length, at);
		at += length;
		source.size = 0;
		if (!fetch(file, site, argument.text, &size, &source) || !prec_buf_cstr(&source)) {
			unread |= 1U << i;
			continue;
		}
		prec_buf_printf(fetches, " arg%d=%s:%c%ld", i + 1, (char *)source.data,
				size < 0 ? 's' : 'u', 8 * labs(size));
		prec_buf_printf(shape, " %d:%ld", i, size);
	}
	fetches->failed |= source.failed;
	prec_buf_free(&source);
	return unread;
}
