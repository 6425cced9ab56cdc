/* How attrs and records show their fields, by name, to whatever prints or searches them. */
#pragma once

#include "libformat/base/bytes.h"

enum prec_value_kind {
	PREC_VALUE_UNSIGNED,
	PREC_VALUE_SIGNED, /* Sign-extended to 64 bits. */
	PREC_VALUE_HEX,	   /* An address or a mask. */
	PREC_VALUE_TEXT,   /* In `bytes`, with a NUL after it. */
	PREC_VALUE_BYTES,
	/* Each of these is followed by its members, and then by PREC_VALUE_END. */
	PREC_VALUE_LIST,
	PREC_VALUE_OBJECT,
	PREC_VALUE_END,
};

struct prec_value {
	enum prec_value_kind kind;
	const char *name; /* NULL for a member of a list, and for an end. */
	uint64_t number;
	struct prec_bytes bytes;
};

struct prec_visitor {
	void (*visit)(void *context, const struct prec_value *value);
	void *context;
};

static inline void prec_visit(const struct prec_visitor *visitor, enum prec_value_kind kind,
			      const char *name, uint64_t number)
{
	visitor->visit(visitor->context, &(struct prec_value){ kind, name, number, { 0 } });
}

static inline void prec_visit_bytes(const struct prec_visitor *visitor, enum prec_value_kind kind,
				    const char *name, struct prec_bytes bytes)
{
	visitor->visit(visitor->context, &(struct prec_value){ kind, name, 0, bytes });
}

static inline void prec_visit_words(const struct prec_visitor *visitor, const char *name,
				    struct prec_words words)
{
	prec_visit(visitor, PREC_VALUE_LIST, name, 0);
	for (size_t i = 0; i < words.count; i++)
		prec_visit(visitor, PREC_VALUE_HEX, NULL, prec_word(words, i));
	prec_visit(visitor, PREC_VALUE_END, NULL, 0);
}
