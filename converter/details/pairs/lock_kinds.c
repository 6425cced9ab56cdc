#include "converter/details/pairs/lock_kinds.h"

enum {
	/* Further out than this, a function is more likely to be the program's than the lock's. */
	MAX_FRAMES = 8,
	/* Nearly all mutexes hold this while they have waiters. */
	CONTENDED = 2,
};

static const struct lock_kind mutex = { "mutex", true }, rwlock = { "rwlock", true },
			      other = { "other", true }, condition = { "condition", false },
			      semaphore = { "semaphore", false }, join = { "join", false },
			      barrier = { "barrier", false }, park = { "park", false };

/* Parts of the names in the C library, C++'s, Rust's and Go's. */
static const struct {
	const char *part;
	const struct lock_kind *kind;
} clues[] = {
	{ "pthread_cond_", &condition },
	{ "cnd_wait", &condition },
	{ "cnd_timedwait", &condition },
	{ "Condvar", &condition },
	{ "_M_futex_wait_until", &condition },
	{ "std::__atomic_wait", &condition },
	{ "pthread_rwlock_", &rwlock },
	{ "RwLock", &rwlock },
	{ "pthread_mutex_", &mutex },
	{ "mtx_lock", &mutex },
	{ "Mutex", &mutex },
	{ "runtime.lock", &mutex },
	{ "sem_wait", &semaphore },
	{ "sem_timedwait", &semaphore },
	{ "sem_clockwait", &semaphore },
	{ "pthread_join", &join },
	{ "pthread_clockjoin", &join },
	{ "thread::join", &join },
	{ "barrier_wait", &barrier },
	{ "Parker", &park },
	{ "runtime.note", &park },
};

static const struct sym_function *function_at(const struct conversion *c, uint32_t node)
{
	const struct stack_tree *tree = &c->output->tree;

	return catalog_function(tree->catalog, tree_function(tree, tree->nodes[node].frame));
}

static const struct lock_kind *kind_by_names(const struct conversion *c, uint32_t node,
					     bool *is_musl)
{
	for (int frames = 0; node && frames < MAX_FRAMES;
	     node = c->output->tree.nodes[node].parent) {
		const struct sym_function *function = function_at(c, node);

		if (!function || function->module->kind != SYM_KIND_FILE)
			continue;
		frames++;
		*is_musl |= strstr(function->module->name, "musl") != NULL;
		for (size_t i = 0; function->name && i < PREC_COUNT_OF(clues); i++)
			if (strstr(function->name, clues[i].part))
				return clues[i].kind;
	}
	return NULL;
}

const struct lock_kind *lock_kind_of(const struct conversion *c, uint32_t stack, uint32_t op,
				     uint32_t value, const struct lock_kind **known)
{
	const struct task *awaited =
		op & FUTEX_OP_IS_PRIVATE ? NULL : conversion_find_thread(c, (int32_t)value);
	uint32_t command = op & FUTEX_OP_MASK;
	bool is_musl = false;
	const struct lock_kind *named =
		kind_by_names(c, stack ? c->output->tree.stacks[stack].node : 0, &is_musl);

	/* In glibc, this is so even within a condition's wait, which ends by taking the mutex. */
	if (command == FUTEX_OP_LOCK_PI || command == FUTEX_OP_LOCK_PI2 ||
	    (command == FUTEX_OP_WAIT && value == CONTENDED && !is_musl))
		return &mutex;
	if (named)
		return *known = named;
	if (value && awaited && awaited->process == c->origin->task->process)
		return &join;
	if (*known)
		return *known;
	/* A lock that holds 0 is free. */
	return command != FUTEX_OP_WAIT && !value ? &condition : &other;
}
