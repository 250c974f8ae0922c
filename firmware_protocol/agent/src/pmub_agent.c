/* Set-up, and the loop that decides what the agent does next and when it gives the processor back. */
#include "pmub_internal.h"
#ifndef PMUB_DISABLE

#if defined(__clang__) || !defined(__GNUC__)
#define COMPILER __VERSION__
#else
#define COMPILER "GCC " __VERSION__
#endif

/* Between the runs of a job, wait this part of a second for the host's next request. */
#define LINGER_DIVISOR 4
/* Bounds the waits if the timer is dead. */
#define MOST_SPINS_PER_TICK (1u << 20)
#define MOST_BYTES_PER_STEP 256

typedef enum { WAITING, SENT, JOB_FRAME, OTHER_FRAME, INFERENCE } step_t;

static void count_nothing(pmub_agent_t *agent) { (void)agent; }
static void read_nothing(pmub_agent_t *agent, uint32_t *columns) { (void)agent, (void)columns; }
static uint32_t has_nothing(const pmub_agent_t *agent) { return (void)agent, 0; }
static bool select_nothing(pmub_agent_t *agent, const uint16_t *events, uint32_t count,
                           uint32_t wide) {
    return (void)agent, (void)events, (void)wide, count == 0;
}
static const pmub_counters_t TIMER_ALONE = {count_nothing,  count_nothing, read_nothing,
                                            select_nothing, has_nothing,   PMUB_KIND_TIMER};

pmub_error_t pmub_init(pmub_agent_t *agent, const pmub_config_t *config) {
    memset(agent, 0, sizeof *agent);
    if (!config->read || !config->write) return PMUB_ERROR_LINK;
    if (!config->now || !config->tick_hz) return PMUB_ERROR_TIMER;
    if (!config->invoke) return PMUB_ERROR_INVOKE;
    if (!config->layers || config->capacity - 1 >= PMUB_MAX_LAYERS) return PMUB_ERROR_CAPACITY;
    agent->config = *config;
    agent->counters = config->counters ? config->counters : &TIMER_ALONE;
    agent->enabled = true;
    return pmub_set_property(agent, "compiler", COMPILER);
}

void pmub_set_enabled(pmub_agent_t *agent, bool enabled) {
    agent->enabled = enabled && agent->counters;
    if (enabled) return;
    agent->hooked = false;
    pmub_stop_run(agent);
}

static step_t step(pmub_agent_t *agent) {
    const pmub_config_t *config = &agent->config;
    if (pmub_sending(&agent->wire)) return pmub_pump(agent) ? SENT : WAITING;
    for (int budget = MOST_BYTES_PER_STEP; budget; budget--) {
        int byte = config->read(config->port_context);
        if (byte < 0) break;
        uint32_t size = pmub_receive(&agent->wire, (uint8_t)byte);
        if (size && pmub_answer(agent, size)) return JOB_FRAME;
        if (pmub_sending(&agent->wire)) return OTHER_FRAME;
    }
    if (pmub_report_run(agent)) return JOB_FRAME;
    if (agent->run.state != PMUB_RUNNING) return WAITING;
    if (config->flush && !config->flush(config->port_context)) return WAITING;
    pmub_advance_run(agent);
    return INFERENCE;
}

bool pmub_poll(pmub_agent_t *agent) {
    bool in_job = false, ran_model = false;
    bool frame_is_for_job = false;
    /* A frame left over from a link that stalled is not worth waiting for again. */
    bool host_is_there = false;
    uint32_t since_progress = 0, since_job = 0, spins = 0;
    while (agent->enabled) {
        const step_t done = step(agent);
        const bool busy = pmub_sending(&agent->wire) || agent->run.state == PMUB_RUNNING;
        if (done == WAITING && !(host_is_there && (busy || in_job))) break;

        uint32_t ticks = pmub_tick(agent);
        if (!host_is_there) ticks = 0; /* those passed before this call */
        host_is_there = true;
        in_job |= done == JOB_FRAME;
        ran_model |= done == INFERENCE;
        if (done != WAITING && done != SENT) frame_is_for_job = done != OTHER_FRAME;
        /* Heartbeats do not prolong the stay, or fast ones would starve the application. */
        const bool job_moved = done != WAITING && frame_is_for_job;
        since_job = job_moved ? 0 : since_job + ticks;
        since_progress = done != WAITING ? 0 : since_progress + ticks;
        spins = ticks || job_moved ? 0 : spins + 1;

        const uint32_t second = agent->config.tick_hz;
        if ((busy ? since_progress > second : since_job > second / LINGER_DIVISOR) ||
            spins > MOST_SPINS_PER_TICK) {
            pmub_stop_run(agent); /* the application may touch the counters once we return */
            break;
        }
    }
    return ran_model;
}

#endif
