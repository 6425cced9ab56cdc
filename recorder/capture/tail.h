/* Copies a file that another program is writing into the recording, as it grows. */
#pragma once

#include "libformat/container/writer.h"

struct file_tail {
	int fd;		      /* -1: there is no file yet. */
	uint64_t start;	      /* What lies before this is an earlier process's, and is left out. */
	uint64_t end;	      /* How far it has been read. */
	uint64_t stop;	      /* What lies after this is a later program's. */
	uint64_t fingerprint; /* Of some bytes before `end`, to show if they are rewritten. */
	uint32_t attachment;
	unsigned generation; /* It changes when the file is replaced or rewritten. */
	bool attached, frozen;
};

#define NO_TAIL ((struct file_tail){ .fd = -1 })

/* Follow the file open at @fd, in place of any other. With @skip, from its present end. */
void tail_follow(struct file_tail *tail, int fd, bool skip);
void tail_close(struct file_tail *tail);

/* Take nothing that is written from now on. */
void tail_freeze(struct file_tail *tail);

/* Begin again, for a new recording. */
void tail_rewind(struct file_tail *tail);

/* Append what is new. A file that was rewritten becomes another attachment. */
int tail_copy(struct file_tail *tail, struct prec_writer *writer,
	      const struct prec_attachment_info *info, struct prec_error *err);
