#include "libformat/binary/recording_index.h"

#include "libformat/record/mapping.h"

#include <sys/utsname.h>
#include <xxhash.h>

static uint64_t path_key(const char *path)
{
	return XXH3_64bits(path, prec_mapping_path_length(path));
}

static bool same_path(const char *a, const char *b)
{
	size_t length = prec_mapping_path_length(a);

	return length == prec_mapping_path_length(b) && !memcmp(a, b, length);
}

const char *recorded_fact(const struct recording_index *index, const char *key)
{
	const char *value = prec_definitions_fact(&index->recording->defs, key);

	return value && *value ? value : NULL;
}

static void relate_host(struct recording_index *index)
{
	const char *host = recorded_fact(index, PREC_FACT_HOSTNAME);
	const char *release = recorded_fact(index, PREC_FACT_KERNEL);
	struct utsname ours;

	if (!host || uname(&ours) != 0)
		return;
	index->host = strcmp(host, ours.nodename) ? HOST_OTHER : HOST_SAME;
	index->ran_on_this_kernel =
		index->host == HOST_SAME && release && !strcmp(release, ours.release);
}

static bool add_attachment(struct recording_index *index, const struct prec_attachment_info *info,
			   size_t number)
{
	index->lists_symbols |= info->kind == PREC_ATTACHMENT_SYMBOLS;
	if (prec_attachment_is_of_jit(info->kind))
		return key_chains_append(&index->attachments_by_pid, (uint32_t)info->pid, number);
	if (info->kind == PREC_ATTACHMENT_ELF && info->build_id.size &&
	    !key_chains_append(&index->attachments_by_id, build_id_key(&info->build_id), number))
		return false;
	return !info->name ||
	       key_chains_append(&index->attachments_by_path, path_key(info->name), number);
}

int recording_index_init(struct recording_index *index, const struct prec_recording *recording,
			 struct prec_error *err)
{
	*index = (struct recording_index){ .recording = recording, .read = prec_attachment_read };
	relate_host(index);
	if (!prec_definitions_number(&recording->defs, PREC_FACT_ORIGIN_MODIFIED_NS,
				     &index->modified_ns))
		index->modified_ns = recording->modified_ns;
	index->from_perf =
		strcmp(recording->format, "rec") != 0 || recorded_fact(index, PREC_FACT_ORIGIN);
	for (size_t i = 0; i < recording->chunk_count; i++)
		if (recording->chunks[i].max_time > index->end_ns)
			index->end_ns = recording->chunks[i].max_time;
	for (size_t i = 0; i < recording->defs.binary_count; i++) {
		const char *path = recording->defs.binaries[i].path;

		if (path && !key_chains_append(&index->binaries_by_path, path_key(path), i + 1))
			return prec_fail_memory(err);
	}
	for (size_t i = 0; i < recording->attachment_count; i++)
		if (!add_attachment(index, &recording->attachments[i].info, i + 1))
			return prec_fail_memory(err);
	return 0;
}

void recording_index_deinit(struct recording_index *index)
{
	key_chains_free(&index->binaries_by_path);
	key_chains_free(&index->attachments_by_id);
	key_chains_free(&index->attachments_by_path);
	key_chains_free(&index->attachments_by_pid);
}

const struct prec_binary *recorded_binary_at(const struct recording_index *index, const char *path,
					     const struct prec_binary *previous)
{
	const struct prec_binary *all = index->recording->defs.binaries;
	size_t number = previous ? previous - all + 1 : 0;

	while ((number = key_chains_next(&index->binaries_by_path, path_key(path), number)))
		if (same_path(all[number - 1].path, path))
			return &all[number - 1];
	return NULL;
}

static const struct prec_attachment *next_attachment(const struct recording_index *index,
						     const struct key_chains *chains, uint64_t key,
						     const struct prec_attachment *previous)
{
	const struct prec_attachment *all = index->recording->attachments;
	size_t number = key_chains_next(chains, key, previous ? previous - all + 1 : 0);

	return number ? &all[number - 1] : NULL;
}

const struct prec_attachment *attachment_with_id(const struct recording_index *index,
						 const struct prec_build_id *id,
						 const struct prec_attachment *previous)
{
	const struct prec_attachment *found = previous;

	do
		found = next_attachment(index, &index->attachments_by_id, build_id_key(id), found);
	while (found && !prec_build_id_matches(&found->info.build_id, id));
	return found;
}

const struct prec_attachment *attachment_for_file(const struct recording_index *index,
						  uint32_t kind, const struct prec_binary *file,
						  const struct prec_attachment *previous)
{
	const struct prec_attachment *found = previous;
	uint64_t key = path_key(file->path);

	while ((found = next_attachment(index, &index->attachments_by_path, key, found)))
		if (found->info.kind == kind && same_path(found->info.name, file->path) &&
		    (!found->info.inode || !file->inode || found->info.inode == file->inode))
			break;
	return found;
}

const struct prec_attachment *attachment_of_pid(const struct recording_index *index, int32_t pid,
						const struct prec_attachment *previous)
{
	return next_attachment(index, &index->attachments_by_pid, (uint32_t)pid, previous);
}

int attachment_read(const struct recording_index *index, const struct prec_attachment *attachment,
		    struct prec_buf *out, struct prec_error *err)
{
	if (index->read(index->recording, attachment, out, err) == 0)
		return !attachment->damaged;
	return err->code == PREC_ERROR_MEMORY || err->code == PREC_ERROR_SYSTEM ? -1 : 0;
}
