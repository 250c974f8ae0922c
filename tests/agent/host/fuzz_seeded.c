/* Stands in for libFuzzer: makes argv[1] inputs of nearly right requests, the same every time. */
#include <stdbool.h>
#include <string.h>

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint8_t below(uint32_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint8_t)((state >> 33) % limit);
}

static uint8_t *put_record(uint8_t *to, uint8_t type) {
    const uint8_t size = below(4) ? 36 : below(80);
    *to++ = (uint8_t)(below(8) ? below(16) << 2 | 2 : below(256));
    *to++ = size;
    /* Mostly zeros and small numbers, as in real fields. */
    for (uint8_t at = 0; at < size; at++) to[at] = below(3) ? 0 : below(below(8) ? 4 : 256);
    to[0] = type;
    to[1] = below(256);
    if (type == RUN && below(4)) {
        to[6] = below(256);
        to[13] = to[15] = 0;
        to[14] = below(4);
        const bool cache = below(2);
        for (int n = 0; n < 8; n++) memcpy(to + 18 + 2 * n, cache ? "\x01\xF0" : "\x11", 2);
    }
    if (type == READ && below(4)) {
        memset(to + 6, 0, 10);
        for (int field = 0; field < 3; field++) to[6 + 4 * field] = below(4);
    }
    return to + size;
}

static void print(const char *name, const unsigned long *counts, size_t size) {
    printf("%s", name);
    for (size_t at = 0; at < size; at++) printf(" %lu", counts[at]);
    puts("");
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    for (long left = atol(argv[1]); left; left--) {
        uint8_t input[2048] = {below(256), below(256), below(256), below(256), below(256)};
        uint8_t *end = put_record(input + 5, HELLO);
        for (int records = below(20); records; records--) {
            end = put_record(end, below(8) ? (uint8_t)(HELLO + below(8)) : below(256));
        }
        LLVMFuzzerTestOneInput(input, (size_t)(end - input));
    }
    print("types", tally.types, 6);
    print("refusals", tally.refusals + 1, 5);
    print("states", tally.states, 5);
    print("differences", &tally.differences, 1);
    print("reads", &tally.reads, 1);
    return 0;
}
