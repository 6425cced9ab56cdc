/* The only user of libpfm4. */
#ifdef REC_HAVE_PFM
/* The library has its own copy of the kernel's header, which this keeps it from using. */
#include <linux/perf_event.h>
#define __PERFMON_PERF_EVENT_H__
#include <perfmon/pfmlib_perf_event.h>
#endif

#include "recorder/event/pfm.h"

#include "libformat/cli/message.h"

#ifdef REC_HAVE_PFM

int pfm_encode(const char *name, struct event *event, struct prec_error *err)
{
	/* The library may know a longer attr than the installed header does. */
	union {
		struct perf_event_attr attr;
		uint8_t bytes[PREC_ATTR_KNOWN_BYTES];
	} encoded = { .bytes = { 0 } };
	pfm_perf_encode_arg_t argument = { .attr = &encoded.attr, .size = sizeof(argument) };
	int result = pfm_initialize();

	if (result == PFM_SUCCESS)
		result = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT,
						   &argument);
	if (result != PFM_SUCCESS) {
		(void)refuse(err, "libpfm4 cannot encode '%s': %s", name, pfm_strerror(result));
		return advise(err, "rec --list shows this machine's events");
	}
	prec_attr_decode(&event->attr, encoded.bytes, sizeof(encoded.bytes), PREC_HOST_BIG_ENDIAN);
	event->overrides.has_privilege = event->attr.exclude_user || event->attr.exclude_kernel;
	if (event->attr.freq)
		event->overrides.frequency = event->attr.sample_freq;
	else
		event->overrides.period = event->attr.sample_period;
	event->attr.freq = false;
	event->attr.sample_period = 0;
	return 0;
}

void pfm_each_event(void (*visit)(void *context, const char *name), void *context)
{
	if (pfm_initialize() != PFM_SUCCESS)
		return;
	for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		if (pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type == PFM_PMU_TYPE_OS_GENERIC)
			continue;
		for (int i = pmu.first_event; i != -1; i = pfm_get_event_next(i)) {
			pfm_event_info_t event = { .size = sizeof(event) };
			char name[256];

			if (pfm_get_event_info(i, PFM_OS_PERF_EVENT_EXT, &event) != PFM_SUCCESS)
				continue;
			snprintf(name, sizeof(name), "%s::%s", pmu.name, event.name);
			visit(context, name);
		}
	}
}

#else

int pfm_encode(const char *name, struct event *event, struct prec_error *err)
{
	(void)event;
	(void)refuse(err, "this rec was built without libpfm4, which --pfm-events %s needs", name);
	return advise(err, "install libpfm4-dev, and build it with: make clean && make PFM=1");
}

void pfm_each_event(void (*visit)(void *context, const char *name), void *context)
{
	(void)visit;
	(void)context;
}

#endif
