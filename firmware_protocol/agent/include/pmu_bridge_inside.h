/* Seeing inside a running model: live recording, telemetry, symbols and tensors.
 *
 * pmu_bridge.h includes this file. Each part has a define that, set for the whole build, removes
 * its code and data and leaves its calls empty: PMUB_NO_RECORDING, PMUB_NO_TELEMETRY,
 * PMUB_NO_SYMBOLS and PMUB_NO_TENSORS.
 */
#ifndef PMU_BRIDGE_INSIDE_H
#define PMU_BRIDGE_INSIDE_H

#if PMUB_RECORDING
#define PMUB_PART
#define PMUB_ELSE(...) ;
#else
#define PMUB_PART static inline
#define PMUB_ELSE(...) { __VA_ARGS__; }
#endif

/* Put these around the application's own inference, with any spans that belong to it. They nest,
 * and only the outermost pair counts. Neither waits for the link: pmub_poll sends what was recorded,
 * and an inference that begins before the last one has been sent is dropped and counted.
 */
PMUB_PART void pmub_inference_begin(pmub_agent_t *agent) PMUB_ELSE((void)agent)
PMUB_PART void pmub_inference_end(pmub_agent_t *agent, int32_t status)
    PMUB_ELSE((void)agent, (void)status)

/* Like pmub_begin, for work that is not the model's, such as feature extraction. End it with
 * pmub_end. It counts only inside an inference, and never in the model's totals.
 */
PMUB_PART pmub_event_t pmub_begin_span(pmub_agent_t *agent, const char *tag)
    PMUB_ELSE((void)agent, (void)tag; return PMUB_NO_EVENT)

/* Measures the application's inferences even with no host, for pmub_read_event. For 5 s after a
 * job's inference has failed or given tensors, that one stays the last snapshot.
 */
PMUB_PART void pmub_keep_snapshots(pmub_agent_t *agent, bool keep) PMUB_ELSE((void)agent, (void)keep)

/* Reads the last snapshot, from index 0 until it returns false. */
PMUB_PART bool pmub_read_event(const pmub_agent_t *agent, uint32_t index, pmub_reading_t *reading)
    PMUB_ELSE((void)agent, (void)index, (void)reading; return false)

#undef PMUB_PART
#undef PMUB_ELSE
#if PMUB_TELEMETRY
#define PMUB_PART
#define PMUB_ELSE(...) ;
#else
#define PMUB_PART static inline
#define PMUB_ELSE(...) { __VA_ARGS__; }
#endif

/* TFLite's six report calls, and a log. They send nothing, so they are safe inside an inference.
 * The last PMUB_MAX_REPORTS wait for the host; older ones are dropped and counted. An event's name
 * and a log's text are copied, and cut to PMUB_REPORT_TEXT - 1 bytes. `status` is a TfLiteStatus.
 */
PMUB_PART void pmub_report_event(pmub_agent_t *agent, const char *name, int32_t status)
    PMUB_ELSE((void)agent, (void)name, (void)status)
PMUB_PART void pmub_report_op_event(pmub_agent_t *agent, const char *name, int32_t op,
                                    int32_t subgraph, int32_t status)
    PMUB_ELSE((void)agent, (void)name, (void)op, (void)subgraph, (void)status)
PMUB_PART void pmub_report_delegate_event(pmub_agent_t *agent, const char *name,
                                          pmub_source_t source, uint32_t code)
    PMUB_ELSE((void)agent, (void)name, (void)source, (void)code)
PMUB_PART void pmub_report_delegate_op_event(pmub_agent_t *agent, const char *name, int32_t op,
                                             int32_t subgraph, pmub_source_t source, uint32_t code)
    PMUB_ELSE((void)agent, (void)name, (void)op, (void)subgraph, (void)source, (void)code)
PMUB_PART void pmub_log(pmub_agent_t *agent, pmub_level_t level, const char *text)
    PMUB_ELSE((void)agent, (void)level, (void)text)

/* `values` is key, value, key, value, NULL: about 150 bytes in all. It and the name are not copied.
 * The board keeps PMUB_MAX_SETTINGS names for a host that connects later.
 */
PMUB_PART pmub_error_t pmub_report_settings(pmub_agent_t *agent, const char *name,
                                            const char *const *values)
    PMUB_ELSE((void)agent, (void)name, (void)values; return PMUB_OK)
PMUB_PART pmub_error_t pmub_report_delegate_settings(pmub_agent_t *agent, const char *name,
                                                     pmub_source_t source,
                                                     const char *const *values)
    PMUB_ELSE((void)agent, (void)name, (void)source, (void)values; return PMUB_OK)

#undef PMUB_PART
#undef PMUB_ELSE

/* A layer's operation path: subgraph and operator, or chain and instruction. 0 is "unknown". */
#define PMUB_OPERATION(graph, op) (1u + ((uint32_t)(graph) << 16) + ((uint32_t)(op)&0xFFFFu))

#if PMUB_SYMBOLS
/* pmub_begin, for a runtime that knows the operation. */
pmub_event_t pmub_begin_at(pmub_agent_t *agent, const char *tag, uint32_t operation);

/* Adds an event that a delegate timed by itself, inside the open layer. It began `ticks_ago` ticks
 * of `now` before this call. Up to PMUB_MAX_METADATA bytes of metadata are copied; the tag is not.
 */
pmub_event_t pmub_add_event(pmub_agent_t *agent, const char *tag, uint32_t operation,
                            uint32_t ticks_ago, uint32_t elapsed, const void *metadata, size_t size);
#else
static inline pmub_event_t pmub_begin_at(pmub_agent_t *agent, const char *tag, uint32_t operation) {
    return (void)operation, pmub_begin(agent, tag);
}
static inline pmub_event_t pmub_add_event(pmub_agent_t *agent, const char *tag, uint32_t operation,
                                          uint32_t ticks_ago, uint32_t elapsed, const void *metadata,
                                          size_t size) {
    (void)agent, (void)tag, (void)operation, (void)ticks_ago, (void)elapsed, (void)metadata;
    return (void)size, PMUB_NO_EVENT;
}
#endif

#if PMUB_TENSORS
/* True only in an inference that the host runs for its tensors, which is never a timed one. */
static inline bool pmub_wants_tensors(const pmub_agent_t *agent) { return agent->capturing; }

/* Offers a layer's output, best just after pmub_end. The host reads it in place, and this returns
 * when the host moves on, or has been silent for 5 s.
 */
void pmub_offer_tensor(pmub_agent_t *agent, pmub_event_t event, const pmub_tensor_t *tensor);
#else
static inline bool pmub_wants_tensors(const pmub_agent_t *agent) { return (void)agent, false; }
static inline void pmub_offer_tensor(pmub_agent_t *agent, pmub_event_t event,
                                     const pmub_tensor_t *tensor) {
    (void)agent, (void)event, (void)tensor;
}
#endif

#endif
