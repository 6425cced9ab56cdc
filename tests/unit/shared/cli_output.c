/* Outputs that appear whole or not at all. A loop's two runs are with no name, and with one. */
#include "libformat/base/io.h"
#include "libformat/cli/output.h"
#include "libformat/cli/signals.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = P_tmpdir "/output.XXXXXX";
static struct output out;
static struct prec_error err;

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	(void)st, (void)type, (void)place;
	return remove(path);
}

static void remove_folder(void)
{
	nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* Each test is a process of its own. */
static void enter_folder(void)
{
	ck_assert(mkdtemp(folder) && chdir(folder) == 0);
	atexit(remove_folder);
}

static void begin(const char *path, bool named, const char *text)
{
	ck_assert_msg(!output_open(&out, path, named ? OUTPUT_NAMED : 0, &err), "%s", err.cause);
	ck_assert_int_eq(prec_write_all(out.fd, text, strlen(text)), 0);
}

static void write_whole(const char *path, bool named, const char *text)
{
	begin(path, named, text);
	ck_assert_msg(!output_commit(&out, &err), "%s", err.cause);
	output_close(&out);
}

/* @expected has NAME=CONTENTS and a space for each file in the folder. */
static void assert_files(const char *expected)
{
	struct prec_buf listing = { 0 }, contents = { 0 };
	glob_t names = { 0 };

	glob("*", 0, NULL, &names);
	for (size_t i = 0; i < names.gl_pathc; i++) {
		ck_assert_int_eq(prec_read_file(names.gl_pathv[i], 100, &contents), 0);
		prec_buf_printf(&listing, "%s=%s ", names.gl_pathv[i], (char *)contents.data);
	}
	ck_assert_str_eq(prec_buf_cstr(&listing), expected);
	globfree(&names);
	prec_buf_free(&listing);
	prec_buf_free(&contents);
}

TEST_LOOP(a_commit_is_private_and_keeps_the_previous_file, 2)
{
	struct stat st;

	enter_folder();
	umask(0);
	write_whole("out", _i, "1");
	write_whole("out", _i, "2");
	write_whole("out", _i, "3");
	assert_files("out=3 out.old=2 ");
	ck_assert(stat("out", &st) == 0 && (st.st_mode & 0777) == 0600);
}

TEST_LOOP(closing_without_a_commit_changes_nothing, 2)
{
	enter_folder();
	write_whole("out", _i, "whole");
	begin("out", _i, "half");
	output_close(&out);
	assert_files("out=whole ");
}

TEST_LOOP(a_published_file_stays_and_goes_on_growing, 2)
{
	enter_folder();
	begin("out", _i, "first");
	ck_assert_int_eq(output_publish(&out, &err), 0);
	assert_files("out=first ");
	ck_assert(!prec_write_all(out.fd, "+", 1) && !output_commit(&out, &err));
	output_close(&out);
	assert_files("out=first+ ");
}

TEST_LOOP(a_fatal_signal_leaves_no_file, 2)
{
	int status;

	enter_folder();
	if (fork() == 0) {
		signal(SIGTERM, SIG_DFL);
		signals_init();
		begin("out", _i, "half");
		raise(SIGTERM);
		_exit(0);
	}
	ck_assert(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
	assert_files("");
}

TEST(an_input_is_safe_under_any_name)
{
	static const char *const names[] = { "in.old", "link", "in", "dir/data", "dir/data.3" };

	enter_folder();
	write_whole("in", false, "1");
	write_whole("in", false, "2");
	ck_assert(symlink("in.old", "link") == 0 && mkdir("dir", 0700) == 0);
	ck_assert(!protect_input("in.old", &err) && !protect_input("dir", &err));
	write_whole("dir/data", false, "PERFILE2");
	for (size_t i = 0; i < PREC_COUNT_OF(names); i++) {
		ck_assert_msg(output_open(&out, names[i], 0, &err), "%s", names[i]);
		ck_assert_ptr_nonnull(strstr(err.cause, "is an input"));
	}
	write_whole("dir/other", false, "");
	write_whole("dir/data.db", false, "");
}

TEST(a_fifo_is_written_in_place_but_takes_no_database)
{
	char got[8] = "";

	enter_folder();
	ck_assert_int_eq(mkfifo("fifo", 0600), 0);
	int reader = open("fifo", O_RDONLY | O_NONBLOCK);

	write_whole("fifo", false, "text");
	ck_assert(read(reader, got, sizeof(got)) == 4 && !strcmp(got, "text"));
	ck_assert_int_eq(output_open(&out, "fifo", OUTPUT_DATABASE, &err), -1);
	ck_assert_ptr_nonnull(strstr(err.cause, "regular file"));
}

TEST(a_commit_notices_a_failed_write_through_stdio)
{
	ck_assert_int_eq(output_open(&out, "/dev/full", OUTPUT_STDIO, &err), 0);
	fputs("text", out.file);
	ck_assert_int_eq(output_commit(&out, &err), -1);
	ck_assert_ptr_nonnull(strstr(err.cause, "No space"));
	output_close(&out);
}
