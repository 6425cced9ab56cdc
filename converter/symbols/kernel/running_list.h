/*
 * Reads /proc/kallsyms on a thread of its own. The kernel takes 40 ms to print it, and the first
 * sample of most recordings needs it.
 */
#pragma once

#include "libformat/base/buf.h"

#define RUNNING_LIST_PATH "/proc/kallsyms"

struct running_list;

/* NULL if that cannot be begun. The others accept that, and leave *@owner NULL. */
struct running_list *running_list_begin(void);

/* Wait for the text, which replaces @text. False unless that is whole. */
bool running_list_take(struct running_list **owner, struct prec_buf *text);

/* Stop reading. */
void running_list_drop(struct running_list **owner);
