/*
 * Text from a recording, made safe for terminals, CSV and JSON. A character that a terminal would
 * act on, and a byte that is not UTF-8, is written \xNN, as the database itself writes them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* Call once, first: the rest read UTF-8 whatever the user's locale. False on failure. */
bool text_init(void);

/* Whether the user's own locale can show more than ASCII. */
bool text_terminal_is_utf8(void);

bool text_is_printable(const char *text, size_t length);

/* Write @text with whatever is not printable escaped. */
void text_write(FILE *file, const char *text, size_t length);

/* The same as a string to free(), or NULL if memory ran out. */
char *text_escape(const char *text, size_t length);

/* The columns that printable @text takes on a terminal. */
size_t text_width(const char *text);

/* The length in bytes of the longest start of printable @text that takes at most @width. */
size_t text_prefix(const char *text, size_t width);

/*
 * Shorten printable @text in place to @width columns. Parameters and template arguments go first,
 * the innermost before the rest; then the middle.
 */
void text_shorten(char *text, size_t width);

/* Put ".." for all template arguments and parameters. */
void text_collapse(char *text);

/* Write @text as a JSON string, with its quotes. */
void json_write_string(FILE *file, const char *text, size_t length);
