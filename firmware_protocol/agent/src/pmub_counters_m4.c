/* A Cortex-M4's cycle counter and Apollo's cache monitors.
 *
 * All run freely and have no overflow flag, so the host judges wraps by the layer's time. The DWT's
 * other counters have 8 bits, which says nothing of a layer, and are left alone.
 */
#include "pmub_internal.h"
#ifndef PMUB_DISABLE

#define DWT_CTRL 0xE0001000u
#define DWT_CYCCNT 0xE0001004u
#define CYCCNTENA 1u
#define FIRST_CACHE_EVENT 0xF000u
#define CACHE_MONITORS 8u

static void start(pmub_agent_t *agent) {
    if (agent->counting.count) agent->config.read_cache(agent->counting.cache[0]);
    agent->counting.cycles = PMUB_REGISTER_READ(DWT_CYCCNT);
}

static void stop(pmub_agent_t *agent) {
    agent->counting.cycles = PMUB_REGISTER_READ(DWT_CYCCNT) - agent->counting.cycles;
    if (agent->counting.count) agent->config.read_cache(agent->counting.cache[1]);
}

static void read_counts(pmub_agent_t *agent, uint32_t *columns) {
    const pmub_counting_t *counting = &agent->counting;
    columns[PMUB_CYCLES] = counting->cycles;
    for (uint32_t n = 0; n < counting->count; n++) {
        uint32_t slot = counting->slots[n];
        columns[PMUB_FIRST_COUNTER + n] = counting->cache[1][slot] - counting->cache[0][slot];
    }
}

static uint32_t available(const pmub_agent_t *agent) {
    return agent->config.read_cache ? CACHE_MONITORS : 0;
}

static bool select_events(pmub_agent_t *agent, const uint16_t *events, uint32_t count,
                          uint32_t wide) {
    (void)wide;
    for (uint32_t n = 0; n < count; n++) {
        if (events[n] - FIRST_CACHE_EVENT >= available(agent)) return false;
    }
    for (uint32_t n = 0; n < count; n++) {
        agent->counting.slots[n] = (uint8_t)(events[n] - FIRST_CACHE_EVENT);
    }
    PMUB_REGISTER_WRITE(PMUB_DEMCR, PMUB_REGISTER_READ(PMUB_DEMCR) | PMUB_DEMCR_TRCENA);
    PMUB_REGISTER_WRITE(DWT_CTRL, PMUB_REGISTER_READ(DWT_CTRL) | CYCCNTENA);
    return true;
}

const pmub_counters_t *pmub_counters_m4(void) {
    static const pmub_counters_t counters = {
        .start = start,
        .stop = stop,
        .read = read_counts,
        .select = select_events,
        .available = available,
        .kind = PMUB_KIND_CACHE,
    };
    return &counters;
}

#endif
