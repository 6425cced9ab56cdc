/* maps_and_forks MAPPINGS CHILDREN: maps code so often, then forks children that each map more. */
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static bool map_code(int fd)
{
	return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED;
}

int main(int argc, char **argv)
{
	int fd = open(argv[0], O_RDONLY | O_CLOEXEC);

	if (argc != 3)
		return 2;
	for (long left = strtol(argv[1], NULL, 10); left--;)
		if (!map_code(fd))
			return 1;
	for (long left = strtol(argv[2], NULL, 10); left--; wait(NULL))
		if (!fork())
			_exit(!map_code(fd));
	return 0;
}
