/* What we know of an instruction. It is worked out once, when QEMU first translates it. */
#ifndef INSTRUCTION_H
#define INSTRUCTION_H

#include <stdbool.h>

#include "events.h"

#define NO_FUNCTION UINT32_MAX

/* What can happen when an instruction runs. Each outcome raises its own events. */
typedef enum {
    RETIRED,
    ACCESSED,   /* it reached memory, so its condition held */
    MISALIGNED, /* at an unaligned address */
    WORD,       /* once for each word of memory that it touched */
    TAKEN,      /* it branched */
    REMEMBERED, /* a loop's end that the core passed without running it */
    OUTCOMES
} outcome_t;

/* Where the next instruction can be. */
typedef enum {
    STRAIGHT,   /* just after this one */
    IF_THEN,    /* the same, and it makes the next few conditional */
    LOOP_START, /* the same, or at `target` if it is conditional */
    LOOP_END,   /* at `target`, like the next two */
    JUMP,
    CALL,
    INDIRECT_CALL, /* anywhere, like the rest */
    TABLE_JUMP,    /* cannot end an exception */
    INDIRECT_JUMP, /* can end an exception, but seldom does */
    RETURN,
} flow_t;

typedef struct instruction {
    uint32_t address, next, target;
    uint8_t flow;
    uint8_t it_length;
    uint8_t alignment;  /* the address bits that are 0 in an aligned access */
    uint8_t half_lanes; /* the lanes in half of its vector, or 0 if it moves no vector */
    bool scattered;     /* each lane has an address of its own */
    bool conditional;   /* by its own encoding, not by an IT block */
    bool accesses;      /* it may load or store */
    bool listed;        /* the tally has it on its list */
    uint64_t counts[OUTCOMES];
    struct instruction *next_listed;

    events_t events[OUTCOMES];
    uint32_t function;
    uint32_t code; /* a 32-bit instruction has its first halfword on top */
    struct instruction *next_in_bucket;
} instruction_t;

#endif
