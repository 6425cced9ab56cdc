#include "recorder/capture/access.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "libformat/binary/elf_file.h"
#include "recorder/system/proc.h"
#include "recorder/system/pseudofs.h"

#define NOBODY 65534
#define MAX_STATUS_BYTES (1 << 20)
#define READ_CAPABILITIES (1u << CAP_DAC_OVERRIDE | 1u << CAP_DAC_READ_SEARCH)

/* The numbers on a line of a status file. Returns how many were stored. */
static size_t numbers_of(const char *status, const char *key, unsigned *out, size_t room)
{
	const char *at = proc_status_field(status, key);
	size_t count = 0;

	for (char *end; count < room; at = end) {
		at += strspn(at, " \t");
		if (*at < '0' || *at > '9')
			break;
		out[count++] = (unsigned)strtoul(at, &end, 10);
	}
	return count;
}

static bool shares_user_namespace(pid_t pid)
{
	struct stat its, ours;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/ns/user", pid);
	return stat("/proc/self/ns/user", &ours) ||
	       (stat(path, &its) == 0 && its.st_ino == ours.st_ino);
}

static void parse_credentials(const char *status, pid_t pid, struct task_credentials *ret)
{
	/* The fourth id on a line is the one that files are checked against. */
	unsigned uids[4], gids[4], pids[33];
	size_t depth = numbers_of(status, "NSpid", pids, PREC_COUNT_OF(pids));

	if (numbers_of(status, "Uid", uids, 4) != 4 || numbers_of(status, "Gid", gids, 4) != 4)
		return;
	ret->known = true;
	ret->uid = uids[3];
	ret->gid = gids[3];
	ret->group_count = numbers_of(status, "Groups", ret->groups, MAX_GROUPS);
	ret->inner_pid = depth ? (pid_t)pids[depth - 1] : pid;
	ret->reads_everything =
		strtoull(proc_status_field(status, "CapEff"), NULL, 16) & READ_CAPABILITIES &&
		shares_user_namespace(pid);
}

int access_read_credentials(pid_t pid, struct task_credentials *ret)
{
	struct prec_buf status = { 0 };

	*ret = (struct task_credentials){ .uid = NOBODY, .gid = NOBODY, .inner_pid = pid };
	if (!proc_is_ours())
		return 0;
	int cause = pseudofs_read_all(&status, MAX_STATUS_BYTES, AT_FDCWD, "/proc/%d/status", pid)
			    ? 0
			    : errno;

	if (!cause)
		parse_credentials((const char *)status.data, pid, ret);
	prec_buf_free(&status);
	errno = cause;
	return errno_is_shortage(cause) ? -1 : 0;
}

/* What this thread was, while it acts for another user. */
struct own_rights {
	struct __user_cap_header_struct header;
	struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
	gid_t groups[MAX_GROUPS];
	int group_count;
	bool changed;
};

/* The C library would change the groups of every thread. */
static int set_thread_groups(size_t count, const gid_t *groups)
{
#ifdef SYS_setgroups32
	return (int)syscall(SYS_setgroups32, count, groups);
#else
	return (int)syscall(SYS_setgroups, count, groups);
#endif
}

static void resume_own_rights(const struct own_rights *own)
{
	int cause = errno;

	if (own->changed) {
		setfsuid(geteuid());
		setfsgid(getegid());
		syscall(SYS_capset, &own->header, own->capabilities);
		set_thread_groups(own->group_count > 0 ? own->group_count : 0, own->groups);
	}
	errno = cause;
}

/* Take on the rights of @as over files. An ordinary user's rec has none to give up. */
static int act_as(const struct task_credentials *as, struct own_rights *own)
{
	*own = (struct own_rights){ .header.version = _LINUX_CAPABILITY_VERSION_3 };
	if (!as || as->reads_everything)
		return 0;
	if (syscall(SYS_capget, &own->header, own->capabilities))
		return -1;
	if (geteuid() != 0 && !(own->capabilities[0].effective & READ_CAPABILITIES))
		return 0;
	struct own_rights lesser = *own;

	own->changed = true;
	own->group_count = getgroups(MAX_GROUPS, own->groups);
	set_thread_groups(as->group_count, as->groups);
	setfsgid(as->gid);
	setfsuid(as->uid);
	lesser.capabilities[0].effective &= ~READ_CAPABILITIES;

	/* Only a second call tells whether the first worked. */
	if (((uid_t)setfsuid(as->uid) == as->uid || geteuid() != 0) &&
	    syscall(SYS_capset, &lesser.header, lesser.capabilities) == 0)
		return 0;
	resume_own_rights(own);
	errno = EPERM;
	return -1;
}

static int open_in_proc(pid_t task, const char *name)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/%d/%s", task, name);
	errno = ESRCH;
	return proc_is_ours() ? open(path, O_PATH | O_CLOEXEC) : -1;
}

