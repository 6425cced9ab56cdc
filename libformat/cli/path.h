/* Names of files: where one leads, and how to give a file a new one without taking another's. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Room for any path that can be opened, and a suffix. */
struct path_text {
	char text[PATH_MAX + 32];
};

__attribute__((format(printf, 1, 2))) struct path_text path_printf(const char *format, ...);
struct path_text path_folder(const char *path);

bool is_same_file(const struct stat *a, const struct stat *b);
bool path_leads_to(const char *path, const struct stat *file);

/*
 * Follow @path for as long as it is a symbolic link, whether or not a file is at the end. Returns
 * 0; 1 if it has stopped at a link that stands for a descriptor, as /dev/fd/3 does; or -1 with
 * errno set. Another user's link in a folder such as /tmp is EACCES.
 */
int path_follow(const char *path, struct path_text *ret);

/* As rename(), but EEXIST if @to is taken. */
int path_move(const char *from, const char *to);

/* Move @from to the first free name of STEM.1, STEM.2 and so on. */
int path_move_aside(const char *from, const char *stem, struct path_text *ret);

/* Make the folders that lead to @path, as far as that is possible. */
void path_make_folders(const char *path);

/* A folder that cannot be opened or synced puts only a new name at risk, and not the data. */
void path_sync_folder(const char *path);

/* @path as a word of a command that can be pasted into a shell. */
struct path_text path_for_shell(const char *path);
