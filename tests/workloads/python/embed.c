/* embed SCRIPT: runs that text in the libpython that it is linked with, from a function of its own.
 */
#include <stddef.h>

void Py_Initialize(void);
int PyRun_SimpleStringFlags(const char *script, void *flags);

__attribute__((noinline)) static int run_script(const char *script)
{
	return PyRun_SimpleStringFlags(script, NULL);
}

int main(int argc, char **argv)
{
	Py_Initialize();
	return argc != 2 || run_script(argv[1]);
}
