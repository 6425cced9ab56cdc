/* Says what a file is, from the kernel's own structures, so it needs no history of descriptors. */
#pragma once

#include "libformat/record/hits.h"
#include "recorder/bpf/programs/kernel.h"

enum {
	TEXT_BYTES = 4096,
	NAME_BYTES = 256,
	MAX_STEPS = 64, /* Folders and mounts on the way to the root. */
	SOCKET_NAME_BYTES = 108,
	MODE_TYPE = 0170000,
	MODE_SOCKET = 0140000,
};

struct note_room {
	struct file_note note;
	char text[TEXT_BYTES + NAME_BYTES];
};

/* The kernel's struct path. */
struct file_place {
	uint64_t mount, dentry;
};

INLINE struct file_place place_at(uint64_t address)
{
	struct file_place place;

	read_kernel(&place, sizeof(place), address);
	return place;
}

/* The struct file of a descriptor of @task; or 0. */
INLINE uint64_t file_of(uint64_t task, uint32_t descriptor)
{
	uint64_t table = READ(READ(task, task_struct, files), files_struct, fdt);

	if (descriptor >= peek(table + OFFSET(fdtable, max_fds), sizeof(uint32_t)))
		return 0;
	return peek(READ(table, fdtable, fd) + descriptor * sizeof(uint64_t), sizeof(uint64_t));
}

INLINE uint64_t inode_number(uint64_t dentry)
{
	return READ(READ(dentry, dentry, d_inode), inode, i_ino);
}

/*
 * Where the text goes on; NULL if it is full. The size is kept in the map, where the verifier does
 * not follow each value that it can take. Older ones can forget a comparison, but not a mask.
 */
INLINE char *text_end(struct note_room *room)
{
	uint16_t size = *(volatile uint16_t *)&room->note.head.size;

	return size < TEXT_BYTES ? room->text + (OPAQUE(size) & (TEXT_BYTES - 1)) : NULL;
}

INLINE bool add_text(struct note_room *room, uint64_t from, uint32_t most)
{
	char *to = text_end(room);
	long added = to ? read_kernel_text(to, most, from) : 0;

	if (added > 0)
		room->note.head.size += added;
	return added > 0;
}

INLINE bool add_name(struct note_room *room, uint64_t dentry)
{
	return add_text(room, READ(dentry + OFFSET(dentry, d_name), qstr, name), NAME_BYTES);
}

/* As @task sees it. False if it is too long, or in a file system that has been unmounted. */
INLINE bool add_path(struct note_room *room, uint64_t task, struct file_place at)
{
	struct file_place root = place_at(READ(task, task_struct, fs) + OFFSET(fs_struct, root));

#pragma nounroll
	for (int i = 0; i < MAX_STEPS; i++) {
		if (at.mount == root.mount && at.dentry == root.dentry)
			return true;
		if (at.dentry != READ(at.mount, vfsmount, mnt_root)) {
			if (!add_name(room, at.dentry))
				return false;
			at.dentry = READ(at.dentry, dentry, d_parent);
			continue;
		}
		uint64_t mount = at.mount - OFFSET(mount, mnt),
			 parent = READ(mount, mount, mnt_parent);

		if (parent == mount)
			return READ(mount, mount, mnt_ns);
		at = (struct file_place){ parent + OFFSET(mount, mnt),
					  READ(mount, mount, mnt_mountpoint) };
	}
	return false;
}

/* Its own name, or else its peer's. An abstract one begins with a NUL, which becomes an @. */
INLINE void add_unix_name(struct note_room *room, uint64_t sock)
{
	long at = OFFSET_IF_ANY(unix_sock, addr);
	uint64_t address = at ? peek(sock + at, sizeof(uint64_t)) : 0;

	if (at && !address)
		address = peek(peek(sock + OFFSET_IF_ANY(unix_sock, peer), sizeof(uint64_t)) + at,
			       sizeof(uint64_t));
	long length = (long)peek(address + OFFSET_IF_ANY(unix_address, len), sizeof(uint32_t)) -
		      (long)sizeof(room->note.family);
	char *to = text_end(room);

	if (!to || length < 1 || length > SOCKET_NAME_BYTES)
		return;
	length = OPAQUE(length) & (NAME_BYTES - 1);
	read_kernel(to, length,
		    address + OFFSET_IF_ANY(unix_address, name) + sizeof(room->note.family));
	if (!*to)
		*to = '@';
	to[length] = '\0';
	room->note.head.size += length + 1;
}

INLINE void add_socket(struct note_room *room, uint64_t file)
{
	uint64_t sock = READ(READ(file, file, private_data), socket, sk);
	struct file_note *note = &room->note;
	uint16_t port = peek(sock + OFFSET(sock_common, skc_num), sizeof(port));

	note->family = peek(sock + OFFSET(sock_common, skc_family), sizeof(note->family));
	if (note->family == FAMILY_UNIX)
		add_unix_name(room, sock);
	if (note->family != FAMILY_INET && note->family != FAMILY_INET6)
		return;
	note->ports[0][0] = port >> 8;
	note->ports[0][1] = port;
	read_kernel(note->ports[1], sizeof(port), sock + OFFSET(sock_common, skc_dport));
	if (note->family == FAMILY_INET) {
		read_kernel(note->addresses[0], 4, sock + OFFSET(sock_common, skc_rcv_saddr));
		read_kernel(note->addresses[1], 4, sock + OFFSET(sock_common, skc_daddr));
	} else {
		read_kernel(note->addresses[0], 16,
			    sock + OFFSET_IF_ANY(sock_common, skc_v6_rcv_saddr));
		read_kernel(note->addresses[1], 16,
			    sock + OFFSET_IF_ANY(sock_common, skc_v6_daddr));
	}
}

/* For a file that is in no folder, as a pipe or a socket is. False, and nothing, for any other. */
INLINE bool add_if_pathless(struct note_room *room, uint64_t file, struct file_place at)
{
	if (READ(at.dentry, dentry, d_parent) != at.dentry ||
	    READ(at.mount, vfsmount, mnt_root) == at.dentry)
		return false;
	uint64_t inode = READ(at.dentry, dentry, d_inode);
	uint64_t type = READ(READ(inode, inode, i_sb), super_block, s_type);

	room->note.inode = inode_number(at.dentry);
	room->note.form = FORM_OTHER;
	add_name(room, at.dentry);
	if ((peek(inode + OFFSET(inode, i_mode), sizeof(uint16_t)) & MODE_TYPE) != MODE_SOCKET) {
		add_text(room, READ(type, file_system_type, name), NAME_BYTES);
		return true;
	}
	room->note.form = FORM_SOCKET;
	add_socket(room, file);
	return true;
}
