#include "recorder/probe/programs.h"

#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libformat/base/io.h"
#include "libformat/binary/elf_file.h"
#include "libformat/cli/path.h"
#include "recorder/system/pseudofs.h"

#define LISTING_BYTES (256 << 20)

static bool is_elf(const char *path)
{
	int fd = prec_open_regular(AT_FDCWD, path);
	char magic[SELFMAG];
	bool is = prec_read_at(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);

	close_keeping_errno(fd);
	return is;
}

static int add(struct program_files *files, struct program_file file, struct prec_error *err)
{
	struct stat status;

	if (stat(file.path, &status))
		return 0;
	uint64_t *times = prec_map_insert(&files->inodes, prec_mix(status.st_dev) ^ status.st_ino);

	if (times && ((*times)++ || !is_elf(file.path)))
		return 0;
	file.path = path_leads_to(file.name, &status) ? file.name : file.path;
	file.name = prec_intern_text(&files->texts, file.name);
	file.path = prec_intern_text(&files->texts, file.path);
	if (!times || !file.name || !file.path ||
	    !prec_grow(files->items, files->capacity, files->count + 1))
		return prec_fail_memory(err);
	files->items[files->count++] = file;
	return 0;
}

/* A script stands for its interpreter. */
static bool take_program(const char *candidate, char path[PATH_MAX])
{
	int fd = access(candidate, X_OK) ? -1 : prec_open_regular(AT_FDCWD, candidate);
	char start[256] = "";

	if (fd < 0)
		return false;
	if (prec_read_at(fd, start, sizeof(start) - 1, 0) > 0 && prec_starts_with(start, "#!")) {
		char *interpreter = start + strspn(start, "#! ");

		candidate = strsep(&interpreter, " \t\n");
	}
	close(fd);
	return realpath(candidate, path) && is_elf(path);
}

bool program_locate(const char *word, char path[PATH_MAX])
{
	if (strchr(word, '/'))
		return take_program(word, path);
	for (const char *at = getenv("PATH"); at && *at; at += *at == ':') {
		int length = (int)strcspn(at, ":");

		if (take_program(
			    path_printf("%.*s/%s", length ? length : 1, length ? at : ".", word)
				    .text,
			    path))
			return true;
		at += length;
	}
	return false;
}

/* Any word may name the program that matters, as after `env`, `taskset` or `sh -c`. */
static int add_command(struct program_files *files, struct prec_error *err)
{
	static const char breaks[] = " \t\n;&|()<>'\"";
	char path[PATH_MAX];

	for (char **word = files->options->command; word && *word; word++) {
		for (const char *at = *word; *at; at += strspn(at, breaks)) {
			bool is_whole = at == *word && program_locate(at, path);
			int length = (int)(is_whole ? strlen(at) : strcspn(at, breaks));

			if ((is_whole ||
			     program_locate(path_printf("%.*s", length, at).text, path)) &&
			    add(files, (struct program_file){ path, path, true }, err))
				return -1;
			at += length;
		}
	}
	return 0;
}

/* The program's dynamic loader, if that is the system's, and so may be run. Else it is empty. */
static struct path_text loader_of(const char *program)
{
	struct path_text loader = { "" };
	struct prec_error ignored;
	struct elf_file *file;
	struct stat status;

	if (elf_file_open(program, &file, &ignored))
		return loader;
	elf_for_each_section(file, section)
		if (!strcmp(section->name, ".interp") && section->size < PATH_MAX &&
		    prec_read_at(file->fd, loader.text, section->size, section->offset) < 0)
			*loader.text = '\0';
	elf_file_release(file);
	if (*loader.text != '/' || !prec_starts_with(basename(loader.text), "ld") ||
	    stat(loader.text, &status) || status.st_uid || status.st_mode & (S_IWGRP | S_IWOTH))
		*loader.text = '\0';
	return loader;
}

/* As ldd does, which runs none of the program's code. */
static void ask_loader(const char *program, struct prec_buf *answer)
{
	struct path_text loader = loader_of(program);
	char *words[] = { loader.text, "--list", (char *)program, NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];
	pid_t pid;

	if (!*loader.text || pipe2(ends, O_CLOEXEC))
		return;
	posix_spawn_file_actions_init(&actions);
	bool is_running = !posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) &&
			  !posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO) &&
			  !posix_spawn(&pid, loader.text, &actions, NULL, words, environ);

	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	prec_read_all(ends[0], LISTING_BYTES, answer);
	close(ends[0]);
	if (is_running)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

