/* A terminal with no screen: it hosts one program, keeps its recent output, answers its probes
 * and reports its exit. This is all that Python sees; binding.py hands the declarations to cffi.
 *
 * Ownership. `term_open` keeps nothing that it is given but `log_fd`, which stays the caller's
 * and must stay open until `term_close`. The terminal owns its child and its descriptors, and
 * never waits for another child.
 *
 * Threading. Each terminal runs two threads, which block all signals and never call Python: one
 * reads the output, one waits for the exit. Any thread may call any function, but no call may
 * overlap or follow `term_close`.
 *
 * Lifetime. Only the host holds the pty's master, so its death hangs up on the program.
 */
#ifndef TERMINAL_H
#define TERMINAL_H

#include <stddef.h>

struct term_program {
    char **argv; /* argv[0] is a path */
    char **envp;
    const char *cwd;
    const char *input; /* a file for stdin, or NULL for the keyboard */
    unsigned short columns, rows;
    size_t scrollback; /* bytes of output to keep; above zero */
    int log_fd;        /* gets a copy of all output, or -1 */
};

enum term_step { TERM_PTY, TERM_INPUT, TERM_CWD, TERM_EXEC };

struct term_failure {
    enum term_step step;
    int error; /* an errno */
};

struct term;

/* Returns once the program is executing, or returns NULL and fills in `failure`. */
struct term *term_open(const struct term_program *program, struct term_failure *failure);

int term_pid(const struct term *term);

/* Gets a byte whenever there is new output. The caller empties it; it never blocks. */
int term_changed_fd(const struct term *term);

/* Becomes readable when the program has ended and all that it wrote has been kept. */
int term_ended_fd(const struct term *term);

/* Copy the scrollback to `out`, which has room for all of it, and return its length. `total` gets
 * the number of bytes that the program has ever written. */
size_t term_output(struct term *term, char *out, unsigned long long *total);

/* Change the size, which signals the program. Probes are still answered with the first. */
void term_resize(struct term *term, unsigned short columns, unsigned short rows);

/* Never blocks: what a program that has stopped reading has no room for is dropped. */
void term_type(struct term *term, const char *keys, size_t count);

/* Send SIGTERM, unless the program has ended. */
void term_terminate(struct term *term);

/* Kill the program's process group, unless it has ended, and wait for the end. Returns the exit
 * code, negative for a signal; 255 if the host reaped the child itself or ignores SIGCHLD.
 * It may be called again, but not from two threads at once. */
int term_finish(struct term *term);

/* Finish, and free everything. */
void term_close(struct term *term);

#endif
