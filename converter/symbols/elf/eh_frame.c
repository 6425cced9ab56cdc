/* libdw splits the section into entries, but leaves their encoded addresses to the caller. */
#include "converter/symbols/elf/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

struct eh_frame {
	const struct elf_file *file;
	Elf_Data *data;
	uint64_t address;
	Dwarf_Off common; /* The last description's common entry, */
	uint8_t encoding; /* and what that says. */
};

static uint64_t read_value(const struct eh_frame *frames, struct prec_cursor *in, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return prec_cursor_uint(in, frames->file->word_size);
	case DW_EH_PE_uleb128:
		return prec_cursor_varint(in);
	case DW_EH_PE_udata2:
		return prec_cursor_u16(in);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)prec_cursor_u16(in);
	case DW_EH_PE_udata4:
		return prec_cursor_u32(in);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)prec_cursor_u32(in);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return prec_cursor_u64(in);
	default:
		in->failed = true;
		return 0;
	}
}

/* How the descriptions that share the common entry at @offset encode their addresses. */
static uint8_t address_encoding(const struct eh_frame *frames, Dwarf_Off offset)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (dwarf_next_cfi(frames->file->image, frames->data, true, offset, &next, &entry) != 0 ||
	    !dwarf_cfi_cie_p(&entry))
		return DW_EH_PE_omit;
	struct prec_cursor in =
		prec_cursor_over(entry.cie.augmentation_data, entry.cie.augmentation_data_size,
				 frames->file->big_endian);

	for (const char *letter = entry.cie.augmentation; *letter; letter++) {
		if (*letter == 'R')
			return prec_cursor_left(&in) ? prec_cursor_u8(&in) : DW_EH_PE_omit;
		if (*letter == 'L')
			prec_cursor_take(&in, 1);
		else if (*letter == 'P')
			read_value(frames, &in, prec_cursor_u8(&in));
	}
	return DW_EH_PE_absptr;
}

static void add_description(struct pool *pool, struct eh_frame *frames, const Dwarf_FDE *fde,
			    struct ranges *ranges)
{
	if (frames->common != fde->CIE_pointer)
		frames->encoding = address_encoding(frames, fde->CIE_pointer);
	frames->common = fde->CIE_pointer;
	uint8_t encoding = frames->encoding;
	struct prec_cursor in =
		prec_cursor_over(fde->start, fde->end - fde->start, frames->file->big_endian);
	uint64_t start = read_value(frames, &in, encoding);
	uint64_t size = read_value(frames, &in, encoding);

	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		start += frames->address + (fde->start - (const uint8_t *)frames->data->d_buf);
	else if (encoding & 0xf0)
		return;
	if (frames->file->word_size == 4)
		start = (uint32_t)start;
	if (!in.failed)
		ranges_add(pool, ranges, start, start + size, 0);
}

void eh_frame_ranges(struct pool *pool, const struct elf_file *file, struct ranges *ranges)
{
	const struct elf_section *section = elf_file_section(file, ".eh_frame");

	if (!section || !section->contents.size || file->type == ET_REL)
		return;
	Elf_Data data = { .d_buf = (void *)section->contents.data, .d_size = section->size };
	struct eh_frame frames = { file, &data, section->address, UINT64_MAX, DW_EH_PE_omit };
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off offset = 0, next;
	     dwarf_next_cfi(file->image, &data, true, offset, &next, &entry) == 0; offset = next)
		if (!dwarf_cfi_cie_p(&entry))
			add_description(pool, &frames, &entry.fde, ranges);
	ranges_sort(ranges);
}
