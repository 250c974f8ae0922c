/* The PMU's registers.
 *
 * An instruction counts if the PMU was enabled when it began. So the store that stops the PMU
 * counts, and the one that starts it does not.
 */
#include "plugin.h"

#define COUNTERS 8
#define COUNTER_BITS 16
#define CHAIN 0x001E

enum {
    EVCNTR = 0x000,
    EVTYPER = 0x400,
    CNTENSET = 0xC00,
    CNTENCLR = 0xC20,
    INTENSET = 0xC40,
    INTENCLR = 0xC60,
    OVSCLR = 0xC80,
    SWINC = 0xCA0,
    OVSSET = 0xCC0,
    TYPE = 0xE00,
    CTRL = 0xE04,
};

#define CTRL_ENABLE 1u
#define CTRL_RESET 2u
#define TYPE_VALUE (COUNTERS | (COUNTER_BITS - 1) << 8)
/* The cycle counter's bit can be set, as on a chip, but that counter never moves. */
#define IMPLEMENTED (1u << 31 | ((1u << COUNTERS) - 1))
#define REGISTER(offset) shared->pmu[(offset) / 4]

#define EVENT_ID(name, id) id,
static const uint16_t ids[EVENT_COUNT] = {EACH_EVENT(EVENT_ID)};
_Static_assert(EVENT_COUNT <= PMUB_QEMU_MAX_EVENTS, "the shared list is too short");

/* The shared words are only a copy: a store overwrites one before we hear of it. */
static uint16_t values[COUNTERS], types[COUNTERS];
static uint32_t enabled, interrupts, overflows;
static bool running;

static bool counts(unsigned counter, uint16_t id) {
    return running && enabled >> counter & 1 && types[counter] == id;
}

static void advance(unsigned counter, uint64_t amount) {
    const uint64_t sum = values[counter] + amount, carries = sum >> COUNTER_BITS;
    values[counter] = (uint16_t)sum;
    if (!carries) return;
    overflows |= 1u << counter;
    if (counter % 2 == 0 && counts(counter + 1, CHAIN)) advance(counter + 1, carries);
}

static void publish(void) {
    for (unsigned n = 0; n < COUNTERS; n++) {
        REGISTER(EVCNTR + 4 * n) = values[n];
        REGISTER(EVTYPER + 4 * n) = types[n];
    }
    REGISTER(CNTENSET) = REGISTER(CNTENCLR) = enabled;
    REGISTER(INTENSET) = REGISTER(INTENCLR) = interrupts;
    REGISTER(OVSSET) = REGISTER(OVSCLR) = overflows;
    REGISTER(TYPE) = TYPE_VALUE;
    REGISTER(CTRL) = running;
}

void pmu_catch_up(void) {
    uint64_t totals[EVENT_COUNT] = {0};
    tally_collect(running ? totals : NULL);
    for (unsigned event = 0; event < EVENT_COUNT; event++)
        for (unsigned n = 0; totals[event] && n < COUNTERS; n++)
            if (counts(n, ids[event])) advance(n, totals[event]);
}

static void control(uint32_t value) {
    if (value & CTRL_RESET) memset(values, 0, sizeof values);
    if (value & CTRL_ENABLE && (!running || value & CTRL_RESET)) functions_start_stretch();
    running = value & CTRL_ENABLE;
}

static void increment(uint32_t counters) {
    for (unsigned n = 0; n < COUNTERS; n++)
        if (counters >> n & 1 && counts(n, ids[EVENT_SW_INCR])) advance(n, 1);
}

static void write_register(uint32_t offset, uint32_t value) {
    const uint32_t bits = value & IMPLEMENTED;
    if (offset - EVCNTR < 4 * COUNTERS) values[(offset - EVCNTR) / 4] = (uint16_t)value;
    if (offset - EVTYPER < 4 * COUNTERS) types[(offset - EVTYPER) / 4] = (uint16_t)value;
    if (offset == CNTENSET) enabled |= bits;
    if (offset == CNTENCLR) enabled &= ~bits;
    if (offset == INTENSET) interrupts |= bits;
    if (offset == INTENCLR) interrupts &= ~bits;
    if (offset == OVSSET) overflows |= bits;
    if (offset == OVSCLR) overflows &= ~bits;
    if (offset == SWINC) increment(bits);
    if (offset == CTRL) control(value);
}

void pmu_store(uint32_t offset, bool whole_word) {
    pmu_catch_up();
    if (whole_word) {
        write_register(offset, REGISTER(offset));
        REGISTER(offset) = 0; /* what a register that we lack reads as */
    } else {
        memset(shared->pmu, 0, sizeof shared->pmu); /* the registers take only whole words */
    }
    publish();
}

void pmu_install(void) {
    memset(shared->pmu, 0, sizeof shared->pmu);
    publish();
    memset(shared->events, 0, sizeof shared->events);
    for (unsigned event = 0; event < EVENT_COUNT; event++) shared->events[event] = ids[event];
    shared->event_count = EVENT_COUNT;
}
