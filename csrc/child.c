#include "child.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __APPLE__
#include <util.h>
#else
#include <pty.h>
#include <sys/syscall.h>
#endif

enum {
    FIRST_PRIVATE_FD = STDERR_FILENO + 1,
    FD_MARGIN = 1024, /* for what other threads open between our look and the fork */
};

/* In a host whose stdout is closed, a new descriptor would take its number and all it prints. */
static int make_private(int fd) {
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_PRIVATE_FD);
    if (moved >= 0) fcntl(moved, F_SETFL, O_NONBLOCK);
    close(fd);
    return moved;
}

int child_pipe(int ends[2]) {
    if (pipe(ends) < 0) return -1;
    ends[0] = make_private(ends[0]);
    ends[1] = make_private(ends[1]);
    if (ends[0] >= 0 && ends[1] >= 0) return 0;
    close(ends[0] >= 0 ? ends[0] : ends[1]);
    ends[0] = ends[1] = -1;
    errno = EMFILE;
    return -1;
}

/* Above every open descriptor. The limit itself can be a million or endless, and Darwin can close
 * them only one by one. */
static int fd_ceiling(void) {
    int highest = 0;
    DIR *listing = opendir("/dev/fd");
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (atoi(entry->d_name) > highest) highest = atoi(entry->d_name);
    if (listing) closedir(listing);
    return highest + FD_MARGIN;
}

/* From here to `become`, the code runs after the fork: async-signal-safe calls only. */

static void close_from(int first, int limit) {
#if defined(SYS_close_range) && !defined(AS_ON_DARWIN)
    if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
#endif
    for (int fd = first; fd < limit; fd++) close(fd);
}

static void reset_signals(void) {
    struct sigaction standard = {.sa_handler = SIG_DFL};
    for (int number = 1; number < NSIG; number++) sigaction(number, &standard, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void fail(int report, enum term_step step) {
    struct term_failure failure = {step, errno};
    _exit(write(report, &failure, sizeof failure) < 0 ? 126 : 127);
}

static _Noreturn void become(const struct term_program *program, int report, int fd_limit) {
    if (dup2(report, FIRST_PRIVATE_FD) < 0) fail(report, TERM_PTY);
    report = FIRST_PRIVATE_FD;
    fcntl(report, F_SETFD, FD_CLOEXEC);
    close_from(report + 1, fd_limit);

    if (program->input) {
        int input = open(program->input, O_RDONLY | O_CLOEXEC);
        if (input < 0 || dup2(input, STDIN_FILENO) < 0) fail(report, TERM_INPUT);
    } else {
        /* Nobody is at this keyboard, so a helper that opens /dev/tty fails instead of waiting. */
        ioctl(STDIN_FILENO, TIOCEXCL);
    }
    if (chdir(program->cwd) < 0) fail(report, TERM_CWD);
    reset_signals();
    execve(program->argv[0], program->argv, program->envp);
    fail(report, TERM_EXEC);
}

/* A successful exec closes the pipe; a failed step is written to it. */
static int has_failed(int report, struct term_failure *failure) {
    struct pollfd ready = {.fd = report, .events = POLLIN};
    while (poll(&ready, 1, -1) < 0 && errno == EINTR) continue;
    return read(report, failure, sizeof *failure) > 0;
}

pid_t child_spawn(const struct term_program *program, int *master, struct term_failure *failure) {
    struct winsize size = {.ws_col = program->columns, .ws_row = program->rows};
    int fd_limit = fd_ceiling();
    int report[2];
    if (child_pipe(report) < 0) {
        *failure = (struct term_failure){TERM_PTY, errno};
        return -1;
    }

    int pty = -1;
    pid_t pid = forkpty(&pty, NULL, NULL, &size);
    if (pid == 0) become(program, report[1], fd_limit);
    if (pid > 0) pty = make_private(pty);
    *failure = (struct term_failure){TERM_PTY, errno};
    close(report[1]);
    int failed = pid < 0 || pty < 0 || has_failed(report[0], failure);
    close(report[0]);

    if (!failed) {
        *master = pty;
        return pid;
    }
    if (pid > 0) {
        close(pty);
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    return -1;
}
