/* Connects the agent to an Apollo4 or Apollo5 through neuralSPOT. */
#ifndef PMU_BRIDGE_NEURALSPOT_H
#define PMU_BRIDGE_NEURALSPOT_H

#include "pmu_bridge.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { PMUB_LINK_UART, PMUB_LINK_USB_CDC, PMUB_LINK_USB_VENDOR } pmub_link_t;

/* The port's storage, which is private. Make it static: interrupts write to it. */
typedef struct {
    volatile uint8_t received[256]; /* a ring, which the two indices wrap around by overflowing */
    volatile uint8_t received_in, received_out;
    uint8_t cdc_in[2048]; /* TinyUSB accepts nothing unless 1024 bytes of this are free */
    uint8_t cdc_out[512];
    uint32_t primask;
} pmub_neuralspot_t;

/* Starts the link and a timer, and fills the config's link and chip members, leaving the
 * application's alone. Call it once, after ns_power_config, whose clock speed it records.
 * Interrupts must be enabled before the host can be heard.
 */
PMUB_API pmub_error_t pmub_neuralspot_init(pmub_neuralspot_t *port, pmub_config_t *config,
                                           pmub_link_t link)
    PMUB_OR_NOTHING((void)port, (void)config, (void)link; return PMUB_OK)

#ifdef __cplusplus
}
#endif
#endif
