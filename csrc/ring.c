#include "ring.h"

#include <string.h>

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

void ring_append(struct ring *ring, const char *bytes, size_t count) {
    while (count > 0) {
        size_t part = smaller(count, ring->capacity - ring->next);
        memcpy(ring->bytes + ring->next, bytes, part);
        ring->next = (ring->next + part) % ring->capacity;
        ring->length = smaller(ring->length + part, ring->capacity);
        bytes += part;
        count -= part;
    }
}

size_t ring_copy(const struct ring *ring, char *out) {
    size_t older = ring->length - ring->next; /* none until the ring has wrapped */
    memcpy(out, ring->bytes + ring->next, older);
    memcpy(out + older, ring->bytes, ring->next);
    return ring->length;
}
