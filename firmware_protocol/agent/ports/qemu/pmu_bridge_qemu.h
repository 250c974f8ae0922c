/* The agent's port to the Cortex-M55 that `pmu-bridge emulate` and `pmu-bridge measure` run.
 *
 *     pmub_qemu_init(&config);
 *     pmub_init(&agent, &config);
 *     pmub_qemu_describe(&agent);
 *     for (;;) {
 *         pmub_poll(&agent);
 *         pmub_qemu_sleep();
 *     }
 *
 * Firmware that neither polls nor sleeps here for a minute is taken to have hung.
 */
#ifndef PMU_BRIDGE_QEMU_H
#define PMU_BRIDGE_QEMU_H

#include "pmu_bridge.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Fills in the config's link and chip. Gives PMUB_ERROR_LINK in a QEMU that pmu-bridge did not
 * start, which has no PMU.
 */
pmub_error_t pmub_qemu_init(pmub_config_t *config);

/* After a crash or a hang, sets the property reset_reason. Call it after pmub_init. */
pmub_error_t pmub_qemu_describe(pmub_agent_t *agent);

/* Sleeps until the host sends a byte, or one of the application's interrupts comes. */
void pmub_qemu_sleep(void);

/* Sends text to the board's log. printf does the same, with pmub_qemu_startup.c. */
void pmub_qemu_print(const char *text, size_t size);

#ifdef __cplusplus
}
#endif
#endif
