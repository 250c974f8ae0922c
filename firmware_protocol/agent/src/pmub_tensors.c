/* Pausing an inference at each tensor, so that the host can read it where it lies. */
#include "pmub_internal.h"
#if PMUB_TENSORS

#define PIECE_BYTES 232

void pmub_offer_tensor(pmub_agent_t *agent, pmub_event_t event, const pmub_tensor_t *tensor) {
    if (agent->capturing && event != PMUB_NO_EVENT) pmub_pause_at(agent, event, tensor);
}

void pmub_pause_at(pmub_agent_t *agent, pmub_event_t event, const pmub_tensor_t *tensor) {
    pmub_capture_t *capture = &agent->capture;
    uint32_t waited = 0, seconds = 0, spins = 0;
    uint32_t last = agent->config.now(agent->config.port_context);
    capture->tensor = tensor;
    capture->event = (uint16_t)event;
    capture->step++;
    while (agent->run.state == PMUB_RUNNING) {
        const pmub_step_t done = pmub_serve(agent);
        if (done == PMUB_JOB_FRAME && capture->deferred) break; /* the host wants a later one */
        const uint32_t now = agent->config.now(agent->config.port_context);
        const uint32_t ticks = now - last + (now < last ? agent->config.tick_wrap : 0);
        last = now;
        waited += ticks;
        spins = ticks ? 0 : spins + 1;
        if (waited >= agent->config.tick_hz) waited = 0, seconds++;
        if (done == PMUB_JOB_FRAME) waited = seconds = spins = 0;
        if (seconds == PMUB_PATIENCE_S || spins > PMUB_MOST_SPINS_PER_TICK) pmub_stop_run(agent);
    }
    capture->tensor = NULL;
}

static void build_tensor(pmub_agent_t *agent, uint32_t request) {
    pmub_wire_t *wire = &agent->wire;
    const pmub_tensor_t *tensor = agent->capture.tensor;
    const uint32_t rank = tensor->rank < PMUB_MAX_RANK ? tensor->rank : PMUB_MAX_RANK;
    uint32_t scale;
    memcpy(&scale, &tensor->scale, sizeof scale);
    pmub_frame(wire, PMUB_TENSOR, request, agent->nonce);
    pmub_put(wire, agent->capture.step, 4);
    pmub_put(wire, agent->capture.event, 2);
    pmub_put(wire, tensor->size, 4);
    pmub_put(wire, scale, 4);
    pmub_put(wire, (uint32_t)tensor->zero_point, 4);
    pmub_put_string(wire, tensor->type, PMUB_LONGEST_NAME);
    pmub_put(wire, rank, 1);
    for (uint32_t axis = 0; axis < rank; axis++) pmub_put(wire, (uint32_t)tensor->shape[axis], 4);
}

static pmub_refusal_t transfer(pmub_agent_t *agent, uint32_t type, uint32_t request,
                               const uint8_t *fields) {
    const pmub_tensor_t *tensor = agent->capture.tensor;
    const uint32_t offset = pmub_get(fields + 4, 4);
    if (offset >= tensor->size) return PMUB_NOT_HELD;
    uint8_t *data = (uint8_t *)tensor->data + offset;
    uint32_t size = tensor->size - offset;
    if (type == PMUB_WRITE_TENSOR) {
        if (agent->capture.event != PMUB_NO_EVENT || fields[8] > size) return PMUB_NOT_HELD;
        memcpy(data, fields + 9, fields[8]);
        size = 0;
    }
    pmub_frame(&agent->wire, PMUB_TENSOR_DATA, request, agent->nonce);
    pmub_put(&agent->wire, agent->capture.step, 4);
    pmub_put(&agent->wire, offset, 4);
    pmub_put_blob(&agent->wire, data, size < PIECE_BYTES ? size : PIECE_BYTES);
    return PMUB_ACCEPTED;
}

pmub_refusal_t pmub_answer_tensor(pmub_agent_t *agent, uint32_t type, uint32_t request,
                                  const uint8_t *fields) {
    const pmub_capture_t *capture = &agent->capture;
    const uint32_t number = pmub_get(fields, 4); /* a step, or for get_place an event */
    if (type == PMUB_GET_TENSOR && pmub_tensors_to_come(agent) && number > capture->step) {
        return PMUB_LATER;
    }
    if (!capture->tensor) return PMUB_NOT_HELD;
    if (type == PMUB_GET_PLACE) {
        if (!capture->event ||
            number - 1 >= pmub_row_count(agent, &agent->snapshots[agent->writing])) {
            return PMUB_NOT_HELD;
        }
        pmub_frame(&agent->wire, PMUB_PLACE, request, agent->nonce);
        pmub_put(&agent->wire, number, 4);
        pmub_put_place(&agent->wire, &agent->config.layers[number - 1].rows[agent->writing]);
    } else if (number != capture->step) {
        return PMUB_NOT_HELD;
    } else if (type == PMUB_GET_TENSOR) {
        build_tensor(agent, request);
    } else {
        const pmub_refusal_t refusal = transfer(agent, type, request, fields);
        if (refusal) return refusal;
    }
    pmub_send(&agent->wire);
    return PMUB_ACCEPTED;
}

#endif
