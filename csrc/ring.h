/* The scrollback: the last `capacity` bytes of a stream. The caller owns the storage and locks. */
#ifndef RING_H
#define RING_H

#include <stddef.h>

struct ring {
    char *bytes;
    size_t capacity; /* above zero */
    size_t length;
    size_t next; /* where the next byte goes */
};

void ring_append(struct ring *ring, const char *bytes, size_t count);

/* Copy everything, oldest first, to `out`, which has room for `capacity`. Returns the length. */
size_t ring_copy(const struct ring *ring, char *out);

#endif
