/*
 * A b-tree grows along its right edge, of which one page per level is held in memory. A full page
 * is written once and never split, so all pages but those of the edge are full. Cells are packed
 * downward from the page's end in key order, which lets the last one be taken back.
 */
#include "converter/tables/pages.h"

#include "converter/tables/encode.h"
#include "converter/tables/packed.h"
#include "libformat/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Offsets in the file's header. */
enum {
	FILE_PAGE_SIZE = 16,
	FILE_CHANGE_COUNTER = 24,
	FILE_PAGE_COUNT = 28,
	FILE_VALID_FOR = 92,
	FILE_HEADER_BYTES = 100,
};

/* Offsets in a page's header, and bits of its first byte. */
enum {
	PAGE_CELL_COUNT = 3,
	PAGE_CONTENT_START = 5,
	PAGE_RIGHT_CHILD = 8,
	LEAF_HEADER_BYTES = 8,
	INTERIOR_HEADER_BYTES = 12,

	PAGE_INDEX = 0x02,
	PAGE_TABLE = 0x05,
	PAGE_LEAF = 0x08,
};

enum {
	/* SQLite never uses the page that holds this offset, where it takes its locks. */
	LOCK_OFFSET = 1 << 30,
	MAX_PAGES = (1 << 30) - 1,
	MAX_LEVELS = 20,
	/* A length, a header of three bytes, a key and a rowid; and room for a store to overrun. */
	MAX_ENTRY_BYTES = 32,
	RUN_BYTES = 256 << 10,
	SYNC_BYTES = 4 << 20,
};

struct level {
	uint8_t *page;
	uint32_t number; /* Where it was read from; 0 if it has no place yet. */
	uint32_t header_size, cell_count, content_start;
};

struct btree {
	struct page_file *pages;
	uint32_t root;
	uint8_t kind; /* PAGE_TABLE or PAGE_INDEX */
	int64_t last_rowid;
	struct level levels[MAX_LEVELS]; /* The leaf first. */
	size_t level_count;
};

static int fail_damaged(const struct page_file *pages, struct prec_error *err)
{
	return prec_fail(err, PREC_ERROR_MALFORMED, "%s is damaged", pages->path);
}

static int read_at(struct page_file *pages, void *data, size_t size, uint64_t offset,
		   struct prec_error *err)
{
	ssize_t got = prec_read_at(pages->fd, data, size, offset);

	if (got < 0)
		return prec_fail_os(err, errno, "cannot read %s", pages->path);
	return (size_t)got == size ? 0 : fail_damaged(pages, err);
}

static int write_at(struct page_file *pages, const void *data, size_t size, uint64_t offset,
		    struct prec_error *err)
{
	if (lseek(pages->fd, (off_t)offset, SEEK_SET) < 0 || prec_write_all(pages->fd, data, size))
		return prec_fail_os(err, errno, "cannot write %s", pages->path);
	return 0;
}

static uint64_t offset_of(const struct page_file *pages, uint32_t number)
{
	return (uint64_t)(number - 1) * pages->page_size;
}

int pages_await_sync(struct page_file *pages, struct prec_error *err)
{
	int code;

	if (!pages->sync.aio_fildes)
		return 0;
	while ((code = aio_error(&pages->sync)) == EINPROGRESS)
		aio_suspend((const struct aiocb *[]){ &pages->sync }, 1, NULL);
	pages->sync.aio_fildes = 0;
	return code ? prec_fail_os(err, code, "cannot write %s", pages->path) : 0;
}

/* A head start for the final sync, which would otherwise take a tenth of a large conversion. */
static int sync_ahead(struct page_file *pages, uint64_t end, struct prec_error *err)
{
	if (end < pages->synced + SYNC_BYTES ||
	    (pages->sync.aio_fildes && aio_error(&pages->sync) == EINPROGRESS))
		return 0;
	if (pages_await_sync(pages, err))
		return -1;
	pages->synced = end;
	pages->sync =
		(struct aiocb){ .aio_fildes = pages->fd, .aio_sigevent.sigev_notify = SIGEV_NONE };
	if (aio_fsync(O_DSYNC, &pages->sync))
		pages->sync.aio_fildes = 0;
	return 0;
}

static int flush_run(struct page_file *pages, struct prec_error *err)
{
	uint64_t end = offset_of(pages, pages->count + 1);

	if (write_at(pages, pages->run.data, pages->run.size, end - pages->run.size, err))
		return -1;
	pages->run.size = 0;
	return sync_ahead(pages, end, err);
}

