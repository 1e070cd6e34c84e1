#include "terminal.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"
#include "ring.h"
#include "child.h"

enum { READ, WRITE };
enum {
    CHUNK = 16 * 1024,
    PTY_BACKLOG = 256 * 1024, /* more than any kernel holds for a pty */
    EXIT_UNKNOWN = 255,
};

struct term {
    pid_t pid;
    int master;
    int reaped_pipe[2];                 /* waiter to reader */
    int changed_pipe[2], ended_pipe[2]; /* reader to host */
    pthread_t threads[2];
    int thread_count;

    /* The reader's own. */
    struct probe_scanner scanner;
    int log_fd;

    pthread_mutex_t lock; /* guards the rest */
    bool reaped;          /* from then on, `pid` may be another process's */
    int exit_code;
    unsigned long long total; /* bytes of output */
    struct ring scrollback;
    char storage[];
};

static bool write_all(int fd, const char *bytes, size_t count) {
    while (count > 0) {
        ssize_t written = write(fd, bytes, count);
        if (written < 0) return false;
        bytes += written;
        count -= (size_t)written;
    }
    return true;
}

/* A pipe that is too full for this is readable already. */
static void notify(const int pipe[2]) { write_all(pipe[WRITE], "", 1); }

static void send_signal(struct term *term, pid_t target, int number) {
    pthread_mutex_lock(&term->lock);
    if (!term->reaped) kill(target, number);
    pthread_mutex_unlock(&term->lock);
}

/* The waiter. The pty cannot tell of the exit, since a grandchild may keep it open. */

static void *await_exit(void *argument) {
    struct term *term = argument;
    for (bool reaped = false; !reaped;) {
        /* Sleep without reaping, then reap under the lock, so no signal meets a reused pid. */
        siginfo_t info;
        waitid(P_PID, (id_t)term->pid, &info, WEXITED | WNOWAIT);

        pthread_mutex_lock(&term->lock);
        int status; /* macOS wakes us for a stop too, until WUNTRACED has collected it */
        pid_t found = waitpid(term->pid, &status, WNOHANG | WUNTRACED);
        reaped = term->reaped = found < 0 || (found > 0 && !WIFSTOPPED(status));
        if (reaped && found > 0)
            term->exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
        pthread_mutex_unlock(&term->lock);
    }
    notify(term->reaped_pipe);
    return NULL;
}

/* The reader. */

static void answer_probe(void *term, const char *answer, size_t length) {
    term_type(term, answer, length);
}

/* Take in one chunk of output. Returns what `read` did. */
static ssize_t absorb(struct term *term) {
    char chunk[CHUNK];
    ssize_t count = read(term->master, chunk, sizeof chunk);
    if (count <= 0) return count;

    probe_scan(&term->scanner, chunk, (size_t)count, answer_probe, term);
    /* A full disk ends the log, not the run. */
    if (term->log_fd >= 0 && !write_all(term->log_fd, chunk, (size_t)count)) term->log_fd = -1;
    pthread_mutex_lock(&term->lock);
    ring_append(&term->scrollback, chunk, (size_t)count);
    term->total += (size_t)count;
    pthread_mutex_unlock(&term->lock);
    notify(term->changed_pipe);
    return count;
}

static void *read_output(void *argument) {
    struct term *term = argument;
    struct pollfd watched[] = {{term->master, POLLIN, 0}, {term->reaped_pipe[READ], POLLIN, 0}};
    struct pollfd *output = &watched[0], *reaped = &watched[1];

    while (!reaped->revents) {
        if (poll(watched, 2, -1) < 0 || !output->revents) continue;
        ssize_t count = absorb(term);
        /* Once nobody has the pty open, Linux says EIO and macOS says end of file. */
        if (count == 0 || (count < 0 && errno != EAGAIN)) output->fd = -1;
    }
    /* The last words. There is a limit because a grandchild could go on writing for ever. */
    for (ssize_t left = PTY_BACKLOG, count; left > 0 && (count = absorb(term)) > 0;) left -= count;
    notify(term->ended_pipe);
    return NULL;
}

/* The host's side. */

static int start_thread(struct term *term, void *(*run)(void *)) {
    int error = pthread_create(&term->threads[term->thread_count], NULL, run, term);
    if (!error) term->thread_count++;
    return error;
}

static bool start(struct term *term, const struct term_program *program,
                  struct term_failure *failure) {
    if (child_pipe(term->reaped_pipe) < 0 || child_pipe(term->changed_pipe) < 0 ||
        child_pipe(term->ended_pipe) < 0) {
        *failure = (struct term_failure){TERM_PTY, errno};
        return false;
    }
    term->pid = child_spawn(program, &term->master, failure);
    if (term->pid < 0) return false;

    term->reaped = false;
    int error = start_thread(term, read_output);
    if (!error) error = start_thread(term, await_exit);
    if (!error) return true;

    *failure = (struct term_failure){TERM_PTY, error};
    kill(-term->pid, SIGKILL);
    await_exit(term);
    return false;
}

struct term *term_open(const struct term_program *program, struct term_failure *failure) {
    struct term *term = malloc(sizeof *term + program->scrollback);
    if (!term) {
        *failure = (struct term_failure){TERM_PTY, ENOMEM};
        return NULL;
    }
    *term = (struct term){
        .master = -1,
        .reaped_pipe = {-1, -1},
        .changed_pipe = {-1, -1},
        .ended_pipe = {-1, -1},
        .scanner = {.columns = program->columns, .rows = program->rows},
        .log_fd = program->log_fd,
        .reaped = true, /* there is no child yet */
        .exit_code = EXIT_UNKNOWN,
        .scrollback = {.bytes = term->storage, .capacity = program->scrollback},
    };
    pthread_mutex_init(&term->lock, NULL);

    sigset_t all, previous; /* the child and both threads inherit the mask */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    bool started = start(term, program, failure);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);

    if (started) return term;
    term_close(term);
    return NULL;
}

int term_pid(const struct term *term) { return term->pid; }

int term_changed_fd(const struct term *term) { return term->changed_pipe[READ]; }

int term_ended_fd(const struct term *term) { return term->ended_pipe[READ]; }

size_t term_output(struct term *term, char *out, unsigned long long *total) {
    pthread_mutex_lock(&term->lock);
    *total = term->total;
    size_t length = ring_copy(&term->scrollback, out);
    pthread_mutex_unlock(&term->lock);
    return length;
}

void term_resize(struct term *term, unsigned short columns, unsigned short rows) {
    ioctl(term->master, TIOCSWINSZ, &(struct winsize){.ws_row = rows, .ws_col = columns});
}

void term_type(struct term *term, const char *keys, size_t count) {
    write_all(term->master, keys, count);
}

void term_terminate(struct term *term) { send_signal(term, term->pid, SIGTERM); }

int term_finish(struct term *term) {
    send_signal(term, -term->pid, SIGKILL);
    while (term->thread_count > 0) pthread_join(term->threads[--term->thread_count], NULL);
    return term->exit_code;
}

void term_close(struct term *term) {
    term_finish(term);
    close(term->master);
    for (int end = READ; end <= WRITE; end++) {
        close(term->reaped_pipe[end]);
        close(term->changed_pipe[end]);
        close(term->ended_pipe[end]);
    }
    pthread_mutex_destroy(&term->lock);
    free(term);
}
