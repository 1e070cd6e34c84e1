#include "probe.h"

#include <stdio.h>
#include <string.h>

#define ESC "\033"
#define CSI ESC "["

enum { CELL_WIDTH = 8, CELL_HEIGHT = 16, ANSWER_MAX = 48 };

/* No answer is itself a probe, so a terminal that echoes its input cannot start a loop. */
static const struct {
    const char *probe, *answer;
} FIXED[] = {
    {CSI "c", CSI "?62;22c"},
    {CSI "0c", CSI "?62;22c"},
    {CSI ">c", CSI ">1;10;0c"},
    {CSI ">0c", CSI ">1;10;0c"},
    {CSI ">q", ESC "P>|claude-tmux" ESC "\\"},
    {CSI ">0q", ESC "P>|claude-tmux" ESC "\\"},
    {CSI "5n", CSI "0n"},
    {CSI "6n", CSI "1;1R"},
    {CSI "?6n", CSI "?1;1R"},
};

/* Write the answer to the scanner's whole sequence. Returns its length: 0 if it is no probe. */
static int compose(const struct probe_scanner *scanner, char answer[ANSWER_MAX]) {
    const char *sequence = scanner->sequence;
    int rows = scanner->rows, columns = scanner->columns;

    for (size_t i = 0; i < sizeof FIXED / sizeof *FIXED; i++)
        if (strcmp(sequence, FIXED[i].probe) == 0)
            return snprintf(answer, ANSWER_MAX, "%s", FIXED[i].answer);
    if (strcmp(sequence, CSI "14t") == 0)
        return snprintf(answer, ANSWER_MAX, CSI "4;%d;%dt", rows * CELL_HEIGHT,
                        columns * CELL_WIDTH);
    if (strcmp(sequence, CSI "16t") == 0)
        return snprintf(answer, ANSWER_MAX, CSI "6;%d;%dt", CELL_HEIGHT, CELL_WIDTH);
    if (strcmp(sequence, CSI "18t") == 0)
        return snprintf(answer, ANSWER_MAX, CSI "8;%d;%dt", rows, columns);
    if (strncmp(sequence, CSI "?", 3) == 0) {
        const char *mode = sequence + 3;
        int digits = (int)strspn(mode, "0123456789");
        if (digits > 0 && strcmp(mode + digits, "$p") == 0)
            return snprintf(answer, ANSWER_MAX, CSI "?%.*s;0$y", digits, mode);
    }
    return 0;
}

/* Take one byte. Returns whether it completes a control sequence. */
static int advance(struct probe_scanner *scanner, char byte) {
    size_t length = byte == *ESC ? 0 : scanner->length; /* ESC cuts any sequence short */
    int fits = length == 0   ? byte == *ESC
               : length == 1 ? byte == '['
                             : byte >= ' ' && byte <= '~' && length + 1 < sizeof scanner->sequence;
    if (!fits) {
        scanner->length = 0;
        return 0;
    }
    scanner->sequence[length] = byte;
    scanner->sequence[length + 1] = '\0';
    int final = length >= 2 && byte >= '@';
    scanner->length = final ? 0 : length + 1;
    return final;
}

void probe_scan(struct probe_scanner *scanner, const char *bytes, size_t count, probe_reply *reply,
                void *context) {
    for (size_t i = 0; i < count; i++) {
        if (!advance(scanner, bytes[i])) continue;
        char answer[ANSWER_MAX];
        int length = compose(scanner, answer);
        if (length > 0) reply(context, answer, (size_t)length);
    }
}