static uint32_t next_number(const struct page_file *pages)
{
	return pages->count + (offset_of(pages, pages->count + 1) == LOCK_OFFSET ? 2 : 1);
}

/* Add a page to the file, as number pages->count, for the caller to fill in. NULL on failure. */
static uint8_t *new_page(struct page_file *pages, struct prec_error *err)
{
	uint32_t number = next_number(pages);

	if (number > MAX_PAGES) {
		prec_error_set(err, PREC_ERROR_LIMIT, 0, "%s is too large for SQLite", pages->path);
		return NULL;
	}
	if (pages->run.size >= RUN_BYTES && flush_run(pages, err))
		return NULL;
	if (number != pages->count + 1)
		prec_buf_zeros(&pages->run, pages->page_size);
	uint8_t *page = prec_buf_extend(&pages->run, pages->page_size);

	if (!page || pages->run.failed) {
		(void)prec_fail_memory(err);
		return NULL;
	}
	pages->count = number;
	return page;
}

int pages_acquire(struct page_file *pages, struct prec_error *err)
{
	uint8_t header[FILE_HEADER_BYTES];

	if (read_at(pages, header, sizeof(header), 0, err))
		return -1;
	pages->page_size = prec_load16(header + FILE_PAGE_SIZE, true);
	if (pages->page_size == 1)
		pages->page_size = 65536;
	pages->count = prec_load32(header + FILE_PAGE_COUNT, true);
	return 0;
}

int pages_release(struct page_file *pages, struct prec_error *err)
{
	uint8_t header[FILE_HEADER_BYTES];

	if (flush_run(pages, err) || read_at(pages, header, sizeof(header), 0, err))
		return -1;
	uint32_t change = prec_load32(header + FILE_CHANGE_COUNTER, true) + 1;

	prec_store(header + FILE_CHANGE_COUNTER, 4, change, true);
	prec_store(header + FILE_VALID_FOR, 4, change, true);
	prec_store(header + FILE_PAGE_COUNT, 4, pages->count, true);
	return write_at(pages, header, sizeof(header), 0, err);
}

static void clear_level(struct btree *tree, struct level *level)
{
	bool is_leaf = level == tree->levels;

	memset(level->page, 0, tree->pages->page_size);
	level->page[0] = tree->kind | (is_leaf ? PAGE_LEAF : 0);
	level->header_size = is_leaf ? LEAF_HEADER_BYTES : INTERIOR_HEADER_BYTES;
	level->content_start = tree->pages->page_size;
	level->cell_count = 0;
	level->number = 0;
}

static int add_level(struct btree *tree, struct prec_error *err)
{
	if (tree->level_count == MAX_LEVELS)
		return fail_damaged(tree->pages, err);
	struct level *level = &tree->levels[tree->level_count];

	level->page = malloc(tree->pages->page_size);
	if (!level->page)
		return prec_fail_memory(err);
	tree->level_count++;
	clear_level(tree, level);
	return 0;
}

static bool fits(const struct level *level, size_t size)
{
	return level->header_size + 2 * (level->cell_count + 1) + size <= level->content_start;
}

/* Make room for a cell that fits. */
static uint8_t *new_cell(struct level *level, size_t size)
{
	level->content_start -= size;
	prec_store(level->page + level->header_size + 2 * level->cell_count++, 2,
		   level->content_start, true);
	return level->page + level->content_start;
}

/* Move the last of a full page's cells, which are small, to @cell. Returns its size. */
static size_t take_last_cell(struct level *level, uint8_t *cell)
{
	const uint8_t *pointers = level->page + level->header_size;
	size_t end = prec_load16(pointers + 2 * (--level->cell_count - 1), true);
	size_t size = end - level->content_start;

	memcpy(cell, level->page + level->content_start, size);
	level->content_start = end;
	return size;
}

/* Write a level's page, tell its number, and begin the next. */
static int emit(struct btree *tree, struct level *level, uint32_t *number, struct prec_error *err)
{
	struct page_file *pages = tree->pages;

	prec_store(level->page + PAGE_CELL_COUNT, 2, level->cell_count, true);
	prec_store(level->page + PAGE_CONTENT_START, 2, level->content_start, true);
	if (level->number) {
		*number = level->number;
		if (write_at(pages, level->page, pages->page_size, offset_of(pages, *number), err))
			return -1;
	} else {
		uint8_t *page = new_page(pages, err);

		if (!page)
			return -1;
		memcpy(page, level->page, pages->page_size);
		*number = pages->count;
	}
	clear_level(tree, level);
	return 0;
}

/* Write the full page at @depth, and enter it in its parent under @key. */
static int promote(struct btree *tree, size_t depth, const uint8_t *key, size_t key_size,
		   struct prec_error *err)
{
	uint32_t child;

