/*
 * libperfrec reads recordings, rec's and perf's alike, and yields their records in time order.
 *
 * It never prints or exits. Use a reader from one thread at a time. The enumerations' numbers
 * never change, and structures only ever grow at the end.
 */
#ifndef PERFREC_H
#define PERFREC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#define PREC_API __attribute__((visibility("default")))
#else
#define PREC_API
#endif

struct prec_reader;
struct prec_record;

enum prec_error_code {
	PREC_ERROR_SYSTEM = 1,	      /**< A system call failed; see os_errno. */
	PREC_ERROR_MEMORY = 2,	      /**< An allocation failed. */
	PREC_ERROR_NOT_RECORDING = 3, /**< The input is empty, or some other kind of file. */
	PREC_ERROR_TOO_NEW = 4,	      /**< The input or the options need a newer version. */
	PREC_ERROR_MALFORMED = 5,     /**< The input breaks its format's rules. */
	PREC_ERROR_LIMIT = 6,	      /**< The input passes a documented limit. */
	PREC_ERROR_ARGUMENT = 7,      /**< The caller asked for something that cannot be done. */
};

/** Filled in by a call that fails. The numbers are for programs, the texts for people. */
struct prec_error {
	int code;	  /**< An enum prec_error_code. */
	int os_errno;	  /**< 0 unless a system call failed. */
	char cause[512];  /**< What was tried, on what, and the result. */
	char remedy[512]; /**< Empty when there is no honest advice. */
};

enum prec_status {
	PREC_COMPLETE = 0,
	PREC_TRUNCATED = 1, /**< Sound as far as it goes, but it lacks its end. */
	PREC_DAMAGED = 2,   /**< Parts of it were unreadable, and are left out. */
};

/** Zero selects a field's default. */
struct prec_reader_opts {
	size_t size;	   /**< Set to sizeof(struct prec_reader_opts). */
	size_t threads;	   /**< Threads that decode ahead of the caller. Default: none. */
	size_t sort_bytes; /**< Sort on disk past this much memory. Default: 64 MiB. */
};

/** The library's version, such as "1.0.0". */
PREC_API const char *prec_version(void);

/**
 * Open a file or a perf.data directory, telling the format by content. The path "-" is standard
 * input. A pipe is first copied, to its end, into a nameless file in $TMPDIR.
 *
 * @param opts Copied; NULL selects every default.
 * @param ret  Receives a reader that the caller owns, placed at the start of the input's first
 *             recording; untouched on failure.
 * @return 0, or -1 with @p err filled in.
 */
PREC_API int prec_reader_open(const char *path, const struct prec_reader_opts *opts,
			      struct prec_reader **ret, struct prec_error *err);

/** Free a reader and all that it has lent. Accepts NULL. */
PREC_API void prec_reader_destroy(struct prec_reader *reader);

/**
 * Take the current recording's next record, in time order. Equal times keep their stored order.
 *
 * @param ret Receives a record that is valid until the next call on this reader.
 * @return 1, 0 at the recording's end, or -1 with @p err filled in.
 */
PREC_API int prec_reader_next(struct prec_reader *reader, const struct prec_record **ret,
			      struct prec_error *err);

/**
 * Move on to the next of several concatenated recordings. This ends the life of all that the
 * reader lent from the previous one.
 *
 * @return 1, 0 if there is none (the current one stays), or -1 with @p err filled in.
 */
PREC_API int prec_reader_next_recording(struct prec_reader *reader, struct prec_error *err);

/** Whether the current recording is whole. Final once prec_reader_next() has returned 0. */
PREC_API enum prec_status prec_reader_status(const struct prec_reader *reader);

/** A fact about the recording, such as "hostname", "kernel", "arch" or "command"; or NULL. */
PREC_API const char *prec_reader_fact(const struct prec_reader *reader, const char *key);

/** The name of the recording's event number @p index, counted from 0; NULL past the last. */
PREC_API const char *prec_reader_event_name(const struct prec_reader *reader, size_t index);

/** The record's type: a PERF_RECORD_* number of <linux/perf_event.h>, or one to pass over. */
PREC_API uint32_t prec_record_type(const struct prec_record *record);

/** The number of the event that wrote the record, or -1 if that is unknown. */
PREC_API int prec_record_event(const struct prec_record *record);

/**
 * Read a numeric field by the name that `recfile dump` gives it, such as "ip", "tid" or "time".
 *
 * @return 1, or 0 if the record has no such field (@p ret is then untouched).
 */
PREC_API int prec_record_number(const struct prec_record *record, const char *field, uint64_t *ret);

/** A text field, such as "comm" or "filename", that lives as long as the record; or NULL. */
PREC_API const char *prec_record_text(const struct prec_record *record, const char *field);

/**
 * Copy up to @p room addresses of a sample's call chain, innermost first and without
 * PERF_CONTEXT markers.
 *
 * @return How many there are, which can be more than @p room.
 */
PREC_API size_t prec_record_callchain(const struct prec_record *record, uint64_t *addresses,
				      size_t room);

#ifdef __cplusplus
}
#endif

#endif
