#include "tools/perfq/front/screen.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The time, the title, the headings, some notices and the cursor. */
#define OTHER_LINES 7

void screen_begin(struct screen *screen, bool may)
{
	screen->takes_keys = may && isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp() &&
			     !tcgetattr(STDIN_FILENO, &screen->before);
	struct termios keys = screen->before;

	keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	keys.c_cc[VMIN] = keys.c_cc[VTIME] = 0;
	if (screen->takes_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &keys);
}

void screen_end(const struct screen *screen)
{
	if (screen->takes_keys)
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen->before);
}

bool screen_wants_quit(const struct screen *screen)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	char key = 0;

	/* A shell can have changed the terminal's mode while perfq was stopped. */
	while (screen->takes_keys && key != 'q' && poll(&input, 1, 0) > 0 &&
	       read(STDIN_FILENO, &key, 1) == 1)
		;
	return key == 'q';
}

bool screen_is_closed(void)
{
	return poll(&(struct pollfd){ .fd = STDOUT_FILENO }, 1, 0) > 0;
}

int screen_rows(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_row)
		return -1;
	return size.ws_row > OTHER_LINES ? size.ws_row - OTHER_LINES : 1;
}

const char *screen_new_page(unsigned shown)
{
	const char *term = getenv("TERM");

	if (isatty(STDOUT_FILENO) && !(term && !strcmp(term, "dumb")))
		return shown ? "\033[H\033[J" : "\033[H\033[2J";
	return shown ? "\n" : "";
}
