/* Private to the port. Each function starts a link and fills the config's link members. */
#ifndef PMUB_NEURALSPOT_LINKS_H
#define PMUB_NEURALSPOT_LINKS_H

#include "pmu_bridge_neuralspot.h"

pmub_error_t pmub_neuralspot_uart(pmub_neuralspot_t *port, pmub_config_t *config);
pmub_error_t pmub_neuralspot_usb(pmub_neuralspot_t *port, pmub_config_t *config, bool vendor);

/* For interrupts. False if the ring is full: the request then fails its CRC and is sent again. */
static inline bool pmub_neuralspot_put(pmub_neuralspot_t *port, uint8_t byte) {
    const uint8_t next = (uint8_t)(port->received_in + 1);
    if (next == port->received_out) return false;
    port->received[port->received_in] = byte;
    port->received_in = next;
    return true;
}

static inline int pmub_neuralspot_take(void *context) {
    pmub_neuralspot_t *port = context;
    if (port->received_out == port->received_in) return -1;
    const uint8_t byte = port->received[port->received_out];
    port->received_out++;
    return byte;
}

#endif
