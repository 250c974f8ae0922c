/* Recording the inferences that the application runs by itself. */
#include "pmub_internal.h"
#if PMUB_RECORDING

#define MOST_DROPS_IN_A_ROW 65535

static bool host_wants_more(const pmub_run_t *run) {
    return run->state == PMUB_RUNNING && run->flags & PMUB_RECORD && run->measured < run->count;
}

static bool host_needs_held(pmub_agent_t *agent) {
    if (agent->run.to_be_read) {
        pmub_tick(agent);
        agent->run.to_be_read = agent->elapsed / PMUB_PATIENCE_S < agent->config.tick_hz &&
                                agent->elapsed != UINT32_MAX;
    }
    return agent->run.to_be_read || agent->run.state == PMUB_RUNNING;
}

void pmub_inference_begin(pmub_agent_t *agent) {
    if (agent->brackets++ || !agent->enabled) return;
    if (agent->run.pieces_due) {
        /* Both snapshots are in use. The gap in the numbers tells the host, if it is still there.
         */
        if (pmub_number_inference(agent) - pmub_held(agent)->inference > MOST_DROPS_IN_A_ROW) {
            pmub_stop_run(agent);
            agent->run.pieces_due = false;
        }
    } else if (host_wants_more(&agent->run)) {
        agent->in_own_inference = true;
        pmub_open_snapshot(agent, agent->run.flags);
    } else if (agent->keep_snapshots && !host_needs_held(agent)) {
        agent->counters->select(agent, NULL, 0, 0);
        agent->counting.count = 0;
        agent->in_own_inference = true;
        pmub_open_snapshot(agent, PMUB_LEAVE_LINK);
    }
}

void pmub_inference_end(pmub_agent_t *agent, int32_t status) {
    if (!agent->brackets || --agent->brackets) return;
    if (!agent->in_own_inference) {
        if (status && host_wants_more(&agent->run))
            pmub_fail_run(agent, status); /* a dropped one */
        return;
    }
    const bool whole = agent->hooked; /* or it was switched off meanwhile */
    agent->in_own_inference = false;
    pmub_close_snapshot(agent);
    if (!whole) return;
    if (host_wants_more(&agent->run)) {
        pmub_finish_inference(agent, status);
    } else {
        pmub_hold(agent, 0);
    }
}

pmub_event_t pmub_begin_span(pmub_agent_t *agent, const char *tag) {
    return pmub_begin_row(agent, tag, 0, PMUB_SPAN);
}

void pmub_keep_snapshots(pmub_agent_t *agent, bool keep) { agent->keep_snapshots = keep; }

bool pmub_read_event(const pmub_agent_t *agent, uint32_t index, pmub_reading_t *reading) {
    const pmub_snapshot_t *held = &agent->snapshots[!agent->writing];
    if (!held->inference || index >= pmub_row_count(agent, held)) return false;
    const pmub_row_t *row = &agent->config.layers[index].rows[!agent->writing];
    const uint32_t wrapped = row->columns[PMUB_OVERFLOW];
    reading->inference = held->inference;
    reading->tag = row->tag;
    reading->depth = row->depth;
    reading->is_span = row->kind == PMUB_SPAN;
    reading->ticks =
        wrapped & PMUB_WRAPPED(PMUB_ELAPSED) ? PMUB_UNKNOWN : row->columns[PMUB_ELAPSED];
    reading->cycles = row->columns[PMUB_CYCLES];
    if (wrapped & PMUB_WRAPPED(PMUB_CYCLES) || !reading->cycles) reading->cycles = PMUB_UNKNOWN;
    return true;
}

#endif
