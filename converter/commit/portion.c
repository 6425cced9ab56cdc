#include "converter/commit/portion.h"

#include <stdio.h>

void portions_init(struct portions *all, const struct conversion *conversion)
{
	*all = (struct portions){ .conversion = conversion };
	while (all->first_event < conversion->recording->defs.events.count &&
	       !conversion->events[all->first_event].samples)
		all->first_event++;
}

bool portion_add(struct portions *all, struct portion *portion, size_t event, uint64_t samples)
{
	const struct conversion *c = all->conversion;

	if (!samples)
		return true;
	if (!portion->samples)
		*portion = (struct portion){ .number = ++all->count, .is_stray = true };
	uint64_t *count = prec_map_insert(&all->counts, (uint64_t)portion->number << 32 | event);

	if (!count)
		return false;
	portion->samples += samples;
	*count += samples;
	double percent = 100.0 * (double)*count / (double)c->events[event].samples;
	bool is_stray = *count < FEW_SAMPLES && (event != all->first_event || percent < 50);

	if (is_stray == portion->is_stray ? percent <= portion->percent : is_stray)
		return true;
	portion->percent = percent;
	portion->is_stray = is_stray;
	portion->event = c->events[event].samples < c->samples
				 ? c->recording->defs.events.items[event].name
				 : NULL;
	return true;
}

struct portion_text portion_text(const struct portion *portion)
{
	struct portion_text out;

	snprintf(out.text, sizeof(out.text), "%.1f%% of%s%s", portion->percent,
		 portion->event ? " " : "", portion->event ? portion->event : "");
	return out;
}