/* A line is "\tNAME => PATH (0xADDRESS)", or lacks the name. */
static int add_libraries(struct program_files *files, const char *program, struct prec_error *err)
{
	struct prec_buf answer = { 0 };

	ask_loader(program, &answer);
	char *rest = prec_buf_cstr(&answer);
	int result = rest ? 0 : prec_fail_memory(err);

	for (char *line; !result && (line = strsep(&rest, "\n"));) {
		char *arrow = strstr(line, " => "), *end = strstr(line, " (0x");
		char *path = arrow ? arrow + strlen(" => ") : line + 1;

		if (!end)
			continue;
		*end = '\0';
		result = add(files, (struct program_file){ path, path, true }, err);
	}
	prec_buf_free(&answer);
	return result;
}

/* The links in map_files also reach files that are deleted, or in a container. */
static int add_mapped(struct program_files *files, pid_t pid, bool is_targets,
		      struct prec_error *err)
{
	struct prec_buf maps = { 0 };
	char *rest = pseudofs_read_all(&maps, LISTING_BYTES, AT_FDCWD, "/proc/%d/maps", (int)pid)
			     ? (char *)maps.data
			     : NULL;
	int result = 0;

	for (char *line; !result && (line = strsep(&rest, "\n"));) {
		struct prec_sideband mapping;

		if (!proc_parse_mapping(line, &mapping) || !(mapping.prot & PROT_EXEC) ||
		    *mapping.name != '/')
			continue;
		struct path_text link =
			path_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, (int)pid,
				    mapping.address, mapping.address + mapping.length);

		if (access(link.text, F_OK))
			link = path_printf("/proc/%d/root%s", (int)pid, mapping.name);
		result = add(files, (struct program_file){ mapping.name, link.text, is_targets },
			     err);
	}
	prec_buf_free(&maps);
	return result;
}

static int add_processes(struct program_files *files, const struct pid_set *pids, bool is_targets,
			 struct prec_error *err)
{
	for (size_t i = 0; i < pids->count; i++)
		if (add_mapped(files, pids->items[i], is_targets, err))
			return -1;
	return 0;
}

static int add_targets(struct program_files *files, struct prec_error *err)
{
	const struct rec_options *options = files->options;

	if (options->pids.count || options->tids.count)
		return add_processes(files, &options->pids, true, err)
			       ? -1
			       : add_processes(files, &options->tids, true, err);
	if (add_command(files, err))
		return -1;
	for (size_t i = 0, programs = files->count; i < programs; i++)
		if (add_libraries(files, files->items[i].path, err))
			return -1;
	return 0;
}

/* The C library and the loader go last: another library's malloc() takes the place of theirs. */
static void put_fallbacks_last(struct program_files *files)
{
	const struct program_file *libc = programs_find(files, "libc");
	struct program_file *items = files->items;

	for (size_t i = files->count, end = i; i--;) {
		struct program_file file = items[i];

		if (&items[i] != libc && !prec_starts_with(basename(file.name), "ld-"))
			continue;
		memmove(&items[i], &items[i + 1], (--end - i) * sizeof(file));
		items[end] = file;
	}
}

/* They come after all that is named, so they only add functions and probes that it lacks. */
static int add_descendants(struct program_files *files, struct prec_error *err)
{
	struct pid_set descendants = { 0 };
	bool failed = proc_list_descendants(&files->options->pids, &descendants, err) ||
		      add_processes(files, &descendants, true, err);

	pid_set_free(&descendants);
	return failed ? -1 : 0;
}

int programs_load(struct program_files *files, struct prec_error *err)
{
	const struct rec_options *options = files->options;
	struct pid_set all = { 0 };

	if (files->is_loaded || !options)
		return 0;
	files->is_loaded = true;
	if (add_targets(files, err))
		return -1;
	put_fallbacks_last(files);
	if (options->pids.count || options->tids.count)
		return options_take_descendants(options) ? add_descendants(files, err) : 0;
	bool failed = !options_target_is_command(options) &&
		      (proc_list_processes(&all, err) || add_processes(files, &all, false, err));

	pid_set_free(&all);
	return failed ? -1 : 0;
}

void programs_deinit(struct program_files *files)
{
	free(files->items);
	prec_intern_free(&files->texts);
	prec_map_free(&files->inodes);
}

const struct program_file *programs_find(const struct program_files *files, const char *name)
{
	for (size_t i = 0; i < files->count; i++) {
		const char *own = basename(files->items[i].name), *after = own + strlen(name);

		if (prec_starts_with(own, name) &&
		    (strchr(". ", *after) || (*after == '-' && after[1] >= '0' && after[1] <= '9')))
			return &files->items[i];
	}
	return NULL;
}

bool programs_locate_file(const struct program_files *programs, const char *name,
			  char path[PATH_MAX])
{
	const struct program_file *mapped = programs_find(programs, name);
	struct stat status;

	if (!stat(name, &status) && S_ISREG(status.st_mode))
		return realpath(name, path);
	if (mapped)
		snprintf(path, PATH_MAX, "%s", mapped->path);
	return mapped || program_locate(name, path);
}
