#include "libformat/recording/mapped.h"

#include "libformat/base/limits.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	RELEASE_BYTES = 16 << 20,
	/* An overwritten record can claim any size, and must still end inside the mapping. */
	SLACK_BYTES = PREC_MAX_RECORD_BYTES,
};

void prec_mapped_open(struct prec_mapped *mapped, int fd, uint64_t size)
{
	struct rlimit limit;

	/* Where addresses are scarce, the mapping would take those that the heap needs. */
	if (sizeof(size_t) < sizeof(size) || getrlimit(RLIMIT_AS, &limit) ||
	    limit.rlim_cur != RLIM_INFINITY)
		return;
	void *start = mmap(NULL, size + SLACK_BYTES, PROT_READ, MAP_SHARED, fd, 0);

	if (start != MAP_FAILED)
		*mapped = (struct prec_mapped){ fd, { start, size } };
}

void prec_mapped_close(struct prec_mapped *mapped)
{
	if (mapped->file.data)
		munmap((void *)mapped->file.data, mapped->file.size + SLACK_BYTES);
	*mapped = (struct prec_mapped){ 0 };
}

void prec_mapped_spend(struct prec_mapped_spent *spent, struct prec_bytes part)
{
	if (!spent->size || part.data < spent->from)
		spent->from = part.data;
	if (!spent->size || part.data + part.size > spent->to)
		spent->to = part.data + part.size;
	spent->size += part.size;
}

struct prec_mapped_spent prec_mapped_collect(struct prec_mapped_spent *spent)
{
	struct prec_mapped_spent collected = { 0 };

	if (spent->size >= RELEASE_BYTES) {
		collected = *spent;
		spent->size = 0;
	}
	return collected;
}

void prec_mapped_release(struct prec_mapped_spent spent)
{
	if (!spent.size)
		return;
	const uint8_t *from = spent.from - (uintptr_t)spent.from % (size_t)sysconf(_SC_PAGESIZE);

	madvise((void *)from, spent.to - from, MADV_DONTNEED);
}
