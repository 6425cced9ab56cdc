/*
 * What the parts of a perf.data survey share. A survey reads the header, walks the records once,
 * and only then reads the features: so it makes no difference whether they stand at the end, as in
 * a file, or among the records, as in a pipe.
 *
 * Functions that return int give 0, or -1 with the survey's `err` filled in. One that parses
 * through a cursor leaves it failed if the bytes are malformed; its caller reports that.
 */
#pragma once

#include "libformat/perfdata/format.h"
#include "libformat/recording/recording.h"

#include <xxhash.h>

enum {
	/* A feature section, a tracing-data blob, or a record that simpleperf split. */
	PREC_PD_MAX_SECTION_BYTES = 256 << 20,
	PREC_PD_MAX_CPUS = 65536,
	/* The data.N files of a directory. */
	PREC_PD_MAX_STREAMS = 65536,
};

/* A file of the recording. */
struct prec_pd_input {
	int fd;
	uint64_t start, size; /* Its place in that file. All other offsets count from `start`. */
	uint64_t hashed;      /* The bytes before this offset have gone into the survey's hash. */
	char name[24];	      /* For messages. */
};

struct prec_pd_section {
	uint64_t offset, size;
	bool present;
};

/* The offset of a record that is not in the input as it stands. */
#define PREC_PD_NOWHERE UINT64_MAX

struct prec_pd_raw_record {
	struct prec_header header;
	struct prec_bytes bytes; /* Header included. Only simpleperf's can exceed header.size. */
	uint64_t offset;
};

/* The record that fills @buf. */
static inline struct prec_pd_raw_record prec_pd_record_in(const struct prec_buf *buf)
{
	return (struct prec_pd_raw_record){ prec_header_load(buf->data, buf->big_endian),
					    prec_buf_bytes(buf), PREC_PD_NOWHERE };
}

/* The chunk that is being gathered: a run of the input, or else a copy. */
struct prec_pd_chunker {
	struct prec_chunk chunk;
	struct prec_buf copy;
	bool timed;
	uint64_t last_time, latest_time;
	bool any_record, any_unowned; /* Since times were last forgotten. */
	bool any_sample;
	size_t forgotten; /* Chunks before this one have lost their times already. */
};

struct prec_pd_cpus {
	int32_t *items; /* Ascending; -1 is "any". */
	size_t count, capacity;
};

/* Recent perf has PMUs of its own for what it measures without the kernel, such as sensors. */
#define PREC_PD_FIRST_OWN_TYPE 0xfffe0000u
#define PREC_PD_TYPE_TOOL 0xfffffffeu

enum {
	PREC_PD_TOOL_DURATION = 1,
	PREC_PD_TOOL_SYSTEM_TIME = 3,
};

static inline bool prec_pd_is_tool(const struct prec_attr *attr)
{
	return attr->type >= PREC_PD_FIRST_OWN_TYPE;
}

/* What `perf stat record` has said so far. */
struct prec_pd_stat {
	struct prec_pd_cpus cpus;
	struct prec_pd_cpus *event_cpus; /* By event; empty for one that uses `cpus`. */
	size_t event_cpus_count, event_cpus_capacity;
	size_t listed_cpus; /* In all those lists. */
	int32_t *tids;
	size_t tid_count, tid_capacity;
	struct prec_pd_reading *round; /* Readings that wait for their time. */
	size_t round_count, round_capacity;
	size_t last_tool;	     /* The place in it of the last reading that had no id. */
	struct prec_intern counters; /* Numbers the items of `previous`. */
	struct prec_pd_totals *previous;
	size_t previous_capacity;
	uint64_t time;
	bool cpus_are_indexes;
};

/* What the addresses of a file's embedded symbols are. */
enum prec_pd_file_kind {
	PREC_PD_FILE_ELF,
	PREC_PD_FILE_KERNEL,
	PREC_PD_FILE_MODULE,
	PREC_PD_FILE_OFFSETS, /* Offsets in the file, as for Android's dex. */
	PREC_PD_FILE_JIT_MAP,
};

struct prec_pd_symbol {
	uint64_t address, size;
	const char *name;
};

/* All that the recording says about one path. */
struct prec_pd_file {
	const char *path;
	struct prec_build_id build_id;
	uint32_t flags; /* PREC_BINARY_* */

	/* Its first executable mapping. */
	bool mapped, holds_jit_code;
	uint64_t map_address, map_size, map_offset;

	enum prec_pd_file_kind kind;
	/* Where its code starts: as an ELF address, and in the file (a module: in its mapping). */
	uint64_t code_address, code_offset;
	bool has_code_offset;
	struct prec_pd_symbol *symbols;
	size_t symbol_count, symbol_capacity;
};

/* The event of `perf record --off-cpu`. */
struct prec_pd_off_cpu {
	bool possible, searched;
	int event;
	struct prec_attr attr; /* As stored. */
	struct prec_map exits; /* From a tid to the time of its last EXIT record. */
};

