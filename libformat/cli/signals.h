/* Dying of a signal without leaving temporary files. rec takes its signals in its own loop. */
#pragma once

/* Call it before there is a second thread. A limit on the size of files becomes a failed write. */
void signals_init(void);

/* Have a fatal signal remove @path, until that is forgotten. Call both on one thread at a time. */
void signals_remove_file(const char *path);
void signals_forget_file(const char *path);

/* Remove those files now. Safe in a signal handler. */
void signals_clean_up(void);

/* The same, and then die of signal @number. */
void signals_die(int number);

/* Give the fatal signals that have the handler @from another. */
void signals_replace(void (*from)(int), void (*to)(int));

/* For a program that reads files through mappings: fail with a message if one shrinks. */
void signals_explain_bus_errors(void);
