/*
 * Opening files on behalf of a profiled process, which may be hostile, in a container, or gone.
 *
 * No symbolic link is followed and nothing but a regular file is opened. Contents that go into a
 * recording are opened with the process's rights, not rec's. As with system calls, a failure is -1
 * with errno set.
 */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "libformat/record/sideband.h"

enum {
	/* A process in more groups is taken to be in only these. */
	MAX_GROUPS = 64
};

struct task_credentials {
	bool known; /* If not, the process had gone, and these are nobody's. */
	uid_t uid;
	gid_t gid, groups[MAX_GROUPS];
	size_t group_count;
	bool reads_everything; /* It has a capability for that, in rec's own user namespace. */
	pid_t inner_pid;       /* What the process takes its own pid to be. */
};

/* Returns 0, even if the process has gone. */
int access_read_credentials(pid_t pid, struct task_credentials *ret);

/* A handle (O_PATH) on the process's root folder. */
int access_root(pid_t pid, pid_t tid);

/* A handle on @path under the folder @dir. With @as, each folder must let that user through. */
int access_find(int dir, const char *path, const struct task_credentials *as);

/* Open a handle on a regular file for reading; with @as, only if that user may. */
int access_read(int handle, const struct task_credentials *as);

/*
 * Open the very file that @mapping maps: the one with its build id, or else its inode. Its
 * permissions are checked against @as, if given.
 */
int access_mapped_file(const struct prec_sideband *mapping, const struct task_credentials *as);
