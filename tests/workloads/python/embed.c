/* embed SCRIPT...: runs each text in a new interpreter, from a function of its own. */
#include <stddef.h>

void Py_Initialize(void);
void Py_Finalize(void);
int PyRun_SimpleStringFlags(const char *script, void *flags);

__attribute__((noinline)) static int run_script(const char *script)
{
	return PyRun_SimpleStringFlags(script, NULL);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		Py_Initialize();
		if (run_script(argv[i]))
			return 1;
		Py_Finalize();
	}
	return 0;
}
