/* Starts a program on a new pseudo-terminal. Safe from any thread of a multi-threaded host. */
#ifndef CHILD_H
#define CHILD_H

#include <sys/types.h>

#include "terminal.h"

/* Returns the child's pid and sets `master`, or returns -1 and fills in `failure`.
 * Call it with all signals blocked, so that no handler of the host's runs in the child. */
pid_t child_spawn(const struct term_program *program, int *master, struct term_failure *failure);

/* A pipe that, like `master`, never blocks, closes on exec and is no standard stream. 0 or -1. */
int child_pipe(int ends[2]);

#endif
