#include "converter/traces/pt/filters.h"

#include <stdlib.h>
#include <sys/param.h>

#define SEPARATORS " ,\n"

/* Each is in the kernel's form, "ACTION OFFSET[/SIZE][@PATH]". */
int pt_filters_read(const struct prec_tracer_info *info, struct pt_filters *ret,
		    struct prec_error *err)
{
	const size_t first = PREC_PT_FILTER_LENGTH + 1;
	char *rest, *range;

	*ret = (struct pt_filters){ 0 };
	if (info->count <= first)
		return 0;
	ret->text = strndup((const char *)(info->words + first),
			    MIN(info->words[PREC_PT_FILTER_LENGTH], 8 * (info->count - first)));
	if (!ret->text)
		return prec_fail_memory(err);
	for (char *action = strtok_r(ret->text, SEPARATORS, &rest);
	     action && ret->count < PT_MAX_FILTERS && (range = strtok_r(NULL, SEPARATORS, &rest));
	     action = strtok_r(NULL, SEPARATORS, &rest)) {
		struct pt_filter *filter = &ret->items[ret->count++];

		filter->stops = strstr(action, "stop");
		filter->offset = strtoull(range, &range, 0);
		filter->size = *range == '/' ? strtoull(range + 1, &range, 0) : 1;
		filter->path = *range == '@' ? range + 1 : NULL;
	}
	return 0;
}

static bool holds(const struct pt_filter *filter, const struct mapping *mapping, uint64_t ip)
{
	return mapping && filter->path && !strcmp(filter->path, mapping->path) &&
	       ip - mapping->address + mapping->file_offset - filter->offset < filter->size;
}

bool pt_filters_exclude(const struct pt_filters *filters, const struct mapping *mapping,
			uint64_t ip)
{
	bool has_ranges = false, is_in_one = false;

	for (const struct pt_filter *f = filters->items; f < filters->items + filters->count; f++) {
		if (f->stops && holds(f, mapping, ip))
			return true;
		has_ranges |= !f->stops;
		is_in_one |= holds(f, mapping, ip);
	}
	return has_ranges && !is_in_one;
}
