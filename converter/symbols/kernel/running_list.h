/*
 * Reads /proc/kallsyms on a thread of its own. The kernel takes 40 ms to print it, and the first
 * sample of most recordings needs it.
 */
#pragma once

#include "libformat/base/buf.h"

#define RUNNING_LIST_PATH "/proc/kallsyms"

struct running_list;

/* NULL if that cannot be begun. The others accept NULL. */
struct running_list *running_list_begin(void);

/* Wait for the whole text, which replaces @text. False if there is none, or it has been taken. */
bool running_list_take(struct running_list *list, struct prec_buf *text);

/* Stop reading, and leave NULL. */
void running_list_drop(struct running_list **list);
