/* Answers the questions that a program puts to its terminal, however they are split across reads.
 *
 *   CSI c        DA1        what are you?        a VT220 with colour
 *   CSI > c      DA2        which version?
 *   CSI > q      XTVERSION  what is your name?   claude-tmux
 *   CSI 5 n      DSR        are you well?
 *   CSI 6 n      DSR        where is the cursor? always at home: we keep no screen
 *   CSI ? 6 n    DECXCPR    the same
 *   CSI 14 t     XTWINOPS   the window's size in pixels
 *   CSI 16 t                a cell's size in pixels
 *   CSI 18 t                the window's size in cells
 *   CSI ? N $ p  DECRQM     is mode N set?       not recognised
 *
 * Kitty's keyboard and graphics queries and the OSC colour queries get no answer, which is how a
 * terminal declines them: a program follows them with DA1, and stops waiting when that is answered.
 */
#ifndef PROBE_H
#define PROBE_H

#include <stddef.h>

/* Set the size and zero the rest. */
struct probe_scanner {
    int columns, rows;
    size_t length;
    char sequence[16]; /* from its ESC on; longer than any probe */
};

typedef void probe_reply(void *context, const char *answer, size_t length);

/* Scan the next piece of output, calling `reply` for each probe that ends in it. */
void probe_scan(struct probe_scanner *scanner, const char *bytes, size_t count, probe_reply *reply,
                void *context);

#endif
