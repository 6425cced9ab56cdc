/*
 * The lengths of x86 instructions. A disassembler would be many times the size of rec, on every
 * machine that records.
 */
#include "libformat/binary/instruction.h"

/*
 * What follows each opcode:
 *   .  nothing     m  ModRM     b  a byte     z  a word of 16 or 32 bits     w  16 bits
 *   B, Z  ModRM and then b or z      t, T  the same, but b or z only for TEST
 *   j, J  a distance of 8 or 32 bits      v  a word of up to 64 bits      o  an address
 *   e  three bytes      p  it is a prefix      V  it may be VEX or EVEX      x  it is not known
 */
/* clang-format off */
static const char one_byte[] =
	"mmmmbz..mmmmbz.x" "mmmmbz..mmmmbz.." "mmmmbzp.mmmmbzp." "mmmmbzp.mmmmbzp."
	"................" "................" "..VmppppzZbB...." "jjjjjjjjjjjjjjjj"
	"BZBBmmmmmmmmmmmm" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.VVBZe.w..b.." "mmmmbxx.mmmmmmmm" "jjjjbbbbJJxj...." "p.pp..tT......mm";
static const char after_0f[] =
	"mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.xxxxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.xmxxmmmm"
	"JJJJJJJJJJJJJJJJ" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
/* clang-format on */

enum {
	MAX_BYTES = 15,
	REX_B = 1,
	REX_R = 4,
	REX_W = 8,
	/* Added to the opcode. */
	AFTER_0F = 0x100,
	OF_OTHER_MAP = 0x200,
};

struct x86_decoder {
	struct prec_cursor code;
	bool is_64_bit, has_short_operand, has_short_address, has_notrack;
	uint8_t rex, modrm;
	unsigned opcode;
	uint64_t table;
};

static uint8_t read_prefixes(struct x86_decoder *d)
{
	for (;;) {
		uint8_t byte = prec_cursor_u8(&d->code);
		bool is_rex = d->is_64_bit && byte >> 4 == 4;

		if (!is_rex && one_byte[byte] != 'p')
			return byte;
		d->rex = is_rex ? byte : 0;
		d->has_short_operand |= byte == 0x66;
		d->has_short_address |= byte == 0x67;
		d->has_notrack |= byte == 0x3e;
	}
}

/* VEX, EVEX and AMD's XOP begin with @first, and name the opcode's map. */
static char read_vector_opcode(struct x86_decoder *d, uint8_t first)
{
	unsigned map = prec_cursor_u8(&d->code) & (first == 0x62 ? 7 : 31);

	prec_cursor_take(&d->code, first == 0xc5 ? 0 : first == 0x62 ? 2 : 1);
	uint8_t opcode = prec_cursor_u8(&d->code);

	d->opcode = OF_OTHER_MAP;
	if (first == 0xc5 || map == 1)
		return (char)(opcode == 0x77 ? '.' : after_0f[opcode] == 'B' ? 'B' : 'm');
	return (char)(map <= 10 ? "xxmBxmmxBmZ"[map] : 'x');
}

/* Returns its letter in the tables. */
static char read_opcode(struct x86_decoder *d)
{
	uint8_t first = read_prefixes(d);
	struct prec_cursor ahead = d->code;
	uint8_t next = prec_cursor_u8(&ahead);

	d->opcode = first;
	if (one_byte[first] == 'V' && !d->is_64_bit && next < 0xc0)
		return 'm';
	if (one_byte[first] == 'V' || (first == 0x8f && (next & 31) >= 8))
		return read_vector_opcode(d, first);
	if (first != 0x0f)
		return one_byte[first];
	d->code = ahead;
	d->opcode = AFTER_0F + next;
	if (next != 0x38 && next != 0x3a)
		return after_0f[next];
	prec_cursor_take(&d->code, 1);
	return next == 0x38 ? 'm' : 'B';
}

static void read_operand(struct x86_decoder *d)
{
	d->modrm = prec_cursor_u8(&d->code);
	unsigned mode = d->modrm >> 6, base = d->modrm & 7;
	bool is_indexed = base == 4;

	if (mode == 3)
		return;
	if (d->has_short_address && !d->is_64_bit) {
		prec_cursor_take(&d->code, !mode && base == 6 ? 2 : mode);
		return;
	}
	if (is_indexed)
		base = prec_cursor_u8(&d->code) & 7;
	if (!mode && base == 5 && is_indexed)
		d->table = prec_cursor_u32(&d->code);
	else
		prec_cursor_take(&d->code, mode == 2 || (!mode && base == 5) ? 4 : mode);
}

