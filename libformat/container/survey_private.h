/* The survey's state: survey.c walks from block to block, and survey_blocks.c takes each in. */
#pragma once

#include "libformat/container/scanner.h"
#include "libformat/container/survey.h"

struct container_survey {
	struct prec_recording *recording;
	struct prec_scanner scanner;
	struct prec_error *err;
	uint64_t sequence; /* That the next block should have. */
	bool ended;
	bool whole_definitions; /* A checkpoint has come through with no block missing. */
	bool in_checkpoint;	/* No block is missing since the last HEADER block. */

	struct prec_map attachments; /* From the file's number to the recording's, plus 1. */
	struct prec_buf body;
	struct prec_buf index; /* What the next INDEX block should hold. */

	/* From the last DATA or STATE block. */
	uint64_t changes, watermark;
	uint64_t latest, settled; /* The latest time in any DATA block, and in a settled one. */
	size_t hole;		  /* 1 + the chunk of the last hole, or 0. */
	/* A checkpoint at `state_after` or later is wanted; `parts` of one have been taken. */
	bool needs_state;
	uint64_t state_after;
	size_t parts;

	bool has_skipped; /* Blocks are missing since the last DATA block. */
	/* The watermarks of that block, and of the last that came after missing ones. */
	uint64_t data_watermark, resumed_at;
};

/* Take in a sound block. PREC_ERROR_MALFORMED means that it is no use, but the next may be. */
int prec_survey_block(struct container_survey *survey, struct prec_found_block *found);

/* Some blocks are missing here. */
void prec_survey_skip(struct container_survey *survey);

/* The recording ends early: mark the time from which changes to mappings may be missing. */
int prec_survey_cut(struct container_survey *survey);
