/* When two build ids are the same one. */
#include "libformat/record/binary.h"
#include "tests/unit/unit.h"

TEST(build_ids_match_but_for_padding_and_perfs_cut)
{
	const struct prec_build_id none = { 0 }, brief = { 2, { 1, 2 } }, padded = { 20, { 1, 2 } };
	const struct prec_build_id other = { 20, { 1, 2, 3 } },
				   lengthy = { 32, { 1, 2, [31] = 9 } };

	ck_assert(prec_build_id_matches(&brief, &padded) && prec_build_id_matches(&padded, &brief));
	ck_assert(prec_build_id_matches(&padded, &lengthy));
	ck_assert(!prec_build_id_matches(&brief, &other) &&
		  !prec_build_id_matches(&other, &padded));
	ck_assert(!prec_build_id_matches(&none, &none));
}
