/* Checking and answering the host's requests. */
#include "pmub_internal.h"
#ifndef PMUB_DISABLE

#define HEADER 6 /* type, request and nonce */

/* The size of each request's fields, from PMUB_HELLO on; for `run`, up to its list of events. */
static const uint8_t FIELD_SIZES[] = {1, 2, 2, 12, 0, 0, 10};

static void greet(pmub_agent_t *agent, uint32_t nonce) {
    if (nonce == agent->nonce) return;
    agent->nonce = nonce;
    memset(&agent->run, 0, sizeof agent->run);
    memset(agent->snapshots, 0, sizeof agent->snapshots);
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
    uint32_t needed = HEADER + (uint32_t)FIELD_SIZES[type - PMUB_HELLO];
    if (size < needed) return PMUB_MALFORMED;
    if (type == PMUB_RUN && size < needed + 2u * agent->wire.in[needed - 1]) return PMUB_MALFORMED;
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

bool pmub_answer(pmub_agent_t *agent, uint32_t size) {
    pmub_wire_t *wire = &agent->wire;
    const uint32_t type = wire->in[0];
    if (type < PMUB_HELLO || type > PMUB_LAST_HOST_TYPE) return false; /* an echo */
    const uint32_t nonce = size < HEADER ? 0 : pmub_get(wire->in + 2, 4);
    const pmub_refusal_t refusal = obey(agent, size, nonce);
    if (refusal) {
        pmub_frame(wire, PMUB_REFUSED, wire->in[1], nonce);
        pmub_put(wire, type, 1);
        pmub_put(wire, refusal, 1);
        pmub_send(wire);
        return false;
    }
    return type == PMUB_GET_DESCRIPTIONS || type == PMUB_RUN || type == PMUB_READ;
}

#endif
