#include "recorder/session/control.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_channel(const char *fifo, int given, int *ret, struct prec_error *err)
{
	struct stat st;

	if (given >= 0) {
		*ret = fcntl(given, F_DUPFD_CLOEXEC, 3);
		return *ret < 0 ? prec_fail_os(err, errno, "--control: descriptor %d", given) : 0;
	}
	if (!fifo)
		return 0;

	/* Holding both ends, rec neither waits for the other side nor sees it come and go. */
	*ret = open(fifo, O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
	if (*ret < 0)
		prec_error_set(err, PREC_ERROR_SYSTEM, errno, "--control: cannot open %s", fifo);
	else if (fstat(*ret, &st) || !S_ISFIFO(st.st_mode))
		prec_error_set(err, PREC_ERROR_ARGUMENT, 0, "--control: %s is not a FIFO", fifo);
	else
		return 0;
	return advise(err, "make it with mkfifo");
}

int control_init(struct control_channel *control, const struct rec_options *options,
		 struct prec_error *err)
{
	*control = (struct control_channel){ .fd = -1, .ack_fd = -1 };
	if (open_channel(options->control_fifo, options->control_fd, &control->fd, err))
		return -1;
	return open_channel(options->ack_fifo, options->ack_fd, &control->ack_fd, err);
}

void control_deinit(struct control_channel *control)
{
	if (control->fd >= 0)
		close(control->fd);
	if (control->ack_fd >= 0)
		close(control->ack_fd);
}

/* A descriptor that was handed to rec may block, and its flags are not rec's to change. */
static bool is_ready(int fd, short events)
{
	return fd >= 0 && poll(&(struct pollfd){ .fd = fd, .events = events }, 1, 0) > 0;
}

/* A command ends at a line end, at a NUL, or where the writer stopped. */
const char *control_next(struct control_channel *control)
{
	size_t length = 0;
	char byte;

	while (length + 1 < sizeof(control->line) && is_ready(control->fd, POLLIN)) {
		if (read(control->fd, &byte, 1) != 1) {
			close(control->fd);
			control->fd = -1;
		} else if (byte == '\n' || !byte) {
			break;
		} else if (length || !isspace((unsigned char)byte)) {
			control->line[length++] = byte;
		}
	}
	while (length && isspace((unsigned char)control->line[length - 1]))
		length--;
	control->line[length] = '\0';
	return length ? control->line : NULL;
}

/* With its NUL, as programs that were written for perf expect. */
void control_acknowledge(const struct control_channel *control)
{
	static const char ack[] = "ack\n";

	if (is_ready(control->ack_fd, POLLOUT) && write(control->ack_fd, ack, sizeof(ack)) < 0)
		return;
}
