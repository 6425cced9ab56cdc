/*
 * Bytes from a recording as text that stays text. Each function appends to @out. Bytes that are
 * not valid UTF-8, NULs, and a backslash before an `x` become \xNN, so the bytes can be recovered.
 */
#pragma once

#include "libformat/base/buf.h"

/* For a database. */
void prec_text_utf8(struct prec_buf *out, const void *data, size_t size);

/* For a line of a listing: control characters become \xNN too. */
void prec_text_printable(struct prec_buf *out, const void *data, size_t size);

/* The same for a message, which may quote text that is escaped already: a backslash stays. */
void prec_text_terminal(struct prec_buf *out, const void *data, size_t size);

/* As a JSON string, with its quotes. */
void prec_text_json(struct prec_buf *out, const void *data, size_t size);

/* Two lower-case digits a byte. */
void prec_text_hex(struct prec_buf *out, const void *data, size_t size);

/* The other way, for the two characters at @digits. */
uint8_t prec_hex_byte(const char *digits);

/* One word of a command line, quoted if a shell would need that, after a space unless first. */
void prec_text_shell_word(struct prec_buf *out, const char *word);
