#include "converter/details/pairs/tids.h"

int tids_match(struct matched_tids *tids, int32_t global, int32_t local, struct prec_error *err)
{
	tids->nested |= global != local;
	if (!tids->nested || !local)
		return 0;
	uint64_t *to_local = prec_map_insert(&tids->to_local, global);
	uint64_t *to_global = prec_map_insert(&tids->to_global, local);

	if (!to_local || !to_global)
		return prec_fail_memory(err);
	*to_local = local;
	*to_global = global;
	return 0;
}

static int32_t translate(const struct matched_tids *tids, const struct prec_map *known, int32_t tid)
{
	if (!tids->nested)
		return tid;
	const uint64_t *found = prec_map_find(known, tid);

	return found ? (int32_t)*found : 0;
}

int32_t tids_local(const struct matched_tids *tids, int32_t global)
{
	return translate(tids, &tids->to_local, global);
}

int32_t tids_global(const struct matched_tids *tids, int32_t local)
{
	return translate(tids, &tids->to_global, local);
}

void tids_forget(struct matched_tids *tids, int32_t local)
{
	prec_map_remove(&tids->to_local, tids_global(tids, local));
	prec_map_remove(&tids->to_global, local);
}

void tids_deinit(struct matched_tids *tids)
{
	prec_map_free(&tids->to_local);
	prec_map_free(&tids->to_global);
}
