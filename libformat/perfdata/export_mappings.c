/*
 * perf reads a file's unwind tables through the mappings of its read-only data, and so records
 * those along with stack copies. rec does not, so an export makes them from the file's segments.
 */
#include <elf.h>

#include "libformat/perfdata/export_parts.h"

enum {
	SMALLEST_PAGE = 4096,
	MAPPED_FOR_READING = 1, /* PROT_READ */
};

static bool lacks_data_mappings(const struct prec_events *events)
{
	for (size_t i = 0; i < events->count; i++)
		if (events->items[i].attr.mmap_data)
			return false;
	return prec_events_have_field(events, PERF_SAMPLE_STACK_USER);
}

static bool is_mapped_file(const struct prec_binary *binary, const struct prec_sideband *mapping)
{
	if (!binary->segment_count || !binary->path || strcmp(binary->path, mapping->name) != 0)
		return false;
	if (!mapping->build_id.size)
		return binary->inode == mapping->inode;
	return binary->build_id.size == mapping->build_id.size &&
	       !memcmp(binary->build_id.bytes, mapping->build_id.data, mapping->build_id.size);
}

/* What the loader added to the file's addresses. */
static bool find_bias(const struct prec_binary *binary, const struct prec_sideband *mapping,
		      uint64_t *ret)
{
	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct prec_segment *segment = &binary->segments[i];

		if (segment->flags & PF_X && segment->offset - mapping->pgoff < mapping->length) {
			*ret = mapping->address + (segment->offset - mapping->pgoff) -
			       segment->address;
			return true;
		}
	}
	return false;
}

static void put_segments(struct prec_export *export, const struct prec_record *record,
			 const struct prec_binary *binary, uint64_t bias)
{
	const struct prec_attr *attr =
		prec_events_trailer_attr(&export->recording->defs.events, record->event);

	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct prec_segment *segment = &binary->segments[i];
		uint64_t slack = segment->address % SMALLEST_PAGE;
		struct prec_sideband data = record->sideband;

		if (segment->flags != PF_R || segment->offset < slack)
			continue;
		data.address = bias + segment->address - slack;
		data.pgoff = segment->offset - slack;
		data.length =
			(slack + segment->file_size + SMALLEST_PAGE - 1) & -(uint64_t)SMALLEST_PAGE;
		data.prot = MAPPED_FOR_READING;
		export->omitted.records += !prec_sideband_write(
			record->type, record->misc | PERF_RECORD_MISC_MMAP_DATA, &data, attr,
			&record->sample, &export->out);
	}
}

void prec_export_data_mappings(struct prec_export *export, const struct prec_record *record)
{
	const struct prec_definitions *defs = &export->recording->defs;
	uint64_t bias;

	if (*record->sideband.name != '/' || !lacks_data_mappings(&defs->events))
		return;
	for (size_t i = 0; i < defs->binary_count; i++)
		if (is_mapped_file(&defs->binaries[i], &record->sideband) &&
		    find_bias(&defs->binaries[i], &record->sideband, &bias)) {
			put_segments(export, record, &defs->binaries[i], bias);
			return;
		}
}
