/* A simulated chip: the PMU, the DWT, Apollo's cache monitors and a timer. */
#ifndef CHIP_H
#define CHIP_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t clock_hz, tick_hz, tick_wrap;
    uint64_t pmu_counters; /* 0: every register reads 0, as in QEMU or with debug power off */
    uint64_t cycles;       /* since power-on */
    uint32_t demcr, dwt_ctrl, pmu_ctrl, enabled, interrupting, overflowed;
    uint32_t cycle_counter; /* both CCNTR and CYCCNT */
    uint16_t counts[8], types[8];
    uint32_t cache[8];
} chip_t;

extern chip_t chip;

uint32_t chip_read(uint32_t address);
void chip_write(uint32_t address, uint32_t value);
void chip_spend(uint64_t cycles);
void chip_count(uint32_t event, uint64_t times);
uint32_t chip_now(void);
void chip_read_cache(uint32_t counts[8]);
/* Leaves the chip as firmware that used AmbiqSuite's PMU utilities would. */
void chip_use_pmu(void);

#define PMUB_REGISTER_READ(address) chip_read(address)
#define PMUB_REGISTER_WRITE(address, value) chip_write(address, value)

#endif
