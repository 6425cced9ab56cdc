#include "converter/symbols/kernel/running_list.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "libformat/base/io.h"
#include "libformat/base/thread.h"

/* More than the kernel gives at once. */
#define READ_BYTES (64 << 10)

struct running_list {
	pthread_t thread;
	atomic_bool is_dropped;
	bool is_whole;
	struct prec_buf text;
};

static void *read_list(void *context)
{
	struct running_list *list = context;
	struct prec_buf *text = &list->text;
	ssize_t got = -1;

	prec_thread_begin("kallsyms");
	int fd = prec_open_regular(AT_FDCWD, RUNNING_LIST_PATH);

	if (fd < 0)
		return NULL;
	while (!list->is_dropped && prec_buf_reserve(text, READ_BYTES) &&
	       (got = read(fd, text->data + text->size, READ_BYTES)) > 0)
		text->size += got;
	list->is_whole = !got;
	close(fd);
	return NULL;
}

struct running_list *running_list_begin(void)
{
	struct running_list *list = calloc(1, sizeof(*list));

	if (list && !pthread_create(&list->thread, NULL, read_list, list))
		return list;
	free(list);
	return NULL;
}

bool running_list_take(struct running_list **owner, struct prec_buf *text)
{
	struct running_list *list = *owner;

	if (!list)
		return false;
	pthread_join(list->thread, NULL);
	bool is_whole = list->is_whole;

	prec_buf_free(text);
	*text = list->text;
	free(list);
	*owner = NULL;
	return is_whole;
}

void running_list_drop(struct running_list **owner)
{
	struct prec_buf text = { 0 };

	if (*owner)
		(*owner)->is_dropped = true;
	running_list_take(owner, &text);
	prec_buf_free(&text);
}
