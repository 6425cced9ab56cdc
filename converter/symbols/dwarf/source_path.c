/* The clean-up is by text alone: the files are usually on another machine. */
#include "converter/symbols/dwarf/source_path.h"

/* @floor is the length of what ".." cannot take back: the root, or leading ".." components. */
static void append_components(struct prec_buf *path, size_t *floor, const char *text)
{
	for (size_t length; *text; text += length + (text[length] == '/')) {
		length = strcspn(text, "/");
		bool is_parent = length == 2 && !strncmp(text, "..", 2);

		if (!length || (length == 1 && *text == '.'))
			continue;
		if (is_parent && path->size > *floor) {
			while (path->size > *floor && path->data[--path->size] != '/')
				;
			continue;
		}
		if (path->size && path->data[path->size - 1] != '/')
			prec_buf_u8(path, '/');
		prec_buf_put(path, text, length);
		if (is_parent)
			*floor = path->size;
	}
}

const char *source_path(struct pool *pool, const char *directory, const char *name)
{
	bool in_directory = *name != '/' && directory && *directory == '/';
	struct prec_buf path = { 0 };

	if (*name == '/' || in_directory)
		prec_buf_u8(&path, '/');
	size_t floor = path.size;

	if (in_directory)
		append_components(&path, &floor, directory);
	append_components(&path, &floor, name);
	const char *text = pool_take_text(pool, &path);

	return text && *text ? text : NULL;
}
