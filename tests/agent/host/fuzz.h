/* The fuzzer's judge of what the agent sends. It shares no code with the agent. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { END = 0xC0, ESC = 0xDB, ESC_END = 0xDC, ESC_ESC = 0xDD };
enum {
    HELLO = 0xA0, GET_PROPERTIES, GET_DESCRIPTIONS, RUN, GET_STATUS, STOP, READ, GET_REPORT,
    GET_SETTINGS, GET_SYMBOLS, GET_TENSOR, READ_TENSOR, WRITE_TENSOR, GET_PLACE
};
enum {
    IDENTITY = 0x80, PROPERTIES, DESCRIPTIONS, STATUS, PIECE, REFUSED, REPORT, SETTINGS, SYMBOLS,
    TENSOR, TENSOR_DATA, PLACE_OF
};
enum { RECORD = 4, CAPTURE = 8 };

#define CHECK(condition)                                                                          \
    ((condition) ? (void)0 : (fprintf(stderr, "not true: %s\n", #condition), abort()))

/* Frames so far, which show how deep the inputs reach. */
typedef struct {
    unsigned long types[12], refusals[6], states[5], places[3], reports[7], data[2], differences, reads, replies;
} tally_t;

extern tally_t tally;

uint32_t crc_of(const uint8_t *data, size_t size);
/* Takes the next byte from the agent, and aborts unless it continues a well-formed frame. */
void judge(uint8_t byte);

#endif
