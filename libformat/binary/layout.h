/*
 * Where a file's code lies. Tools that rewrite a binary keep its build id: patchelf and strip move
 * code within the file, prelink moves its addresses, and a packer replaces it. So two files of one
 * build, or a file and a mapping, are matched by their code's extent before one serves the other.
 */
#pragma once

#include "libformat/binary/identity.h"

/* Turns the offsets of a mapped file into the addresses of a file of the same build. */
struct code_layout {
	const struct prec_segment *segments; /* Borrowed. */
	size_t segment_count;
	uint64_t offset_shift;	/* The mapped file's offsets are this much above the segments'. */
	uint64_t address_shift; /* The other file's addresses are this much above the segments'. */
};

/* False if the offset is in no segment. */
bool layout_address(const struct code_layout *layout, uint64_t offset, uint64_t *ret);

/* The largest executable segment; or NULL. */
const struct prec_segment *main_code_segment(const struct prec_segment *segments, size_t count);

/* False if @file cannot hold the code that was mapped. The result borrows from both. */
bool layout_of_mapping(const struct file_identity *identity, const struct elf_file *file,
		       struct code_layout *ret);

/* What to add to an address of @from to get that of @to. False if their code differs. */
bool layout_shift(const struct elf_file *from, const struct elf_file *to, uint64_t *ret);

/* How well a mapping fits the segments of a file that begins at offset @start. */
enum layout_fit {
	FIT_NONE,
	FIT_OVERLAPS, /* It has some of their code, and something else in place of the rest. */
	FIT_PART,     /* It lies within a segment of code, or has all of one and more. */
	FIT_EXACT,    /* A loader would have made it. */
};

enum layout_fit layout_fit(const struct file_identity *identity,
			   const struct prec_segment *segments, size_t count, uint64_t start);

/* Whether the mapping is not where the segments have their code, but is exactly as large. */
bool layout_has_moved(const struct file_identity *identity, const struct prec_segment *segments,
		      size_t count);
