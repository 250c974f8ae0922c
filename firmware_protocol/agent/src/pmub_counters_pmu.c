/* The Armv8.1-M PMU: 16-bit event counters, which chain in pairs, and a 32-bit cycle counter. */
#include "pmub_internal.h"
#ifndef PMUB_DISABLE

#ifndef PMU /* the QEMU port has it elsewhere */
#define PMU 0xE0003000u
#endif
#define EVCNTR(n) (PMU + 4 * (n))
#define CCNTR (PMU + 0x07C)
#define EVTYPER(n) (PMU + 0x400 + 4 * (n))
#define CNTENSET (PMU + 0xC00)
#define CNTENCLR (PMU + 0xC20)
#define INTENCLR (PMU + 0xC60)
#define OVSCLR (PMU + 0xC80)
#define OVSSET (PMU + 0xCC0)
#define TYPE (PMU + 0xE00)
#define CTRL (PMU + 0xE04)

#define ZERO_AND_ENABLE 7u
#define CYCLE_BIT (1u << 31)
#define EVERY_COUNTER 0xFFFFFFFFu
#define CHAIN 0x001E

static void start(pmub_agent_t *agent) {
    (void)agent;
    PMUB_REGISTER_WRITE(OVSCLR, EVERY_COUNTER);
    PMUB_REGISTER_WRITE(CTRL, ZERO_AND_ENABLE);
}

static void stop(pmub_agent_t *agent) {
    PMUB_REGISTER_WRITE(CTRL, 0);
    /* Read it now: it runs on if the application has enabled it through the DWT. */
    agent->counting.cycles = PMUB_REGISTER_READ(CCNTR);
}

static void read_counts(pmub_agent_t *agent, uint32_t *columns) {
    const pmub_counting_t *counting = &agent->counting;
    const uint32_t flags = PMUB_REGISTER_READ(OVSSET);
    columns[PMUB_CYCLES] = counting->cycles;
    if (flags & CYCLE_BIT) columns[PMUB_OVERFLOW] |= PMUB_WRAPPED(PMUB_CYCLES);
    for (uint32_t n = 0; n < counting->count; n++) {
        uint32_t slot = counting->slots[n];
        uint32_t value = PMUB_REGISTER_READ(EVCNTR(slot)) & 0xFFFF;
        if (counting->wide >> n & 1) value |= PMUB_REGISTER_READ(EVCNTR(++slot)) << 16;
        columns[PMUB_FIRST_COUNTER + n] = value;
        /* In a pair, the low half's flag is only the carry. */
        if (flags >> slot & 1) columns[PMUB_OVERFLOW] |= PMUB_WRAPPED(PMUB_FIRST_COUNTER + n);
    }
}

static uint32_t available(const pmub_agent_t *agent) {
    (void)agent;
    PMUB_REGISTER_WRITE(PMUB_DEMCR, PMUB_REGISTER_READ(PMUB_DEMCR) | PMUB_DEMCR_TRCENA);
    uint32_t count = PMUB_REGISTER_READ(TYPE) & 0xFF;
    return count < PMUB_MAX_COUNTERS ? count : PMUB_MAX_COUNTERS;
}

static bool select_events(pmub_agent_t *agent, const uint16_t *events, uint32_t count,
                          uint32_t wide) {
    uint32_t pairs = 0;
    for (uint32_t n = 0; n < count; n++) pairs += wide >> n & 1;
    if (count + pairs > available(agent)) return false;

    PMUB_REGISTER_WRITE(CTRL, 0);
    PMUB_REGISTER_WRITE(CNTENCLR, EVERY_COUNTER);
    /* AmbiqSuite's overflow handler would clear the flags before we saw them. */
    PMUB_REGISTER_WRITE(INTENCLR, EVERY_COUNTER);
    uint32_t next_pair = 0, next_single = 2 * pairs; /* a pair must start on an even counter */
    for (uint32_t n = 0; n < count; n++) {
        uint32_t slot = wide >> n & 1 ? 2 * next_pair++ : next_single++;
        agent->counting.slots[n] = (uint8_t)slot;
        PMUB_REGISTER_WRITE(EVTYPER(slot), events[n]);
        if (wide >> n & 1) PMUB_REGISTER_WRITE(EVTYPER(slot + 1), CHAIN);
    }
    agent->counting.wide = (uint8_t)wide;
    PMUB_REGISTER_WRITE(CNTENSET, CYCLE_BIT | ((1u << (count + pairs)) - 1));
    return true;
}

const pmub_counters_t *pmub_counters_pmu(void) {
    static const pmub_counters_t counters = {
        .start = start,
        .stop = stop,
        .read = read_counts,
        .select = select_events,
        .available = available,
        .kind = PMUB_KIND_PMU,
    };
    return &counters;
}

#endif
