/* Calls into the C library through several stubs, one of a function whose address is taken too. */
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
	int (*volatile pointer)(const char *) = atoi;
	long sum = pointer("0") + getppid();

	for (int i = 0; i < 30000000; i++)
		sum += abs(i);
	return sum + atoi("0") < 0;
}
