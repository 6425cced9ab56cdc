#include "converter/symbols/dwarf/split_unit.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "converter/symbols/dwarf/debug_info.h"

#define FD_PATH_BYTES sizeof("/proc/self/fd/2147483647")

static bool is_special_file(const char *base, const char *directory, const char *name)
{
	char path[3 * PATH_MAX];
	struct stat status;

	if (*name == '/')
		snprintf(path, sizeof(path), "%s", name);
	else
		snprintf(path, sizeof(path), "%s/%s/%s", *directory == '/' ? "" : base, directory,
			 name);
	return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* libdw opens a .dwo by itself, and would block on a FIFO. These are the paths that it tries. */
static bool is_safe_to_open(const struct elf_file *file, const char *directory, const char *name)
{
	char base[PATH_MAX], package[PATH_MAX + 4];

	if (!realpath(file->source, base))
		strcpy(base, "/");
	snprintf(package, sizeof(package), "%s.dwp", base);
	*strrchr(base, '/') = '\0';
	return !is_special_file(base, "", package) && !is_special_file(base, "", name) &&
	       !is_special_file(base, directory ? directory : "", name);
}

static bool link_split(Dwarf_Die *skeleton, Dwarf_Die *ret)
{
	return dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, ret, NULL, NULL, NULL) == 0 &&
	       ret->addr;
}

static bool has_room(const char *text, const void *start, size_t size)
{
	return start && size >= FD_PATH_BYTES &&
	       (uintptr_t)text - (uintptr_t)start <= size - FD_PATH_BYTES;
}

/*
 * libdw cannot be handed the file. So for as long as it looks, its private copy of the name is
 * that of a descriptor.
 */
static bool link_recorded(const struct elf_file *file, Dwarf_Die *skeleton, int fd,
			  struct split_unit *unit)
{
	const Elf_Data *texts = debug_section(file, skeleton, ".debug_str");
	char *name = (char *)unit->name, saved[FD_PATH_BYTES];
	size_t size = 0;
	const char *image = elf_rawfile(dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu)), &size);

	if (!has_room(name, image, size) && !(texts && has_room(name, texts->d_buf, texts->d_size)))
		return false;
	memcpy(saved, name, sizeof(saved));
	snprintf(name, sizeof(saved), "/proc/self/fd/%d", fd);
	bool is_linked = link_split(skeleton, &unit->die);

	memcpy(name, saved, sizeof(saved));
	return is_linked;
}

bool split_unit_open(struct pool *pool, const struct elf_file *file, Dwarf_Die *skeleton,
		     struct split_source source, struct split_unit *ret)
{
	*ret = (struct split_unit){ .name = debug_text(skeleton, DW_AT_dwo_name) };
	if (!ret->name)
		ret->name = debug_text(skeleton, DW_AT_GNU_dwo_name);
	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &ret->id, NULL, NULL);
	pool_check_errno(pool);
	if (!ret->name)
		return false;
	int fd = source.open(source.context, ret->name, ret->id);

	ret->is_recorded = fd >= 0 && link_recorded(file, skeleton, fd, ret);
	return ret->is_recorded ||
	       (is_safe_to_open(file, debug_text(skeleton, DW_AT_comp_dir), ret->name) &&
		link_split(skeleton, &ret->die));
}
