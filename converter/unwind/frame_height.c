/*
 * The function's instructions are followed in the order of their addresses. A compiler leaves the
 * stack as high at every branch, and changes that only around a call and before a return.
 */
#include "converter/unwind/frame_height.h"

#include "converter/symbols/modules/module.h"
#include "libformat/binary/instruction.h"

#include <elf.h>

#define UNKNOWN INT64_MIN

static bool sets_frame_pointer(const uint8_t *bytes, size_t size)
{
	return size == 3 &&
	       (!memcmp(bytes, "\x48\x89\xe5", 3) || !memcmp(bytes, "\x48\x8b\xec", 3));
}

/* The room that an instruction takes on the stack. UNKNOWN if that varies, as with alloca(). */
static int64_t room_taken(const uint8_t *bytes, size_t size)
{
	bool has_rex = (bytes[0] & 0xf0) == 0x40 && size > 1;
	uint8_t opcode = bytes[has_rex], modrm = size > 1u + has_rex ? bytes[1 + has_rex] : 0;

	if ((opcode & 0xf8) == 0x50 || (opcode | 2) == 0x6a ||
	    (opcode == 0xff && (modrm & 0x38) == 0x30))
		return 8;
	if ((opcode & 0xf8) == 0x58)
		return -8;
	if ((bytes[0] | 4) != 0x4c || (modrm & 0xc7) != 0xc4)
		return 0;
	if ((opcode | 2) != 0x83)
		return opcode == 0x29 || opcode == 0x01 || opcode == 0x89 ? UNKNOWN : 0;
	int64_t amount =
		(int64_t)prec_sign_extend(prec_load(bytes + 3, size - 3, false), 8 * (size - 3));

	return modrm == 0xec ? amount : modrm == 0xc4 ? -amount : UNKNOWN;
}

/* At the end of @code, which begins with its function. */
static int64_t height_after(struct prec_bytes code)
{
	struct instruction instruction = { 0 };
	int64_t height = UNKNOWN, at_branches = UNKNOWN;
	uint64_t last_change = 0;

	for (; instruction.address < code.size; instruction.address += instruction.size) {
		struct prec_bytes rest = { code.data + instruction.address,
					   code.size - instruction.address };

		if (!instruction_decode(EM_X86_64, rest, &instruction))
			return -1;
		if (height == UNKNOWN) {
			height = sets_frame_pointer(rest.data, instruction.size) ? 0 : UNKNOWN;
			continue;
		}
		int64_t room = room_taken(rest.data, instruction.size);

		if (room == UNKNOWN)
			return -1;
		height += room;
		last_change = room ? instruction.address : last_change;
		if (instruction.kind < INSTRUCTION_RETURN)
			continue;
		/* A loop can take a large frame a page at a time. */
		if (instruction.kind == INSTRUCTION_BRANCH &&
		    (at_branches == UNKNOWN ? instruction.target <= last_change
					    : height != at_branches))
			return -1;
		height = at_branches = at_branches == UNKNOWN ? height : at_branches;
	}
	return height < 0 ? -1 : height;
}

static int64_t height_at(struct module *module, uint64_t offset)
{
	uint64_t address;

	if (!module_open(module) || !module_address(module, offset - 1, &address))
		return -1;
	const struct range *function = ranges_find(&module->binary->frames, address);

	if (!function)
		return -1;
	struct prec_bytes code = binary_code(module->binary, function->start);
	size_t size = address + 1 - function->start;

	return code.size < size ? -1 : height_after((struct prec_bytes){ code.data, size });
}

int frame_height(struct sym_module *public, uint64_t offset, int64_t *ret, struct prec_error *err)
{
	struct module *module = module_of(public);

	*ret = -1;
	if (public->kind != SYM_KIND_FILE)
		return 0;
	if (store_lock(module->store))
		*ret = height_at(module, offset);
	return store_unlock(module->store, err);
}
