/* Where `perfq live` prints: a terminal, on which each table replaces the last, or a pipe. */
#pragma once

#include <stdbool.h>
#include <termios.h>

struct screen {
	bool takes_keys;
	struct termios before;
};

/* It takes keys only if it @may, since a command can want them. */
void screen_begin(struct screen *screen, bool may);
void screen_end(const struct screen *screen);

bool screen_wants_quit(const struct screen *screen);

/* Whether no one reads the output any more. */
bool screen_is_closed(void);

/* How many rows of a table fit; -1 if there is no limit. */
int screen_rows(void);

/* What to print before a table, when @shown have been. */
const char *screen_new_page(unsigned shown);
