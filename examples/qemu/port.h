/* The agent's port to QEMU's mps3-an547 (Cortex-M55) and mps2-an386 (Cortex-M4). */
#ifndef PORT_H
#define PORT_H

#include "pmu_bridge.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))

/* Starts the UART and the timer, and fills in the config's link and chip. */
void port_init(pmub_config_t *config);

/* Sleeps until a byte arrives or the timer wraps. */
void port_sleep(void);

/* Whether the timer has wrapped since the last call: a stand-in for a sensor's next frame. */
bool port_frame_is_ready(void);

void port_systick_handler(void);

#endif
