#include "libformat/cli/path.h"

#include "libformat/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
	MAX_LINKS = 40
};

struct path_text path_printf(const char *format, ...)
{
	struct path_text path;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path.text, sizeof(path.text), format, arguments);
	va_end(arguments);
	return path;
}

struct path_text path_folder(const char *path)
{
	return path_printf("%.*s.", (int)(basename(path) - path), path);
}

bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool path_leads_to(const char *path, const struct stat *file)
{
	struct stat st;

	return stat(path, &st) == 0 && is_same_file(&st, file);
}

/* The kernel's rule for fs.protected_symlinks, which readlink() goes around. */
static bool may_be_planted(const struct stat *link, const char *folder)
{
	const mode_t shared = S_ISVTX | S_IWOTH;
	struct stat st;

	return link->st_uid != geteuid() && stat(folder, &st) == 0 &&
	       (st.st_mode & shared) == shared && link->st_uid != st.st_uid;
}

int path_follow(const char *path, struct path_text *ret)
{
	struct stat link;

	*ret = path_printf("%s", path);
	for (int links = 0; lstat(ret->text, &link) == 0 && S_ISLNK(link.st_mode); links++) {
		struct path_text folder = path_folder(ret->text);
		char next[PATH_MAX] = "";
		struct statfs system;

		if (statfs(folder.text, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
			return 1;
		if (links == MAX_LINKS || may_be_planted(&link, folder.text)) {
			errno = links == MAX_LINKS ? ELOOP : EACCES;
			return -1;
		}
		if (readlink(ret->text, next, sizeof(next) - 1) < 0)
			return -1;
		*ret = path_printf("%.*s%s", *next == '/' ? 0 : (int)strlen(folder.text) - 1,
				   folder.text, next);
	}
	errno = ENAMETOOLONG;
	return strlen(ret->text) < PATH_MAX ? 0 : -1;
}

int path_move(const char *from, const char *to)
{
	struct stat st;

	if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
		return 0;
	/* NFS, for one, lacks that flag. */
	if (errno != EINVAL && errno != ENOSYS)
		return -1;
	if (lstat(to, &st))
		return rename(from, to);
	errno = EEXIST;
	return -1;
}

int path_move_aside(const char *from, const char *stem, struct path_text *ret)
{
	for (unsigned number = 1;; number++) {
		*ret = path_printf("%s.%u", stem, number);
		if (path_move(from, ret->text) == 0)
			return 0;
		if (errno != EEXIST)
			return -1;
	}
}

void path_make_folders(const char *path)
{
	for (const char *end = path; (end = strchr(end + 1, '/'));)
		mkdir(path_printf("%.*s", (int)(end - path), path).text, 0777);
}

void path_sync_folder(const char *path)
{
	int fd = open(path_folder(path).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0) {
		fsync(fd);
		close(fd);
	}
}

/* A message would escape what a terminal cannot show, so the shell is told to undo that. */
static void put_escaped(struct prec_buf *word, const char *path)
{
	prec_buf_text(word, "$'");
	for (const unsigned char *at = (const unsigned char *)path; *at; at++)
		prec_buf_printf(
			word, *at < ' ' || *at > '~' || strchr("'\\", *at) ? "\\%03o" : "%c", *at);
	prec_buf_u8(word, '\'');
}

struct path_text path_for_shell(const char *path)
{
	struct path_text name = path_printf("%s%s", *path == '-' ? "./" : "", path);
	struct prec_buf word = { 0 };

	prec_text_terminal(&word, name.text, strlen(name.text));
	bool is_plain = word.size == strlen(name.text);

	word.size = 0;
	if (is_plain)
		prec_text_shell_word(&word, name.text);
	else
		put_escaped(&word, name.text);
	if (prec_buf_cstr(&word))
		name = path_printf("%s", (char *)word.data);
	prec_buf_free(&word);
	return name;
}
