/*
 * The samples that stand for something else, and are no rows of `samples`: the hits at the ends of
 * traced calls, and the notes of rec's BPF programs. spec/container.md has their meaning. The BPF
 * programs include this too, so it needs nothing of the C library.
 */
#pragma once

#include <stdint.h>

#define CALLS_TRACEPOINT "perf2sql:calls"

/* The field `kind` of a hit of an event with PREC_EVENT_CALLS. */
enum call_hit {
	HIT_ENTRY,
	HIT_RETURN,
	HIT_TAIL_CALL, /* A jump to another function, whose return will not be seen. */
	HIT_RESTART,   /* A jump to its own entry, whose next hit is therefore no call. */
	HIT_HAND_ON,   /* A jump to a delegate: a function whose exits are probed too. */
	HIT_DELEGATE_RETURN,
	HIT_DELEGATE_TAIL_CALL,
	HIT_DELEGATE_HAND_ON,
	HIT_DELEGATE_ENTRY, /* Unless it follows a hand-on, it begins someone else's call. */
};

enum {
	HIT_VALUES = 6, /* The registers of arguments; at a return, the first is the result. */
};

enum note_kind {
	NOTE_DESCRIPTOR, /* What the thread's calls of one number use, until its next such note. */
	NOTE_OUTCOME,	 /* What the one call that is now returning has used. */
	NOTE_ARGUMENTS,	 /* A piece of the process's command line. */
};

/* The raw data of a sample of an event with PREC_EVENT_NOTES begins with this. */
struct note_head {
	uint16_t kind;
	uint16_t size; /* Of the text that comes last. */
	int32_t call;  /* The system call's number. Of arguments: 1 if they were read later. */
};

enum file_form {
	FORM_UNKNOWN,
	FORM_PATH,  /* The text has its parts, the last first, each with a NUL. */
	FORM_OTHER, /* It is in no folder. The text has its name and its file system's, likewise. */
	FORM_SOCKET, /* The text has its protocol, and its own or its peer's name, likewise. */
};

/* Linux's numbers, which need not be this machine's. */
enum socket_family {
	FAMILY_UNIX = 1,
	FAMILY_INET = 2,
	FAMILY_INET6 = 10,
};

struct file_note {
	struct note_head head;
	uint64_t inode;
	uint16_t form;
	uint16_t family;     /* Of a socket. */
	uint8_t ports[2][2]; /* The local one and the peer's, in network order. */
	uint8_t addresses[2][16];
};

struct arguments_note {
	struct note_head head;
	uint32_t offset, total; /* Of the piece, and the size of the whole: words with NULs. */
};