/* What AUXTRACE_INFO has said. */
struct prec_pd_tracer {
	uint32_t kind, pmu_type;
	bool is_snapshot;
};

struct prec_pd_survey {
	struct prec_recording *recording;
	struct prec_events *events;
	struct prec_error *err;
	bool big_endian;
	bool is_pipe, is_directory, is_hiperf, has_pruned;
	bool is_export; /* It has the UUID of its original, in place of its hash. */
	bool has_noise; /* A record of a type that no version can have. */
	XXH3_state_t *hash;

	struct prec_pd_input main;
	uint64_t accounted; /* Of its bytes, those up to the end of the last section. */
	struct prec_pd_section data;
	struct prec_pd_section features[PREC_PD_FEATURE_COUNT];
	struct prec_pd_chunker chunker;
	struct prec_pd_stat stat;
	struct prec_pd_off_cpu off_cpu;
	struct prec_pd_tracer tracer;

	/* Holds the texts of the maps below, and symbols' names. */
	struct prec_intern texts;
	struct prec_map names_by_config; /* From the obsolete table of event types. */
	struct prec_map tracepoint_names, tracepoint_formats; /* By id. */

	struct prec_intern paths; /* Numbers the items of `files`. */
	struct prec_pd_file *files;
	size_t file_capacity;

	struct prec_buf split;	     /* simpleperf: the parts of a large record. */
	struct prec_map dso_files;   /* simpleperf: from a DSO record's id to its file's number. */
	struct prec_map stack_nodes; /* hiperf: from pid and index to a node. */
	uint64_t rebuilt_stacks, server_lists;
	struct prec_buf rewritten; /* One record. */
	struct prec_buf mended;	   /* One record, which may yet be rewritten. */
	struct prec_buf stack;	   /* Of one pruned sample. */
};

/* input.c */

/* Read exactly @size bytes that the file was long enough for when it was opened. */
int prec_pd_read(struct prec_pd_survey *s, const struct prec_pd_input *input, uint64_t offset,
		 void *data, size_t size);
/* Whether the main file holds all of @section. */
bool prec_pd_holds(const struct prec_pd_survey *s, struct prec_pd_section section);
/* Replace @out's contents by such a section, and point @ret at them. */
int prec_pd_load(struct prec_pd_survey *s, struct prec_pd_section section, struct prec_buf *out,
		 struct prec_cursor *ret);
/* Hash the input up to @offset, and then whatever is new among the @size bytes that start there. */
int prec_pd_hash(struct prec_pd_survey *s, struct prec_pd_input *input, uint64_t offset,
		 const uint8_t *data, size_t size);
/* Add an attachment that stays where it is. */
int prec_pd_attach(struct prec_pd_survey *s, const struct prec_attachment_info *info, int fd,
		   struct prec_pd_section section);
/* A length, then that many bytes that hold a text and its NUL. "" after any failure. */
const char *prec_pd_string(struct prec_cursor *c);
/* Keep @size bytes as the text for @key in one of the survey's maps. */
int prec_pd_remember(struct prec_pd_survey *s, struct prec_map *map, uint64_t key, const void *text,
		     size_t size);
/* Set one of an event's texts, unless it has a value or @text is NULL or empty. */
int prec_pd_set_if_unset(struct prec_pd_survey *s, const char **field, const char *text);
/* An empty text is no fact. */
int prec_pd_fact(struct prec_pd_survey *s, const char *key, const char *value);
int prec_pd_number_fact(struct prec_pd_survey *s, const char *key, uint64_t value);

/* header.c */

int prec_pd_read_header(struct prec_pd_survey *s);
/* Define the next event, with the ids that fill the rest of @ids. */
int prec_pd_add_event(struct prec_pd_survey *s, struct prec_bytes attr, struct prec_cursor *ids);
int prec_pd_event_type(struct prec_pd_survey *s, struct prec_cursor *c, size_t name_bytes);

/* stream.c */

int prec_pd_walk(struct prec_pd_survey *s, struct prec_pd_input *input,
		 struct prec_pd_section records);

/* chunks.c */

/* @input may be NULL for a record that is PREC_PD_NOWHERE. */
int prec_pd_keep(struct prec_pd_survey *s, const struct prec_pd_input *input,
		 const struct prec_pd_raw_record *record);
/*
 * The same in a third of the time, for the ordinary samples of at most @largest bytes that @next
 * begins with, which is at @offset. Returns how many bytes it took.
 */
size_t prec_pd_keep_samples(struct prec_pd_survey *s, const struct prec_pd_input *input,
			    uint64_t offset, struct prec_bytes next, size_t largest);
/* Whether keeping a record at @offset of @input would leave it there, and not copy its bytes. */
bool prec_pd_stays_in_place(const struct prec_pd_survey *s, const struct prec_pd_input *input,
			    uint64_t offset);
