/*
 * store [ROUNDS]: a small key-value store, for the cookbook's questions. Two threads insert into a
 * tree under one lock. After each round, main() compacts the tree and sleeps in flush().
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define INSERTS 40000
#define WRITERS 2

struct node {
	unsigned long key;
	struct node *children[2];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct node *root;
static volatile unsigned long sink;

__attribute__((always_inline)) static inline unsigned long hash(unsigned long key)
{
	for (int i = 0; i < 100; i++)
		key = (key ^ key >> 29) * 0xbf58476d1ce4e5b9 + 1;
	return key;
}

__attribute__((noinline)) static void insert(unsigned long key)
{
	struct node *node = malloc(sizeof(*node)), **place = &root;

	if (!node)
		exit(1);
	*node = (struct node){ .key = hash(key) };
	pthread_mutex_lock(&lock);
	while (*place)
		place = &(*place)->children[(*place)->key < node->key];
	*place = node;
	pthread_mutex_unlock(&lock);
}

static void *writer(void *unused)
{
	pthread_setname_np(pthread_self(), "writer");
	for (unsigned long i = 0; i < INSERTS; i++)
		insert((unsigned long)gettid() * INSERTS + i);
	return unused;
}

__attribute__((noinline)) static void compact(struct node *node)
{
	if (!node)
		return;
	compact(node->children[0]);
	compact(node->children[1]);
	sink += hash(node->key);
	free(node);
}

__attribute__((noinline)) static void flush(void)
{
	if (open("/nonexistent/store.conf", O_RDONLY) < 0)
		usleep(20000);
}

int main(int argc, char **argv)
{
	for (int round = argc > 1 ? atoi(argv[1]) : 10; round > 0; round--) {
		pthread_t threads[WRITERS];

		for (int i = 0; i < WRITERS; i++)
			if (pthread_create(&threads[i], NULL, writer, NULL))
				return 1;
		for (int i = 0; i < WRITERS; i++)
			pthread_join(threads[i], NULL);
		compact(root);
		root = NULL;
		flush();
	}
	return 0;
}