static size_t immediate_bytes(const struct x86_decoder *d, char form)
{
	size_t word = d->has_short_operand && !(d->rex & REX_W) ? 2 : 4;
	bool is_test = (d->modrm >> 3 & 7) < 2;

	switch (form) {
	case 'b':
	case 'B':
	case 'j':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'z':
	case 'Z':
	case 'J':
		return word;
	case 't':
		return is_test;
	case 'T':
		return is_test ? word : 0;
	case 'v':
		return d->rex & REX_W ? 8 : word;
	case 'o':
		return (d->is_64_bit ? 8 : 4) >> d->has_short_address;
	default:
		return 0;
	}
}

static bool is_inert(const struct x86_decoder *d)
{
	unsigned opcode = d->opcode, operation = d->modrm >> 3 & 7;

	return (opcode >= 0x38 && opcode <= 0x3d) || opcode == 0x84 || opcode == 0x85 ||
	       (opcode >= 0x80 && opcode <= 0x83 && operation == 7) ||
	       ((opcode == 0xf6 || opcode == 0xf7) && !operation) ||
	       (opcode == AFTER_0F + 0x1e && (d->modrm == 0xfa || d->modrm == 0xfb));
}

static enum instruction_kind kind_of(const struct x86_decoder *d, char form)
{
	if (is_inert(d))
		return INSTRUCTION_INERT;
	if (d->opcode >= 0x50 && d->opcode <= 0x57)
		return INSTRUCTION_PUSH;
	switch (d->opcode) {
	case 0xc2:
	case 0xc3:
		return INSTRUCTION_RETURN;
	case 0xe9:
	case 0xeb:
		return INSTRUCTION_JUMP;
	case 0xe8:
		return INSTRUCTION_OTHER;
	case 0xff:
		return (d->modrm >> 3 & 7) == 4 ? INSTRUCTION_COMPUTED_JUMP : INSTRUCTION_OTHER;
	case 0x01:
	case 0x03:
		return INSTRUCTION_ADD;
	case 0x8b:
		return INSTRUCTION_LOAD;
	case 0x90:
	case 0xcc:
	case AFTER_0F + 0x0b:
	case AFTER_0F + 0x1f:
		return INSTRUCTION_FILLER;
	default:
		return form == 'j' || form == 'J' ? INSTRUCTION_BRANCH : INSTRUCTION_OTHER;
	}
}

static enum instruction_call call_of(const struct x86_decoder *d)
{
	unsigned operation = d->modrm >> 3 & 7;

	switch (d->opcode) {
	case 0xe8:
		return CALLS_TARGET;
	case 0xff:
		if (operation == 3 || operation == 5)
			return CALLS_FAR;
		return operation == 2 ? CALLS_COMPUTED : CALLS_NOTHING;
	case 0xca:
	case 0xcb:
	case 0xcc:
	case 0xcd:
	case 0xcf:
	case 0xf1:
	case AFTER_0F + 0x05:
	case AFTER_0F + 0x34:
		return CALLS_FAR;
	default:
		return CALLS_NOTHING;
	}
}

bool instruction_decode_x86(bool is_64_bit, struct prec_bytes code, struct instruction *instruction)
{
	struct x86_decoder d = {
		.code = prec_cursor_over(code.data, code.size < MAX_BYTES ? code.size : MAX_BYTES,
					 false),
		.is_64_bit = is_64_bit,
	};
	char form = read_opcode(&d);

	if (strchr("mBZtT", form))
		read_operand(&d);
	size_t width = immediate_bytes(&d, form);
	const uint8_t *immediate = prec_cursor_take(&d.code, width);

	if (d.code.failed || form == 'x')
		return false;
	instruction->size = (uint8_t)d.code.pos;
	instruction->kind = kind_of(&d, form);
	instruction->call = call_of(&d);
	instruction->is_in_table = d.has_notrack;
	instruction->target = d.table;
	if (form == 'j' || form == 'J')
		instruction->target =
			instruction->address + instruction->size +
			prec_sign_extend(prec_load(immediate, width, false), 8 * width);
	if (d.opcode >> 4 == 7 || d.opcode >> 4 == (AFTER_0F + 0x80) >> 4)
		instruction->condition = 1 + (d.opcode & 15);
	if (d.opcode == 0x03 || d.opcode == 0x8b)
		instruction->reg = (int8_t)((d.modrm >> 3 & 7) | (d.rex & REX_R ? 8 : 0));
	else if (d.modrm >= 0xc0)
		instruction->reg = (int8_t)((d.modrm & 7) | (d.rex & REX_B ? 8 : 0));
	return true;
}
