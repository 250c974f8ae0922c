/* Reports wait in a ring. Each is pushed once, and the host asks for any that it missed. */
#include "pmub_internal.h"
#if PMUB_TELEMETRY

enum { EVENT, OP_EVENT, DELEGATE_EVENT, DELEGATE_OP_EVENT, SETTINGS, DELEGATE_SETTINGS, LOG };

#define NO_INDEX (-1)
#define LONGEST_RECORD 230 /* fits an otherwise empty frame */

static void add_report(pmub_agent_t *agent, const pmub_report_t *report, const char *name) {
    pmub_telemetry_t *telemetry = &agent->telemetry;
    if (!agent->enabled) return;
    const uint32_t slot = telemetry->count++ % PMUB_MAX_REPORTS;
    telemetry->ring[slot] = *report;
    char *text = telemetry->texts[slot];
    uint32_t size = 0;
    for (; name && size < PMUB_REPORT_TEXT - 1 && name[size]; size++) text[size] = name[size];
    while (size && (name[size] & 0xC0) == 0x80) size--; /* cut between UTF-8 characters */
    text[size] = 0;
}

static void add_event(pmub_agent_t *agent, const char *name, int32_t op, int32_t subgraph,
                      uint32_t kind_and_source, uint32_t code) {
    const pmub_report_t report = {NULL,
                                  code,
                                  (int16_t)op,
                                  (int16_t)subgraph,
                                  (uint8_t)kind_and_source,
                                  (uint8_t)(kind_and_source >> 8)};
    add_report(agent, &report, name);
}

void pmub_report_event(pmub_agent_t *agent, const char *name, int32_t status) {
    add_event(agent, name, NO_INDEX, NO_INDEX, EVENT | PMUB_SOURCE_INTERPRETER << 8,
              (uint32_t)status);
}

void pmub_report_op_event(pmub_agent_t *agent, const char *name, int32_t op, int32_t subgraph,
                          int32_t status) {
    add_event(agent, name, op, subgraph, OP_EVENT | PMUB_SOURCE_INTERPRETER << 8, (uint32_t)status);
}

void pmub_report_delegate_event(pmub_agent_t *agent, const char *name, pmub_source_t source,
                                uint32_t code) {
    add_event(agent, name, NO_INDEX, NO_INDEX, DELEGATE_EVENT | (uint32_t)source << 8, code);
}

void pmub_report_delegate_op_event(pmub_agent_t *agent, const char *name, int32_t op,
                                   int32_t subgraph, pmub_source_t source, uint32_t code) {
    add_event(agent, name, op, subgraph, DELEGATE_OP_EVENT | (uint32_t)source << 8, code);
}

void pmub_log(pmub_agent_t *agent, pmub_level_t level, const char *text) {
    add_event(agent, text, NO_INDEX, NO_INDEX, LOG, level);
}

static pmub_error_t keep_settings(pmub_agent_t *agent, const char *name, uint8_t kind,
                                  pmub_source_t source, const char *const *values) {
    pmub_telemetry_t *telemetry = &agent->telemetry;
    const pmub_report_t report = {values, 0, NO_INDEX, NO_INDEX, kind, (uint8_t)source};
    if (!name) name = "";
    add_report(agent, &report, name);
    uint32_t index = 0;
    for (; index < telemetry->settings_count; index++) {
        const bool same_source = telemetry->settings[index].source == source;
        if (same_source && pmub_same_text(telemetry->settings_names[index], name)) break;
    }
    if (index == PMUB_MAX_SETTINGS) return PMUB_ERROR_FULL;
    if (index == telemetry->settings_count) telemetry->settings_count++;
    telemetry->settings[index] = report;
    telemetry->settings_names[index] = name;
    return PMUB_OK;
}

pmub_error_t pmub_report_settings(pmub_agent_t *agent, const char *name,
                                  const char *const *values) {
    return keep_settings(agent, name, SETTINGS, PMUB_SOURCE_INTERPRETER, values);
}

pmub_error_t pmub_report_delegate_settings(pmub_agent_t *agent, const char *name,
                                           pmub_source_t source, const char *const *values) {
    return keep_settings(agent, name, DELEGATE_SETTINGS, source, values);
}

static void put_report(pmub_wire_t *wire, const pmub_report_t *report, const char *name) {
    const uint32_t start = wire->out_size;
    pmub_put(wire, report->kind | (uint32_t)report->source << 8, 2);
    pmub_put(wire, report->code, 4);
    pmub_put(wire, (uint16_t)report->op | (uint32_t)(uint16_t)report->subgraph << 16, 4);
    pmub_put_string(wire, name, PMUB_REPORT_TEXT - 1);
    const uint32_t count_at = wire->out_size;
    pmub_put(wire, 0, 1);
    for (const char *const *pair = report->values; pair && pair[0] && pair[1]; pair += 2) {
        const uint16_t size_without = wire->out_size;
        pmub_put_string(wire, pair[0], PMUB_LONGEST_NAME);
        pmub_put_string(wire, pair[1], PMUB_LONGEST_NAME);
        if (wire->out_size - start > LONGEST_RECORD) {
            wire->out_size = size_without;
            break;
        }
        if (count_at < sizeof wire->out) wire->out[count_at]++;
    }
}

/* Builds the oldest report from `first` on that is still in the ring, and returns its number. */
static uint32_t build_report(pmub_agent_t *agent, uint32_t request, uint32_t first) {
    const pmub_telemetry_t *telemetry = &agent->telemetry;
    if (telemetry->count - first > PMUB_MAX_REPORTS) first = telemetry->count - PMUB_MAX_REPORTS;
    const uint32_t slot = first % PMUB_MAX_REPORTS;
    pmub_frame(&agent->wire, PMUB_REPORT, request, agent->nonce);
    pmub_put(&agent->wire, first, 4);
    pmub_put(&agent->wire, telemetry->known, 4);
    put_report(&agent->wire, &telemetry->ring[slot], telemetry->texts[slot]);
    pmub_send(&agent->wire);
    return first;
}

bool pmub_push_report(pmub_agent_t *agent) {
    pmub_telemetry_t *telemetry = &agent->telemetry;
    if (!agent->nonce || telemetry->pushed == telemetry->count) return false;
    telemetry->pushed = build_report(agent, 0, telemetry->pushed) + 1;
    return true;
}

pmub_refusal_t pmub_answer_report(pmub_agent_t *agent, uint32_t request, uint32_t first) {
    pmub_telemetry_t *telemetry = &agent->telemetry;
    if (first > telemetry->count) return PMUB_NOT_HELD;
    if (first > telemetry->known) telemetry->known = first;
    /* The rest will be pushed. A host that chased them would never catch up with a busy board. */
    if (telemetry->known >= telemetry->pushed) return PMUB_NOT_HELD;
    build_report(agent, request, telemetry->known);
    return PMUB_ACCEPTED;
}

static void put_settings(pmub_agent_t *agent, uint32_t index) {
    const pmub_telemetry_t *telemetry = &agent->telemetry;
    put_report(&agent->wire, &telemetry->settings[index], telemetry->settings_names[index]);
}

void pmub_build_settings(pmub_agent_t *agent, uint32_t request, uint32_t first) {
    pmub_build_page(agent, PMUB_SETTINGS, request, first, agent->telemetry.settings_count,
                    put_settings);
}

#endif