/* A process's first thread has no root once it has exited, though the others run on. */
int access_root(pid_t pid, pid_t tid)
{
	int root = open_in_proc(pid, "root");

	return root < 0 && tid != pid ? open_in_proc(tid, "root") : root;
}

static int walk(int dir, char *path)
{
	int at = dir;

	for (const char *name; (name = strsep(&path, "/"));) {
		if (!*name)
			continue;
		errno = EINVAL;
		int next =
			strcmp(name, "..") ? openat(at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;

		if (at != dir)
			close_keeping_errno(at);
		if (next < 0)
			return -1;
		at = next;
	}
	errno = EINVAL;
	return at == dir ? -1 : at;
}

int access_find(int dir, const char *path, const struct task_credentials *as)
{
	struct own_rights own;
	char copy[PATH_MAX];

	snprintf(copy, sizeof(copy), "%s", path);
	if (act_as(as, &own))
		return -1;
	int handle = walk(dir, copy);

	resume_own_rights(&own);
	return handle;
}

int access_read(int handle, const struct task_credentials *as)
{
	struct own_rights own;
	struct stat st;
	char path[32];

	if (fstat(handle, &st))
		return -1;
	if (!S_ISREG(st.st_mode)) {
		errno = S_ISLNK(st.st_mode) ? ELOOP : EINVAL;
		return -1;
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	if (act_as(as, &own))
		return -1;

	/* A lease on the file would otherwise make this wait. */
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	resume_own_rights(&own);
	return fd;
}

static bool has_inode(int fd, const struct prec_sideband *mapping, bool is_its_own_view)
{
	struct statfs system;
	struct stat st;
	long generation = 0;

	if (fstat(fd, &st) || fstatfs(fd, &system))
		return false;

	/* These two show other numbers to stat() than they do in a mapping. */
	if (is_its_own_view && system.f_type == OVERLAYFS_SUPER_MAGIC)
		return true;
	if (st.st_ino != mapping->inode || (st.st_dev != makedev(mapping->major, mapping->minor) &&
					    (uint32_t)system.f_type != BTRFS_SUPER_MAGIC))
		return false;
	return !mapping->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) ||
	       (uint32_t)generation == (uint32_t)mapping->generation;
}

static bool has_build_id(int fd, struct prec_bytes wanted)
{
	struct prec_binary found = { 0 };
	struct prec_error err;

	if (elf_identify(fd, 0, &found, &err))
		return false;
	free(found.segments);
	return found.build_id.size == wanted.size &&
	       memcmp(found.build_id.bytes, wanted.data, wanted.size) == 0;
}

enum route {
	BY_MAPPING, /* Reaches a deleted file, but takes a capability. */
	BY_PROGRAM, /* So does this, for anyone. */
	BY_ITS_ROOT,
	BY_OUR_ROOT,
	ROUTE_COUNT,
};

static int find_by(enum route route, const struct prec_sideband *mapping)
{
	char name[64];

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->address,
		 mapping->address + mapping->length);
	if (route == BY_MAPPING || route == BY_PROGRAM)
		return open_in_proc(mapping->pid, route == BY_MAPPING ? name : "exe");
	int root = route == BY_ITS_ROOT ? access_root(mapping->pid, mapping->tid)
					: open("/", O_PATH | O_CLOEXEC);
	int handle = root < 0 ? -1 : access_find(root, mapping->name, NULL);

	close_keeping_errno(root);
	return handle;
}

/* Whether a link in /proc still leads to a file of the mapping's name. */
static bool is_named(int handle, const char *name)
{
	char link[32], target[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	ssize_t length = readlink(link, target, sizeof(target) - 1);

	target[length > 0 ? length : 0] = '\0';
	return strcmp(target, name) == 0;
}

static int open_by(enum route route, const struct prec_sideband *mapping,
		   const struct task_credentials *as)
{
	int handle = find_by(route, mapping);
	int fd = handle < 0 ? -1 : access_read(handle, as);

	close_keeping_errno(handle);
	if (fd < 0)
		return -1;
	errno = 0;
	if (mapping->build_id.size
		    ? has_build_id(fd, mapping->build_id)
		    : has_inode(fd, mapping, route != BY_OUR_ROOT && is_named(fd, mapping->name)))
		return fd;
	if (errno != ENOMEM)
		errno = ENOENT;
	close_keeping_errno(fd);
	return -1;
}

int access_mapped_file(const struct prec_sideband *mapping, const struct task_credentials *as)
{
	int fd = -1;

	for (enum route route = 0; fd < 0 && route < ROUTE_COUNT; route++) {
		fd = open_by(route, mapping, as);
		if (fd < 0 && errno_is_shortage(errno))
			break;
	}
	return fd;
}