/* Keep the record in `rewritten`, and empty that. */
int prec_pd_keep_rewritten(struct prec_pd_survey *s);
int prec_pd_end_chunk(struct prec_pd_survey *s);
/* For a definition that comes after records which it may explain: their times were guesses. */
int prec_pd_forget_times(struct prec_pd_survey *s);

/* records.c */

int prec_pd_record(struct prec_pd_survey *s, const struct prec_pd_input *input,
		   const struct prec_pd_raw_record *record);
int prec_pd_add_id(struct prec_pd_survey *s, struct prec_id id);
/* Count one of the type @name as skipped. */
int prec_pd_malformed_record(struct prec_pd_survey *s, const char *name);
/* If not, a sample that lies in a file is kept without a look at more than its id and time. */
bool prec_pd_rewrites_samples(const struct prec_pd_survey *s);

/* auxtrace.c */

int prec_pd_tracer(struct prec_pd_survey *s, struct prec_cursor *c);
bool prec_pd_is_tracer(const struct prec_pd_survey *s, const struct prec_event *event);
/* Add the @payload of an AUXTRACE record to the trace. */
int prec_pd_trace(struct prec_pd_survey *s, const struct prec_pd_input *input,
		  const struct prec_pd_raw_record *record, struct prec_pd_section payload);

/* missing_trailers.c */

/* Keep an MMAP, MMAP2, COMM or FORK, with a trailer if its writer gave it none. */
int prec_pd_keep_with_trailer(struct prec_pd_survey *s, const struct prec_pd_input *input,
			      const struct prec_pd_raw_record *record);

/* off_cpu.c */

int prec_pd_off_cpu_exit(struct prec_pd_survey *s, const struct prec_pd_raw_record *record);
bool prec_pd_may_be_off_cpu(const struct prec_attr *attr);
/* Keep a sample, or the one that it holds. */
int prec_pd_off_cpu_sample(struct prec_pd_survey *s, const struct prec_pd_input *input,
			   const struct prec_pd_raw_record *record);

/* features.c, describe.c, tracing.c */

/* Read one feature, if it is there. */
int prec_pd_read_feature(struct prec_pd_survey *s, unsigned number);
int prec_pd_read_features(struct prec_pd_survey *s);
int prec_pd_event_desc(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_pmu_mappings(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_group_desc(struct prec_pd_survey *s, struct prec_cursor *c);
/* Give each event its format, and a name if it still lacks one. */
int prec_pd_finish_events(struct prec_pd_survey *s);
int prec_pd_tracing_data(struct prec_pd_survey *s, struct prec_cursor *c);

/* stat.c */

int prec_pd_stat_cpus(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_stat_event_cpus(struct prec_pd_survey *s, size_t event, struct prec_cursor *c);
int prec_pd_stat_threads(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_stat_reading(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_stat_round(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_stat_finish(struct prec_pd_survey *s);
void prec_pd_stat_free(struct prec_pd_stat *stat);

/* files.c */

/* The entry for @path, made if need be, and valid until the next call. NULL on failure. */
struct prec_pd_file *prec_pd_file(struct prec_pd_survey *s, const void *path, size_t size);
int prec_pd_add_symbol(struct prec_pd_survey *s, struct prec_pd_file *file, uint64_t address,
		       uint64_t size, struct prec_bytes name);
int prec_pd_build_id_record(struct prec_pd_survey *s, uint16_t misc, struct prec_cursor *c);
int prec_pd_build_ids(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_mapping(struct prec_pd_survey *s, const struct prec_pd_input *input,
		    const struct prec_pd_raw_record *record);
int prec_pd_finish_files(struct prec_pd_survey *s);
void prec_pd_free_files(struct prec_pd_survey *s);

/* simpleperf.c */

int prec_pd_simpleperf_files(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_simpleperf_files2(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_simpleperf_meta_info(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_simpleperf_kallsyms(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_simpleperf_dso(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_simpleperf_symbol(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_simpleperf_ids(struct prec_pd_survey *s, struct prec_cursor *c);

/* hiperf.c */

int prec_pd_hiperf_symbols(struct prec_pd_survey *s, struct prec_cursor *c);
int prec_pd_hiperf_stacks(struct prec_pd_survey *s, struct prec_cursor *c);
/* Keep a sample, less its list of servers, and with a call chain in place of a stack id. */
int prec_pd_hiperf_sample(struct prec_pd_survey *s, const struct prec_pd_input *input,
			  const struct prec_pd_raw_record *record);
int prec_pd_hiperf_finish(struct prec_pd_survey *s);

/* A cursor just past the record's header. */
static inline struct prec_cursor prec_pd_body(const struct prec_pd_survey *s,
					      const struct prec_pd_raw_record *record)
{
	return (struct prec_cursor){ record->bytes.data, record->bytes.size, PREC_HEADER_BYTES,
				     s->big_endian, false };
}
