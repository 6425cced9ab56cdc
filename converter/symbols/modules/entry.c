/*
 * A program that is linked with glibc begins with the same few instructions, which hand the address
 * of main to __libc_start_main. Where they are found, and an unwind range starts at that address,
 * both functions are known. Any other entry code gives no names.
 */
#include "converter/symbols/modules/entry.h"

#include "converter/symbols/elf/instructions.h"

#define SKIP(code, literal) skip_bytes(code, literal, sizeof(literal) - 1)

/* Each clears the frame pointer, and loads the other arguments of __libc_start_main.
 */
#define X86_OPENING "\x31\xed\x49\x89\xd1\x5e\x48\x89\xe2\x48\x83\xe4\xf0\x50\x54"
static const uint32_t arm64_opening[] = { 0xd280001d, 0xd280001e, 0xaa0003e5,
					  0xf94003e1, 0x910023e2, 0x910003e6 };

static struct prec_cursor cursor_at(const struct binary *binary, uint64_t address)
{
	struct prec_bytes bytes = binary_code(binary, address);

	return prec_cursor_over(bytes.data, bytes.size, false);
}

/* 0 where the linker has left the slot for the loader to fill. */
static uint64_t slot_at(const struct binary *binary, uint64_t address)
{
	struct prec_cursor in = cursor_at(binary, address);

	return prec_cursor_u64(&in);
}

static uint64_t x86_main(const struct binary *binary, uint64_t entry)
{
	struct prec_cursor code = cursor_at(binary, entry);

	SKIP(&code, "\xf3\x0f\x1e\xfa");
	if (!SKIP(&code, X86_OPENING))
		return 0;
	/* %r8 and %rcx are cleared, or before glibc 2.34 loaded with an address each. */
	if (!SKIP(&code, "\x45\x31\xc0\x31\xc9"))
		prec_cursor_take(&code, 14);
	if (SKIP(&code, "\x48\xc7\xc7")) /* mov $main, %rdi */
		return prec_cursor_u32(&code);
	bool through_slot = SKIP(&code, "\x48\x8b\x3d"); /* mov slot(%rip), %rdi */

	if (!through_slot && !SKIP(&code, "\x48\x8d\x3d")) /* lea main(%rip), %rdi */
		return 0;
	uint64_t distance = (uint64_t)(int32_t)prec_cursor_u32(&code);
	uint64_t operand = entry + code.pos + distance;

	return through_slot ? slot_at(binary, operand) : operand;
}

static uint32_t past_landing_pad(struct prec_cursor *code)
{
	uint32_t first = prec_cursor_u32(code);

	return first == ARM64_BTI_C || first == ARM64_NOP ? prec_cursor_u32(code) : first;
}

/* Unless it is position-independent, the entry code passes its own branch to main.
 */
static uint64_t arm64_past_branch(const struct binary *binary, uint64_t address, uint64_t entry)
{
	struct prec_cursor code = cursor_at(binary, address);
	uint32_t branch = past_landing_pad(&code);

	if (ranges_find(&binary->frames, address) != ranges_find(&binary->frames, entry))
		return address;
	return branch >> 26 == 5 ? arm64_branch_target(branch, address + code.pos - 4) : 0;
}

static uint64_t arm64_main(const struct binary *binary, uint64_t entry)
{
	struct prec_cursor code = cursor_at(binary, entry);
	uint32_t next = past_landing_pad(&code);

	for (size_t i = 0; i < PREC_COUNT_OF(arm64_opening); i++, next = prec_cursor_u32(&code))
		if (next != arm64_opening[i])
			return 0;
	if ((next & 0x9f00001f) != 0x90000000) /* adrp x0, page */
		return 0;
	uint64_t page = arm64_page(next, entry + code.pos - 4);
	uint32_t second = prec_cursor_u32(&code);
	uint64_t offset = second >> 10 & 0xfff;

	if ((second & 0xffc003ff) == 0xf9400000) /* ldr x0, [x0, #offset] */
		return slot_at(binary, page + 8 * offset);
	if ((second & 0xffc003ff) == 0x91000000) /* add x0, x0, #offset */
		return arm64_past_branch(binary, page + offset, entry);
	return 0;
}

static void name_range(struct pool *pool, struct binary *binary, uint64_t address, const char *name)
{
	const struct range *range = ranges_find(&binary->frames, address);

	if (range && range->start == address && !symbol_table_find(&binary->table, address))
		symbol_table_add(pool, &binary->table,
				 &(struct symbol){ address, range->end - address, name,
						   .binding = SYMBOL_GLOBAL, .inferred = true });
}

void entry_symbols_add(struct pool *pool, struct binary *binary)
{
	const struct elf_file *file = binary->files.code;
	uint64_t main_address = 0;

	if (file->machine == EM_X86_64)
		main_address = x86_main(binary, file->entry);
	else if (file->machine == EM_AARCH64)
		main_address = arm64_main(binary, file->entry);
	if (!main_address)
		return;
	name_range(pool, binary, file->entry, "_start");
	name_range(pool, binary, main_address, "main");
}
