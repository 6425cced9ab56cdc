#include "libformat/binary/layout.h"

#include <sys/param.h>

static const uint64_t page_sizes[] = { 4096, 16384, 65536 };

/* A debug file has the size of its code only as that in memory. */
static uint64_t extent_of(const struct prec_segment *segment)
{
	return segment->flags & PF_X ? MAX(segment->memory_size, segment->file_size)
				     : segment->file_size;
}

bool layout_address(const struct code_layout *layout, uint64_t offset, uint64_t *ret)
{
	for (size_t i = 0; i < layout->segment_count; i++) {
		const struct prec_segment *segment = &layout->segments[i];
		uint64_t within = offset - layout->offset_shift - segment->offset;

		if (within <
		    (layout->segment_count == 1 ? extent_of(segment) : segment->file_size)) {
			*ret = segment->address + within + layout->address_shift;
			return true;
		}
	}
	return false;
}

const struct prec_segment *main_code_segment(const struct prec_segment *segments, size_t count)
{
	const struct prec_segment *found = NULL;

	for (size_t i = 0; i < count; i++)
		if (segments[i].flags & PF_X &&
		    (!found || segments[i].memory_size > found->memory_size))
			found = &segments[i];
	return found;
}

/* Headers that share the segment may have grown or gone, but then its end has stayed. */
static bool segment_shift(const struct prec_segment *from, const struct elf_file *to, uint64_t *ret)
{
	const struct prec_segment *code = main_code_segment(to->segments, to->segment_count);

	if (!from || !code)
		return false;
	*ret = code->address + code->memory_size - (from->address + from->memory_size);
	return !*ret || (code->memory_size == from->memory_size && !(*ret % page_sizes[0]));
}

/* Even in a debug file, where it has no contents. */
static const struct elf_section *text_of(const struct elf_file *file)
{
	elf_for_each_section(file, section)
		if (!strcmp(section->name, ".text"))
			return section;
	return NULL;
}

bool layout_shift(const struct elf_file *from, const struct elf_file *to, uint64_t *ret)
{
	const struct elf_section *a = text_of(from), *b = text_of(to);

	*ret = 0;
	if (a && b) {
		*ret = b->address - a->address;
		return a->size == b->size;
	}
	return from == to || !from->segment_count || !to->segment_count ||
	       segment_shift(main_code_segment(from->segments, from->segment_count), to, ret);
}

static uint64_t pages_spanned(uint64_t start, uint64_t end, uint64_t page)
{
	return ((end + page - 1) & -page) - (start & -page);
}

/* A loader maps a segment by itself, or first maps the whole image as the first segment. */
static enum layout_fit fit_of_segment(uint64_t offset, uint64_t size,
				      const struct prec_segment *segment, uint64_t image_end)
{
	uint64_t address = segment->address, end = segment->offset + segment->file_size;
	bool is_code = segment->flags & PF_X, is_within = false;

	for (size_t i = 0; i < PREC_COUNT_OF(page_sizes); i++) {
		uint64_t page = page_sizes[i], first = segment->offset & -page;
		uint64_t span = pages_spanned(address, address + segment->file_size, page);

		if (offset == first && (is_code || !first) &&
		    ((is_code && size == span) || size == pages_spanned(address, image_end, page)))
			return FIT_EXACT;
		if (!i || !((offset | size) % page))
			is_within |= offset >= first && offset + size <= first + span;
	}
	if (!is_code || offset >= end || segment->offset >= offset + size)
		return FIT_NONE;
	return is_within || (offset <= segment->offset && offset + size >= end) ? FIT_PART
										: FIT_OVERLAPS;
}

enum layout_fit layout_fit(const struct file_identity *identity,
			   const struct prec_segment *segments, size_t count, uint64_t start)
{
	enum layout_fit best = FIT_NONE;

	for (size_t i = 0; i < count && identity->map_offset >= start; i++) {
		const struct prec_segment *last = &segments[count - 1];
		enum layout_fit fit =
			fit_of_segment(identity->map_offset - start, identity->map_size,
				       &segments[i], last->address + last->memory_size);

		best = MAX(best, fit);
	}
	return best;
}

/* Place the only segment of code at the mapping, if that is exactly as large. */
static bool place_by_size(const struct file_identity *identity, const struct prec_segment *segments,
			  size_t count, struct code_layout *ret)
{
	const struct prec_segment *code = main_code_segment(segments, count);

	for (size_t i = 0; i < count; i++)
		if (segments[i].flags & PF_X && &segments[i] != code)
			return false;
	for (size_t i = 0; code && i < PREC_COUNT_OF(page_sizes); i++) {
		uint64_t page = page_sizes[i], end = code->address + code->memory_size;

		if (identity->map_size != pages_spanned(code->address, end, page))
			continue;
		*ret = (struct code_layout){ code, 1,
					     .offset_shift = identity->map_offset +
							     code->address % page - code->offset };
		return true;
	}
	return false;
}

bool layout_has_moved(const struct file_identity *identity, const struct prec_segment *segments,
		      size_t count)
{
	struct code_layout moved;

	return layout_fit(identity, segments, count, 0) != FIT_EXACT &&
	       place_by_size(identity, segments, count, &moved) && moved.offset_shift;
}

/* A program that is not position-independent runs at its own addresses, whatever its offsets. */
static bool place_by_address(const struct file_identity *identity, const struct elf_file *file,
			     struct code_layout *ret)
{
	uint64_t address = identity->map_address;

	for (size_t i = 0; file->type == ET_EXEC && i < file->segment_count; i++) {
		const struct prec_segment *code = &file->segments[i];

		if (!(code->flags & PF_X) || address >= code->address + code->memory_size ||
		    code->address >= address + identity->map_size)
			continue;
		*ret = (struct code_layout){ code, 1,
					     .offset_shift = identity->map_offset + code->address -
							     address - code->offset };
		return true;
	}
	return false;
}

bool layout_of_mapping(const struct file_identity *identity, const struct elf_file *file,
		       struct code_layout *ret)
{
	const struct prec_binary *mapped = &identity->file;

	if (mapped->segment_count) {
		*ret = (struct code_layout){ mapped->segments, mapped->segment_count, 0, 0 };
		/* simpleperf tells only how offsets become addresses, and not where the code ends.
		 */
		return mapped->segments->file_size == INT64_MAX ||
		       segment_shift(main_code_segment(mapped->segments, mapped->segment_count),
				     file, &ret->address_shift);
	}
	/* A debug file has true addresses, but no true offsets. */
	enum layout_fit fit = file->has_code ? layout_fit(identity, file->segments,
							  file->segment_count, file->start)
					     : FIT_NONE;

	*ret = (struct code_layout){ file->segments, file->has_code ? file->segment_count : 0,
				     .offset_shift = file->start };
	return !identity->map_size || place_by_address(identity, file, ret) || fit == FIT_EXACT ||
	       place_by_size(identity, file->segments, file->segment_count, ret) || fit == FIT_PART;
}