	if (emit(tree, &tree->levels[depth], &child, err) ||
	    (depth + 1 == tree->level_count && add_level(tree, err)))
		return -1;
	struct level *parent = &tree->levels[depth + 1];

	/* The last cell becomes the right child, so that the next page is never without a cell. */
	if (!fits(parent, 4 + key_size)) {
		uint8_t last[4 + MAX_ENTRY_BYTES];
		size_t size = take_last_cell(parent, last);

		memcpy(parent->page + PAGE_RIGHT_CHILD, last, 4);
		if (promote(tree, depth + 1, last + 4, size - 4, err))
			return -1;
	}
	uint8_t *cell = new_cell(parent, 4 + key_size);

	prec_store(cell, 4, child, true);
	memcpy(cell + 4, key, key_size);
	return 0;
}

/* How much of a row stays in its leaf. */
static size_t local_size(size_t page_size, uint64_t size)
{
	size_t most = page_size - 35;

	if (size <= most)
		return size;
	size_t least = (page_size - 12) * 32 / 255 - 23;
	size_t fitting = least + (size - least) % (page_size - 4);

	return fitting <= most ? fitting : least;
}

/* Write the rest of a row as a chain of pages, and store the first one's number at @link. */
static int write_overflow(struct page_file *pages, uint8_t *link, const uint8_t *data, size_t size,
			  struct prec_error *err)
{
	size_t room = pages->page_size - 4;

	prec_store(link, 4, next_number(pages), true);
	for (size_t done = 0; done < size; done += room) {
		size_t piece = size - done < room ? size - done : room;
		uint8_t *page = new_page(pages, err);

		if (!page)
			return -1;
		prec_store(page, 4, done + piece < size ? next_number(pages) : 0, true);
		memcpy(page + 4, data + done, piece);
		memset(page + 4 + piece, 0, room - piece);
	}
	return 0;
}

int btree_add_row(struct btree *tree, int64_t rowid, const uint8_t *record, size_t size,
		  struct prec_error *err)
{
	uint8_t head[2 * VARINT_MAX_BYTES];
	size_t head_size = varint_put(head, size);

	head_size += varint_put(head + head_size, (uint64_t)rowid);
	size_t local = local_size(tree->pages->page_size, size);
	size_t cell_size = head_size + local + (local < size ? 4 : 0);

	if (!fits(tree->levels, cell_size)) {
		uint8_t key[VARINT_MAX_BYTES];

		if (promote(tree, 0, key, varint_put(key, (uint64_t)tree->last_rowid), err))
			return -1;
	}
	uint8_t *cell = new_cell(tree->levels, cell_size);

	memcpy(cell, head, head_size);
	memcpy(cell + head_size, record, local);
	tree->last_rowid = rowid;
	if (local == size)
		return 0;
	return write_overflow(tree->pages, cell + head_size + local, record + local, size - local,
			      err);
}

/*
 * Write a record of integers so that it ends at @end, and return its start. Cells are packed in
 * that direction, so it can go straight into its page. It can spoil 8 bytes before its start.
 */
static inline uint8_t *put_integers(uint8_t *end, const int64_t *values, size_t count,
				    uint32_t nulls)
{
	uint8_t types[MAX_INTEGERS];

	for (size_t i = count, width; i--; end -= width) {
		width = 0;
		types[i] = nulls >> i & 1 ? 0 : integer_type(values[i], &width);
		prec_store(end - 8, 8, (uint64_t)values[i], true);
	}
	for (size_t i = count; i--;)
		*--end = ((volatile uint8_t *)types)[i];
	*--end = (uint8_t)(count + 1);
	return end;
}

static inline uint8_t *put_varint_before(uint8_t *end, uint64_t value)
{
	end -= varint_length(value);
	varint_put(end, value);
	return end;
}

int btree_add_integers(struct btree *tree, int64_t rowid, const int64_t *values, size_t count,
		       uint32_t nulls, struct prec_error *err)
{
	struct level *leaf = tree->levels;
	uint8_t record[9 * (MAX_INTEGERS + 1)];
	bool is_sure_to_fit = fits(leaf, 9 * count + 2 * VARINT_MAX_BYTES);
	uint8_t *end = is_sure_to_fit ? leaf->page + leaf->content_start : record + sizeof(record);
	uint8_t *start = put_integers(end, values, count, nulls);

	if (!is_sure_to_fit)
		return btree_add_row(tree, rowid, start, end - start, err);
	new_cell(leaf, end - put_varint_before(put_varint_before(start, rowid), end - start));
	tree->last_rowid = rowid;
	return 0;
}

