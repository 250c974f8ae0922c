/* Checking and answering the host's requests. */
#include "pmub_internal.h"
#ifndef PMUB_DISABLE

#define HEADER 6 /* type, request and nonce */
#define MOST_BYTES_PER_STEP 256

/* The size of each request's fields, from PMUB_HELLO on; up to the list, for those that end in one.
 */
#define ABSENT 0xFF
#define PART(built, size) ((built) ? (size) : ABSENT)
static const uint8_t FIELD_SIZES[] = {1,
                                      2,
                                      2,
                                      12,
                                      0,
                                      0,
                                      10,
                                      PART(PMUB_TELEMETRY, 4),
                                      PART(PMUB_TELEMETRY, 2),
                                      PART(PMUB_SYMBOLS, 2),
                                      PART(PMUB_TENSORS, 4),
                                      PART(PMUB_TENSORS, 8),
                                      PART(PMUB_TENSORS, 9),
                                      PART(PMUB_TENSORS, 4),
                                      2,
                                      6};

static void greet(pmub_agent_t *agent, uint32_t nonce) {
    if (nonce == agent->nonce) return;
    agent->nonce = nonce;
    memset(&agent->run, 0, sizeof agent->run);
    memset(agent->snapshots, 0, sizeof agent->snapshots);
    agent->inferences = 0;
#if PMUB_TELEMETRY
    agent->telemetry.pushed = agent->telemetry.count; /* a new host asks for the older ones */
#endif
}

static pmub_refusal_t read_piece(pmub_agent_t *agent, uint32_t request, const uint8_t *fields) {
    const pmub_snapshot_t *held = pmub_held(agent);
    uint32_t first = pmub_get(fields + 8, 2);
    if (!held->inference || pmub_get(fields, 4) != held->inference) return PMUB_NOT_HELD;
    if (first && first >= pmub_row_count(agent, held)) return PMUB_NOT_HELD;
    pmub_build_piece(agent, request, pmub_get(fields + 4, 4), first);
    return PMUB_ACCEPTED;
}

static pmub_refusal_t obey(pmub_agent_t *agent, uint32_t size, uint32_t nonce) {
    const uint32_t type = agent->wire.in[0], request = agent->wire.in[1];
    const uint8_t *fields = agent->wire.in + HEADER;
    pmub_refusal_t refusal = PMUB_ACCEPTED;

    if (type - PMUB_HELLO >= sizeof FIELD_SIZES) return PMUB_UNSUPPORTED;
    if (FIELD_SIZES[type - PMUB_HELLO] == ABSENT) return PMUB_UNSUPPORTED;
    if (type >= PMUB_GET_EVENTS && !agent->counters->answer) return PMUB_UNSUPPORTED;
    uint32_t needed = HEADER + (uint32_t)FIELD_SIZES[type - PMUB_HELLO];
    if (size < needed) return PMUB_MALFORMED;
    const uint32_t item_size = type == PMUB_RUN ? 2 : type == PMUB_WRITE_TENSOR;
    if (size < needed + item_size * agent->wire.in[needed - 1]) return PMUB_MALFORMED;
#if PMUB_TENSORS
    /* A new session or run must wait for the paused inference to end. */
    const bool new_run =
        type == PMUB_RUN && nonce == agent->nonce && fields[0] != agent->run.number;
    const bool new_session = type == PMUB_HELLO && nonce && nonce != agent->nonce;
    if (agent->capture.tensor && (new_run || new_session)) {
        pmub_stop_run(agent);
        return PMUB_LATER;
    }
#endif
    if (type == PMUB_HELLO && nonce) greet(agent, nonce);
    if (!nonce || nonce != agent->nonce) return PMUB_NO_SESSION;

    switch (type) {
    case PMUB_HELLO:
        pmub_build_identity(agent, request);
        return PMUB_ACCEPTED;
    case PMUB_GET_PROPERTIES:
        pmub_build_properties(agent, request, pmub_get(fields, 2));
        return PMUB_ACCEPTED;
    case PMUB_GET_DESCRIPTIONS:
        pmub_build_descriptions(agent, request, pmub_get(fields, 2));
        return PMUB_ACCEPTED;
    case PMUB_READ:
        return read_piece(agent, request, fields);
#if PMUB_TELEMETRY
    case PMUB_GET_REPORT:
        return pmub_answer_report(agent, request, pmub_get(fields, 4));
    case PMUB_GET_SETTINGS:
        pmub_build_settings(agent, request, pmub_get(fields, 2));
        return PMUB_ACCEPTED;
#endif
#if PMUB_SYMBOLS
    case PMUB_GET_SYMBOLS:
        pmub_build_symbols(agent, request, pmub_get(fields, 2));
        return PMUB_ACCEPTED;
#endif
#if PMUB_TENSORS
    case PMUB_GET_TENSOR:
    case PMUB_READ_TENSOR:
    case PMUB_WRITE_TENSOR:
    case PMUB_GET_PLACE:
        return pmub_answer_tensor(agent, type, request, fields);
#endif
    case PMUB_GET_EVENTS:
    case PMUB_GET_FUNCTIONS:
        return agent->counters->answer(agent, type, request, fields);
    case PMUB_RUN:
        refusal = pmub_start_run(agent, fields);
        break;
    case PMUB_STOP:
        pmub_stop_run(agent);
        break;
    default:
        break;
    }
    if (!refusal) pmub_build_status(agent, request);
    return refusal;
}

static pmub_step_t answer(pmub_agent_t *agent, uint32_t size) {
    pmub_wire_t *wire = &agent->wire;
    const uint32_t type = wire->in[0];
    if (type < PMUB_HELLO || type > PMUB_LAST_HOST_TYPE) return PMUB_WAITING; /* an echo */
    const uint32_t nonce = size < HEADER ? 0 : pmub_get(wire->in + 2, 4);
    const pmub_refusal_t refusal = obey(agent, size, nonce);
#if PMUB_TENSORS
    agent->capture.deferred = refusal == PMUB_LATER ? (uint8_t)size : 0;
    if (refusal == PMUB_LATER) return PMUB_JOB_FRAME;
#endif
    if (refusal) {
        pmub_frame(wire, PMUB_REFUSED, wire->in[1], nonce);
        pmub_put(wire, type, 1);
        pmub_put(wire, refusal, 1);
        pmub_send(wire);
        return PMUB_OTHER_FRAME;
    }
    const bool for_job = type == PMUB_GET_DESCRIPTIONS || type == PMUB_RUN || type == PMUB_READ ||
                         type >= PMUB_GET_SYMBOLS;
    return for_job ? PMUB_JOB_FRAME : PMUB_OTHER_FRAME;
}

pmub_step_t pmub_serve(pmub_agent_t *agent) {
    const pmub_config_t *config = &agent->config;
    if (pmub_sending(&agent->wire)) return pmub_pump(agent) ? PMUB_SENT : PMUB_WAITING;
#if PMUB_TENSORS
    if (agent->capture.deferred) {
        const bool due = agent->capture.tensor || !pmub_tensors_to_come(agent);
        return due ? answer(agent, agent->capture.deferred) : PMUB_WAITING;
    }
#endif
    for (int budget = MOST_BYTES_PER_STEP; budget; budget--) {
        const int byte = config->read(config->port_context);
        if (byte < 0) break;
        const uint32_t size = pmub_receive(&agent->wire, (uint8_t)byte);
        const pmub_step_t done = size ? answer(agent, size) : PMUB_WAITING;
        if (done != PMUB_WAITING) return done;
    }
    return PMUB_WAITING;
}

#endif
