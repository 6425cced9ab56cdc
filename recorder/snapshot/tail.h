/* Copies a file that another program is writing into the recording, as it grows. */
#pragma once

#include "libformat/container/writer.h"

struct tail {
	int fd;		/* -1: there is no file yet. */
	uint64_t start; /* What lies before this is an earlier process's, and is left out. */
	uint64_t end;	/* How far it has been read. */
	uint64_t stop;	/* What lies after this is a later program's. */
	uint64_t seal;	/* A hash of some bytes before `end`, which shows if they are rewritten. */
	uint32_t attachment;
	bool attached, frozen;
};

#define NO_TAIL ((struct tail){ .fd = -1 })

/* Follow the file open at @fd, in place of any other. With @skip, from its present end. */
void tail_follow(struct tail *tail, int fd, bool skip);
void tail_close(struct tail *tail);

/* Take nothing that is written from now on. */
void tail_freeze(struct tail *tail);

/* Begin again, for a new recording. */
void tail_rewind(struct tail *tail);

/* Append what is new. A file that was rewritten becomes another attachment. */
int tail_copy(struct tail *tail, struct prec_writer *writer,
	      const struct prec_attachment_info *info, struct prec_error *err);