int btree_add_entry(struct btree *tree, const int64_t *key, int64_t rowid, struct prec_error *err)
{
	struct level *leaf = tree->levels;

	/* Unlike a table, an index keeps the entry that divides two pages in their parent alone. */
	if (!fits(leaf, MAX_ENTRY_BYTES)) {
		uint8_t last[MAX_ENTRY_BYTES];

		if (promote(tree, 0, last, take_last_cell(leaf, last), err))
			return -1;
	}
	uint8_t *end = leaf->page + leaf->content_start;
	uint8_t *start = put_integers(end, (int64_t[]){ key ? *key : 0, rowid }, 2, !key);

	start[-1] = (uint8_t)(end - start);
	new_cell(leaf, end - start + 1);
	return 0;
}

/* The size of a cell that is in the file; 0 if it is not of the kind that this code writes. */
static size_t measure_cell(struct btree *tree, bool is_leaf, const uint8_t *cell)
{
	size_t start = is_leaf ? 0 : 4;
	uint64_t number, rowid;
	size_t size = start + varint_get(cell + start, &number);

	if (tree->kind == PAGE_INDEX)
		return number < MAX_ENTRY_BYTES - VARINT_MAX_BYTES ? size + number : 0;
	if (!is_leaf)
		return size;
	size_t local = local_size(tree->pages->page_size, number);

	size += varint_get(cell + size, &rowid) + local + (local < number ? 4 : 0);
	tree->last_rowid = (int64_t)rowid;
	return size;
}

/* Repack the cells of @stored, which has slack after it for measure_cell(), into @level. */
static int load_level(struct btree *tree, struct level *level, const uint8_t *stored,
		      struct prec_error *err)
{
	size_t count = prec_load16(stored + PAGE_CELL_COUNT, true);

	if (stored[0] != level->page[0])
		return fail_damaged(tree->pages, err);
	for (size_t i = 0; i < count; i++) {
		size_t at = prec_load16(stored + level->header_size + 2 * i, true);
		size_t size = at < tree->pages->page_size
				      ? measure_cell(tree, level == tree->levels, stored + at)
				      : 0;

		if (!size || at + size > tree->pages->page_size || !fits(level, size))
			return fail_damaged(tree->pages, err);
		memcpy(new_cell(level, size), stored + at, size);
	}
	return 0;
}

/* Load the right edge from page @number down, @above levels below the root. */
static int load_edge(struct btree *tree, uint32_t number, size_t above, struct prec_error *err)
{
	struct page_file *pages = tree->pages;

	if (number < 2 || above == MAX_LEVELS)
		return fail_damaged(pages, err);
	uint8_t *stored = calloc(1, pages->page_size + MAX_ENTRY_BYTES);

	if (!stored)
		return prec_fail_memory(err);
	int result = read_at(pages, stored, pages->page_size, offset_of(pages, number), err);

	if (!above)
		tree->kind = stored[0] & 1 ? PAGE_TABLE : PAGE_INDEX;
	if (!result && !(stored[0] & PAGE_LEAF))
		result = load_edge(tree, prec_load32(stored + PAGE_RIGHT_CHILD, true), above + 1,
				   err);
	if (!result)
		result = add_level(tree, err);
	if (!result) {
		struct level *level = &tree->levels[tree->level_count - 1];

		/* The root's page is kept for whichever level ends up on top. */
		level->number = above ? number : 0;
		result = load_level(tree, level, stored, err);
	}
	free(stored);
	return result;
}

int btree_open(struct page_file *pages, uint32_t root, struct btree **ret, struct prec_error *err)
{
	struct btree *tree = calloc(1, sizeof(*tree));

	if (!tree)
		return prec_fail_memory(err);
	tree->pages = pages;
	tree->root = root;
	if (load_edge(tree, root, 0, err)) {
		btree_destroy(tree);
		return -1;
	}
	*ret = tree;
	return 0;
}

int btree_finish(struct btree *tree, struct prec_error *err)
{
	uint32_t child = 0;

	tree->levels[tree->level_count - 1].number = tree->root;
	for (size_t i = 0; i < tree->level_count; i++) {
		if (i)
			prec_store(tree->levels[i].page + PAGE_RIGHT_CHILD, 4, child, true);
		if (emit(tree, &tree->levels[i], &child, err))
			return -1;
	}
	return 0;
}

void btree_destroy(struct btree *tree)
{
	for (size_t i = 0; tree && i < tree->level_count; i++)
		free(tree->levels[i].page);
	free(tree);
}
