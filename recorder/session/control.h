/* --control: commands come in as lines, and each is acknowledged once it has taken effect. */
#pragma once

#include "libformat/base/error.h"
#include "recorder/options/options.h"

struct control_channel {
	int fd, ack_fd; /* -1 if there is none. */
	char line[256];
};

/* Call control_deinit() whatever the result. */
int control_init(struct control_channel *control, const struct rec_options *options,
		 struct prec_error *err);
void control_deinit(struct control_channel *control);

/* The next command, which lasts until the next call; NULL if none is waiting. */
const char *control_next(struct control_channel *control);
void control_acknowledge(const struct control_channel *control);
