/* Drives csrc/ without Python, so that the sanitizers see all of it. Usage: harness TEST SEED */
#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "probe.h"
#include "ring.h"
#include "terminal.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { ROUNDS = 5000, TEXT_MAX = 4096, SCROLLBACK = 1000 };

static size_t below(size_t limit) { return (size_t)rand() % limit; }

struct text {
    size_t length;
    char bytes[TEXT_MAX];
};

static void append(void *context, const char *bytes, size_t count) {
    struct text *text = context;
    assert(text->length + count <= TEXT_MAX);
    memcpy(text->bytes + text->length, bytes, count);
    text->length += count;
}

static void assert_same(const struct text *a, const struct text *b) {
    assert(a->length == b->length && memcmp(a->bytes, b->bytes, a->length) == 0);
}

/* The answers to `output`, when it comes in reads of at most `longest` bytes. */
static struct text scan(const struct text *output, size_t longest) {
    struct probe_scanner scanner = {.columns = 120, .rows = 40};
    struct text answers = {0};
    for (size_t at = 0, count; at < output->length; at += count) {
        size_t left = output->length - at;
        count = longest >= left ? left : below(longest + 1);
        probe_scan(&scanner, output->bytes + at, count, append, &answers);
    }
    return answers;
}

/* Each probe gets its answer and nothing else does, in any order and however it is split. */
static void test_probes(void) {
    static const char *const CASES[][2] = {
        {"\033[c", "\033[?62;22c"},
        {"\033[0c", "\033[?62;22c"},
        {"\033[>c", "\033[>1;10;0c"},
        {"\033[>0q", "\033P>|claude-tmux\033\\"},
        {"\033[5n", "\033[0n"},
        {"\033[6n", "\033[1;1R"},
        {"\033[?6n", "\033[?1;1R"},
        {"\033[14t", "\033[4;640;960t"},
        {"\033[16t", "\033[6;16;8t"},
        {"\033[18t", "\033[8;40;120t"},
        {"\033[?2026$p", "\033[?2026;0$y"},
        {"\033[12\033[5n", "\033[0n"},
        {"\033[?u", ""},
        {"\033[?$p", ""},
        {"\033[16n", ""},
        {"\033c", ""},
        {"[c 6n\r\n", ""},
        {"\033]11;?\a", ""},
        {"\033[38;2;255;255;255;48;2;0;0;0c", ""},
    };
    for (int round = 0; round < ROUNDS; round++) {
        struct text output = {0}, expected = {0};
        for (size_t n = below(20); n > 0; n--) {
            const char *const *chosen = CASES[below(COUNT(CASES))];
            append(&output, chosen[0], strlen(chosen[0]));
            append(&expected, chosen[1], strlen(chosen[1]));
        }
        struct text answers = scan(&output, 1 + below(30));
        assert_same(&answers, &expected);
        assert(scan(&answers, TEXT_MAX).length == 0); /* an echo starts no loop */
    }
}

/* Noise gets the same answers whole as in pieces. */
static void test_noise(void) {
    static const char *const LIKELY[] = {
        "\033[", "\033", "?", ">", "0", "6", "1234567", "$p", "c", "n",
    };
    for (int round = 0; round < ROUNDS; round++) {
        struct text output = {0};
        for (size_t n = below(200); n > 0; n--) {
            char any = (char)rand();
            const char *likely = LIKELY[below(COUNT(LIKELY))];
            if (below(8)) append(&output, likely, strlen(likely));
            else append(&output, &any, 1);
        }
        struct text whole = scan(&output, TEXT_MAX), split = scan(&output, 3);
        assert_same(&whole, &split);
    }
}

/* The ring always holds the tail of all that it was given. */
static void test_ring(void) {
    for (int round = 0; round < ROUNDS; round++) {
        size_t capacity = 1 + below(40);
        struct ring ring = {.bytes = malloc(capacity), .capacity = capacity};
        char *out = malloc(capacity), piece[100];
        struct text all = {0};
        for (int step = 0; step < 10; step++) {
            size_t count = below(below(2) ? 10 : sizeof piece);
            for (size_t i = 0; i < count; i++) piece[i] = (char)rand();
            append(&all, piece, count);
            ring_append(&ring, piece, count);
            size_t kept = all.length < capacity ? all.length : capacity;
            assert(ring_copy(&ring, out) == kept);
            assert(memcmp(out, all.bytes + all.length - kept, kept) == 0);
        }
        free(ring.bytes);
        free(out);
    }
}

static struct term *open_shell(char *shell, char *script, struct term_failure *failure) {
    char *argv[] = {shell, "-c", script, NULL}, *envp[] = {"PATH=/usr/bin:/bin", NULL};
    struct term_program program = {argv, envp, "/", NULL, 80, 24, SCROLLBACK, -1};
    return term_open(&program, failure);
}

static int is_readable(int fd, int timeout) {
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout) > 0;
}

static void *use_terminals(void *unused) {
    struct term_failure failure;
    char out[SCROLLBACK];
    unsigned long long total;

    assert(!open_shell("/no/such", "", &failure));
    assert(failure.step == TERM_EXEC && failure.error == ENOENT);

    struct term *term = open_shell("/bin/sh", "yes | head -n 20000; printf end; exit 3", &failure);
    while (!is_readable(term_ended_fd(term), 0)) term_output(term, out, &total);
    assert(term_output(term, out, &total) == SCROLLBACK && total == 60003);
    assert(memcmp(out + SCROLLBACK - 3, "end", 3) == 0);
    term_resize(term, 40, 10);
    term_terminate(term);
    assert(term_finish(term) == 3);
    term_close(term);

    term = open_shell("/bin/sh", "while :; do printf '\\033[6n'; done", &failure);
    assert(is_readable(term_changed_fd(term), -1));
    for (int i = 0; i < 1000; i++) term_type(term, "\r", 1);
    term_terminate(term);
    assert(is_readable(term_ended_fd(term), -1) && term_finish(term) == -SIGTERM);
    term_close(term);

    term = open_shell("/bin/sh", "yes", &failure);
    assert(term_finish(term) == -SIGKILL);
    term_close(term);
    return unused;
}

/* Whole terminals, from several threads at once. */
static void test_terminals(void) {
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_create(&threads[i], NULL, use_terminals, NULL);
    for (size_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], NULL);
}

/* However high the limit, the program gets no descriptor of ours. */
static void test_descriptors(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    assert(dup2(STDOUT_FILENO, 200) == 200);

    struct term_failure failure;
    struct term *term = open_shell("/bin/sh", "test ! -e /dev/fd/200", &failure);
    assert(is_readable(term_ended_fd(term), -1) && term_finish(term) == 0);
    term_close(term);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } TESTS[] = {
        {"probes", test_probes},
        {"noise", test_noise},
        {"ring", test_ring},
        {"terminals", test_terminals},
        {"descriptors", test_descriptors},
    };
    assert(argc == 3);
    srand((unsigned)atoi(argv[2]));
    for (size_t i = 0; i < COUNT(TESTS); i++) {
        if (strcmp(argv[1], TESTS[i].name) != 0) continue;
        TESTS[i].run();
        return puts("passed") < 0;
    }
    return 1;
}
