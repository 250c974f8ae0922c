/* The pmu-bridge agent: lets a host profile this firmware's model layer by layer.
 *
 * C99, with no heap, printf or global state. Call everything from one thread, and nothing from an
 * interrupt. Define PMUB_DISABLE for the whole build to turn every call into nothing.
 */
#ifndef PMU_BRIDGE_H
#define PMU_BRIDGE_H

#include "pmu_bridge_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Marks a declaration that becomes an empty inline function under PMUB_DISABLE. */
#ifdef PMUB_DISABLE
#define PMUB_API static inline
#define PMUB_OR_NOTHING(...) { __VA_ARGS__; }
#else
#define PMUB_API
#define PMUB_OR_NOTHING(...) ;
#endif

/* Private. The size shows whether the application and the agent were built with the same parts. */
PMUB_API pmub_error_t pmub_init_sized(pmub_agent_t *agent, const pmub_config_t *config, size_t size)
    PMUB_OR_NOTHING((void)agent, (void)config, (void)size; return PMUB_OK)

/* Copies the config. What it points to must outlive the agent. Sends nothing. */
static inline pmub_error_t pmub_init(pmub_agent_t *agent, const pmub_config_t *config) {
    return pmub_init_sized(agent, config, sizeof *agent);
}

/* Call this from the main loop. With no request waiting it returns at once. When the host starts a
 * job it keeps the processor until the job is over, so that the application cannot disturb the
 * caches between inferences; feed a watchdog in `prepare`. A job is over when the host has asked
 * for no more of it for 250 ms, or the link has taken nothing for 1 s. Called from `prepare` or
 * from inside an inference, it does nothing.
 *
 * Returns whether it ran the model, and so overwrote its input, output and state.
 */
PMUB_API bool pmub_poll(pmub_agent_t *agent) PMUB_OR_NOTHING((void)agent; return false)

/* Call these around each layer; they nest. Outside a measured inference they return at once, and
 * a zeroed agent is safe to pass before pmub_init. The tag is not copied: it must be a constant.
 */
PMUB_API pmub_event_t pmub_begin(pmub_agent_t *agent, const char *tag)
    PMUB_OR_NOTHING((void)agent, (void)tag; return PMUB_NO_EVENT)
PMUB_API void pmub_end(pmub_agent_t *agent, pmub_event_t event)
    PMUB_OR_NOTHING((void)agent, (void)event)

/* Adds a pair to the board's state and to every result, or replaces the key's value. Call it after
 * pmub_init. Neither string is copied.
 */
PMUB_API pmub_error_t pmub_set_property(pmub_agent_t *agent, const char *key, const char *value)
    PMUB_OR_NOTHING((void)agent, (void)key, (void)value; return PMUB_OK)

/* Switched off, the agent leaves the link alone and the hooks return at once. pmub_init switches
 * it on.
 */
PMUB_API void pmub_set_enabled(pmub_agent_t *agent, bool enabled)
    PMUB_OR_NOTHING((void)agent, (void)enabled)

/* Values for the config's `counters`. Leave it null to measure time alone. */

/* Armv8.1-M's PMU, as on the Cortex-M55. The agent zeroes and stops the cycle counter, which is
 * also DWT's CYCCNT, so `now` must use another timer.
 */
PMUB_API const pmub_counters_t *pmub_counters_pmu(void) PMUB_OR_NOTHING(return NULL)

/* A Cortex-M4's cycle counter, and Apollo's cache monitors if the config has `read_cache`. */
PMUB_API const pmub_counters_t *pmub_counters_m4(void) PMUB_OR_NOTHING(return NULL)

/* config.table = PMUB_LAYER_TABLE(macs), for an ns_perf_mac_count_t. */
#define PMUB_LAYER_TABLE(macs)                                                                    \
    pmub_layer_table((macs).number_of_layers, (macs).mac_count_map, (macs).output_magnitudes,     \
                     (macs).stride_h, (macs).stride_w, (macs).dilation_h, (macs).dilation_w,      \
                     (macs).mac_compute_string, (macs).output_shapes, (macs).filter_shapes)

static inline pmub_layer_table_t pmub_layer_table(
    uint32_t count, const uint32_t *macs, const uint32_t *output_magnitudes,
    const uint32_t *stride_h, const uint32_t *stride_w, const uint32_t *dilation_h,
    const uint32_t *dilation_w, const char *const *mac_equations, const char *const *output_shapes,
    const char *const *filter_shapes) {
    pmub_layer_table_t table = {count,      macs,       output_magnitudes, stride_h,      stride_w,
                                dilation_h, dilation_w, mac_equations,     output_shapes,
                                filter_shapes};
    return table;
}

#include "pmu_bridge_inside.h"

#ifdef __cplusplus
}
#endif
#endif
