#include "recorder/probe/frames.h"

/* Of DWARF's encodings of pointers, and its instructions for call frames. */
enum {
	POINTER_FORMAT = 0x0f,
	POINTER_IS_SIGNED = 0x08,
	POINTER_FROM_HERE = 0x10,

	CFA_ADVANCE_1 = 0x02,
	CFA_ADVANCE_4 = 0x04,
	CFA_REMEMBER = 0x0a,
	CFA_RESTORE = 0x0b,
	CFA_DEFINE = 0x0c,
	CFA_REGISTER = 0x0d,
	CFA_OFFSET = 0x0e,
	CFA_EXPRESSION = 0x0f,
	CFA_DEFINE_SCALED = 0x12,
	CFA_OFFSET_SCALED = 0x13,
	CFA_ADVANCE = 0x40,
	CFA_SAVED = 0x80,

	MAX_REMEMBERED = 16,
};

/* A CIE: what the descriptions of several functions share. */
struct common_entry {
	uint64_t code_step;
	uint8_t encoding;
	bool has_augmentation;
	struct prec_cursor program;
};

/* The canonical frame address is a register and an offset. */
struct frame_rule {
	uint64_t address;
	struct frame_base {
		uint64_t reg, offset;
	} base, remembered[MAX_REMEMBERED];
	size_t depth;
};

static uint64_t read_pointer(struct prec_cursor *c, uint8_t encoding, size_t word_size)
{
	const size_t widths[] = { word_size, 0, 2, 4, 8, 0, 0, 0 };
	size_t width = widths[encoding & POINTER_FORMAT & ~POINTER_IS_SIGNED];

	if (!width)
		return prec_cursor_varint(c);
	uint64_t value = prec_cursor_uint(c, width);

	return encoding & POINTER_IS_SIGNED ? prec_sign_extend(value, 8 * width) : value;
}

static bool read_common(struct prec_cursor table, size_t word_size, struct common_entry *ret)
{
	struct prec_cursor c = prec_cursor_split(&table, prec_cursor_u32(&table));

	prec_cursor_take(&c, 5); /* Its mark and version. */
	const char *letters = prec_cursor_cstr(&c);

	*ret = (struct common_entry){ .code_step = prec_cursor_varint(&c),
				      .has_augmentation = *letters == 'z' };
	prec_cursor_varint(&c); /* The step of data, */
	prec_cursor_varint(&c); /* and the register of the return address. */
	struct prec_cursor data =
		prec_cursor_split(&c, ret->has_augmentation ? prec_cursor_varint(&c) : 0);

	for (; *letters; letters++) {
		uint8_t encoding = strchr("RLP", *letters) ? prec_cursor_u8(&data) : 0;

		if (*letters == 'R')
			ret->encoding = encoding;
		else if (*letters == 'P')
			read_pointer(&data, encoding, word_size);
	}
	ret->program = c;
	return !c.failed && !data.failed;
}

/* Step over the operands of an instruction that leaves the frame's address as it is. */
static void skip_operands(struct prec_cursor *c, uint8_t code)
{
	/* How many numbers each has; `e` is one and an expression, and `x` is not known. */
	static const char operands[] = "0xxxx21112xxxxxxe2xx22e";
	char form = (char)(code < sizeof(operands) - 1 ? operands[code]
			   : code == 0x2d	       ? '0'
			   : code == 0x2e	       ? '1'
						       : 'x');

	if (code >= CFA_SAVED)
		form = code & CFA_ADVANCE ? '0' : '1';
	c->failed |= form == 'x';
	uint64_t last = 0;

	for (int i = form == 'e' ? 2 : form - '0'; i > 0 && !c->failed; i--)
		last = prec_cursor_varint(c);
	if (form == 'e')
		prec_cursor_take(c, last);
}

static void step(struct prec_cursor *c, uint64_t code_step, struct frame_rule *state)
{
	uint8_t code = prec_cursor_u8(c);

	if (code >= CFA_ADVANCE && code < CFA_SAVED) {
		state->address += (code - CFA_ADVANCE) * code_step;
	} else if (code >= CFA_ADVANCE_1 && code <= CFA_ADVANCE_4) {
		state->address +=
			prec_cursor_uint(c, (size_t)1 << (code - CFA_ADVANCE_1)) * code_step;
	} else if (code == CFA_REMEMBER && state->depth < MAX_REMEMBERED) {
		state->remembered[state->depth++] = state->base;
	} else if (code == CFA_RESTORE && state->depth) {
		state->base = state->remembered[--state->depth];
	} else if (code == CFA_EXPRESSION) {
		prec_cursor_take(c, prec_cursor_varint(c));
		state->base.reg = UINT64_MAX;
	} else if (code == CFA_DEFINE || code == CFA_DEFINE_SCALED || code == CFA_REGISTER) {
		state->base.reg = prec_cursor_varint(c);
		if (code != CFA_REGISTER)
			state->base.offset = prec_cursor_varint(c);
	} else if (code == CFA_OFFSET || code == CFA_OFFSET_SCALED) {
		state->base.offset = prec_cursor_varint(c);
	} else {
		skip_operands(c, code);
	}
}

static bool run(struct prec_cursor c, uint64_t code_step, uint64_t until, struct frame_rule *state)
{
	while (prec_cursor_left(&c) && !c.failed && state->address <= until)
		step(&c, code_step, state);
	return !c.failed;
}

static bool judge(const struct elf_file *file, const struct common_entry *common,
		  struct prec_cursor program, uint64_t address, struct frame_facts *ret)
{
	struct frame_rule state = { .address = ret->start };
	/* The stack pointer, above the return address where a call pushes one. */
	struct frame_base at_entry = file->machine == EM_AARCH64  ? (struct frame_base){ 31, 0 }
				     : file->machine == EM_X86_64 ? (struct frame_base){ 7, 8 }
								  : (struct frame_base){ 4, 4 };

	if (common->has_augmentation)
		prec_cursor_take(&program, prec_cursor_varint(&program));
	if (!run(common->program, common->code_step, address, &state) ||
	    !run(program, common->code_step, address, &state))
		return false;
	ret->has_frame = state.base.reg != at_entry.reg || state.base.offset != at_entry.offset;
	return true;
}

bool frames_look_up(const struct elf_file *file, uint64_t address, struct frame_facts *ret)
{
	const struct elf_section *section = elf_file_section(file, ".eh_frame");
	struct prec_cursor table = elf_section_cursor(file, section);
	struct common_entry common = { 0 };
	size_t common_at = SIZE_MAX;

	for (uint32_t size; (size = prec_cursor_u32(&table));) {
		size_t at = table.pos;
		struct prec_cursor entry = prec_cursor_split(&table, size), other = table;
		uint32_t distance = prec_cursor_u32(&entry);

		if (!distance || distance > at)
			continue;
		other.pos = at - distance;
		if (other.pos != common_at && !read_common(other, file->word_size, &common))
			return false;
		common_at = other.pos;
		ret->start = read_pointer(&entry, common.encoding, file->word_size) +
			     (common.encoding & POINTER_FROM_HERE ? section->address + at + 4 : 0);
		ret->end = ret->start + read_pointer(&entry, common.encoding, file->word_size);
		if (address >= ret->start && address < ret->end)
			return judge(file, &common, entry, address, ret);
	}
	return false;
}
