/*
 * The places of a probe, as a text. Each has a line: an offset in the file in hex, then for a
 * branch "/" and its condition, and then whatever tracefs is to be told after the offset.
 */
#pragma once

#include "libformat/base/buf.h"

struct probe_place {
	uint64_t offset;
	unsigned condition; /* An instruction's; 0 unless it is a branch, which may not be taken. */
	const char *rest;   /* Its semaphore and what it fetches. It need not end in a NUL. */
	int rest_length;
};

void places_add(struct prec_buf *places, struct probe_place place);

/* Take the first place off *places. False if there is none, or the text is NULL. */
bool places_next(const char **places, struct probe_place *ret);

size_t places_count(const char *places);
bool places_have_branches(const char *places);

/*
 * For tracefs: what each place has to fetch, if any of them is a branch; and the filter that then
 * lets only the hits through at which it is taken.
 */
#define PLACE_ARGUMENTS " when=\\%u:u8 f=%%flags:u32"
void places_filter(const char *places, struct prec_buf *out);
