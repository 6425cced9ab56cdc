/* Looks among the stored recordings for another copy of the one in hand: its twin. */
#pragma once

#include "converter/tables/sql.h"

struct stored_twin {
	int64_t id;	  /* 0 if there is none. */
	uint64_t samples; /* But for decoded ones. */
	uint64_t end_ns, size;
	bool is_complete, is_damaged, is_decoded;
};

int twins_by_fingerprint(struct database *db, const char *fingerprint, struct stored_twin *ret,
			 struct prec_error *err);
int twins_by_id(struct database *db, int64_t id, struct stored_twin *ret, struct prec_error *err);

/* Set *@ret to the id of a later part of the recording with that fingerprint, or to 0. */
int twins_find_part(struct database *db, const char *fingerprint, int64_t *ret,
		    struct prec_error *err);

/* What is known of a recording before its records are read. */
struct twin_traits {
	const char *hostname; /* May be NULL. */
	uint64_t first_ns, last_ns;
	bool is_native;	  /* rec wrote it, so its UUID is that of all its copies as containers. */
	bool is_finished; /* It is a perf.data whose header vouches for its end. */
};

/* Choose the recordings that could be copies of it under another fingerprint, and count them. */
int twins_choose_candidates(struct database *db, const struct twin_traits *traits, int64_t *count,
			    struct prec_error *err);

/* Choose just that one, and count the distinct times of its samples. */
int twins_choose_one(struct database *db, int64_t id, int64_t *times, struct prec_error *err);

enum twin_clue {
	CLUE_SAMPLE,	     /* Its time, ip and tid. */
	CLUE_COUNT,	     /* Its time, value and enabled time. */
	CLUE_UNTIMED_SAMPLE, /* Its number from 0, ip and tid, and the recording's kernel_id. */
	CLUE_KINDS
};

/* Set *@ret to the id of a candidate that has such a record, or to 0. */
int twins_follow_clue(struct database *db, enum twin_clue clue, const struct value values[4],
		      int64_t *ret, struct prec_error *err);
