#include "recorder/plan/tracer_info.h"

#include <stdlib.h>

#include "libformat/cli/values.h"
#include "recorder/system/pseudofs.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

int plan_describe_tracer(const struct event_plan *plan, struct tick_conversion ticks,
			 struct prec_tracer_info *ret, struct prec_error *err)
{
	const struct event *tracer = event_list_tracer(&plan->events);
	const uint64_t words[] = { tracer->attr.type, ticks.shift, ticks.mult, ticks.zero,
				   ticks.has_zero };

	*ret = (struct prec_tracer_info){ tracer->tracer, malloc(sizeof(words)),
					  PREC_COUNT_OF(words) };
	if (!ret->words)
		return prec_fail_memory(err);
	memcpy(ret->words, words, sizeof(words));
	return 0;
}

bool plan_cpu_id(const struct event_plan *plan, char text[CPU_ID_BYTES])
{
	if (pseudofs_read(text, CPU_ID_BYTES, AT_FDCWD,
			  "%s/devices/system/cpu/cpu%d/regs/identification/midr_el1",
			  plan->options->sysfs, plan->online.cpus[0].number))
		return true;
#if defined(__x86_64__)
	unsigned vendor[3], version, ignored;

	__cpuid(0, ignored, vendor[0], vendor[2], vendor[1]);
	__cpuid(1, version, ignored, ignored, ignored);
	unsigned family = version >> 8 & 0xf, model = version >> 4 & 0xf;

	snprintf(text, CPU_ID_BYTES, "%.12s,%u,%u,%u", (const char *)vendor,
		 family + (family == 0xf ? version >> 20 & 0xff : 0),
		 model + (family >= 6 ? version >> 12 & 0xf0 : 0), version & 0xf);
	return true;
#else
	return false;
#endif
}
