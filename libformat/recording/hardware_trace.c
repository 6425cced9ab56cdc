#include "libformat/recording/hardware_trace.h"

#include <inttypes.h>
#include <stdlib.h>

/* The fact is the kind, and then the words. */
int prec_tracer_read(const struct prec_definitions *defs, struct prec_tracer_info *ret,
		     struct prec_error *err)
{
	size_t count = prec_definitions_numbers(defs, PREC_FACT_TRACER, NULL, 0);

	if (!count)
		return 0;
	uint64_t *words = calloc(count, sizeof(*words));

	if (!words)
		return prec_fail_memory(err);
	prec_definitions_numbers(defs, PREC_FACT_TRACER, words, count);
	*ret = (struct prec_tracer_info){ (uint32_t)words[0], words, count - 1 };
	memmove(words, words + 1, ret->count * sizeof(*words));
	return 1;
}

char *prec_tracer_text(const struct prec_tracer_info *info)
{
	struct prec_buf text = { 0 };

	prec_buf_printf(&text, "%" PRIu32, info->kind);
	for (size_t i = 0; i < info->count; i++)
		prec_buf_printf(&text, " %" PRIu64, info->words[i]);
	if (!prec_buf_cstr(&text))
		prec_buf_free(&text);
	return (char *)text.data;
}

const char *prec_tracer_name(uint32_t kind)
{
	static const char *const names[] = {
		[PREC_TRACER_UNKNOWN] = "an unknown tracer", [PREC_TRACER_INTEL_PT] = "Intel PT",
		[PREC_TRACER_INTEL_BTS] = "Intel BTS",	     [PREC_TRACER_CORESIGHT] = "CoreSight",
		[PREC_TRACER_ARM_SPE] = "Arm SPE",	     [PREC_TRACER_S390] = "s390 CPU-MF",
		[PREC_TRACER_HISI_PTT] = "HiSilicon PTT",
	};

	return names[kind < PREC_COUNT_OF(names) ? kind : PREC_TRACER_UNKNOWN];
}
