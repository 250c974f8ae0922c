#include "chip.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CPU_CYCLES = 0x11, CHAIN = 0x1E, FIRST_CACHE_MONITOR = 0xF000 };
#define CYCLE_FLAG 0x80000000u

chip_t chip;

static bool powered(void) { return chip.pmu_counters && chip.demcr >> 24 & 1; }

static bool counts(uint32_t counter, uint32_t event) {
    return powered() && chip.pmu_ctrl & 1 && chip.enabled >> counter & 1 &&
           chip.types[counter] == event;
}

/* AmbiqSuite's handler takes the interrupt and clears the flag. */
static void overflow(uint32_t flag) { chip.overflowed |= flag & ~chip.interrupting; }

static void increment(uint32_t counter, uint64_t times) {
    const uint64_t sum = chip.counts[counter] + times;
    chip.counts[counter] = (uint16_t)sum;
    if (sum <= UINT16_MAX) return;
    overflow(1u << counter);
    if (counter % 2 == 0 && counts(counter + 1, CHAIN)) increment(counter + 1, sum >> 16);
}

void chip_count(uint32_t event, uint64_t times) {
    if (event >= FIRST_CACHE_MONITOR) chip.cache[event % 8] += (uint32_t)times;
    for (uint32_t counter = 0; counter < chip.pmu_counters; counter++) {
        if (counts(counter, event)) increment(counter, times);
    }
}

void chip_spend(uint64_t cycles) {
    chip.cycles += cycles;
    chip_count(CPU_CYCLES, cycles);
    const bool by_pmu = chip.pmu_ctrl & 1 && chip.enabled & CYCLE_FLAG;
    if (!powered() || !(by_pmu || chip.dwt_ctrl & 1)) return;
    if (chip.cycle_counter + cycles > UINT32_MAX) overflow(CYCLE_FLAG);
    chip.cycle_counter += (uint32_t)cycles;
}

uint32_t chip_now(void) {
    const uint64_t ticks = chip.cycles / chip.clock_hz * chip.tick_hz +
                           chip.cycles % chip.clock_hz * chip.tick_hz / chip.clock_hz;
    return (uint32_t)(chip.tick_wrap ? ticks % chip.tick_wrap : ticks);
}

void chip_read_cache(uint32_t values[8]) { memcpy(values, chip.cache, sizeof chip.cache); }

void chip_use_pmu(void) {
    chip.demcr |= 1u << 24;
    chip.pmu_ctrl = chip.dwt_ctrl = 1;
    chip.enabled = chip.interrupting = chip.overflowed = CYCLE_FLAG | 0xFF;
    for (uint32_t counter = 0; counter < 8; counter++) {
        chip.types[counter] = counter % 2 ? CHAIN : CPU_CYCLES;
        chip.counts[counter] = 0xFFF0;
    }
}

static uint32_t bus_fault(uint32_t address) {
    fprintf(stderr, "no such register: %08X\n", address);
    abort();
}

static bool in_bank(uint32_t address, uint32_t bank) {
    return address - bank < 4 * chip.pmu_counters && address % 4 == 0;
}

uint32_t chip_read(uint32_t address) {
    if (address == 0xE000EDFC) return chip.demcr;
    if (!powered()) return 0;
    if (in_bank(address, 0xE0003000)) return chip.counts[address / 4 % 8];
    switch (address) {
    case 0xE0001000: return chip.dwt_ctrl;
    case 0xE0001004:
    case 0xE000307C: return chip.cycle_counter;
    case 0xE0003CC0: return chip.overflowed;
    case 0xE0003E00: return (uint32_t)chip.pmu_counters | 31u << 8 | 1u << 14;
    case 0xE0003E04: return chip.pmu_ctrl;
    default: return bus_fault(address);
    }
}

void chip_write(uint32_t address, uint32_t value) {
    if (address == 0xE000EDFC) {
        chip.demcr = value;
        return;
    }
    if (!powered()) return;
    if (in_bank(address, 0xE0003400)) {
        chip.types[address / 4 % 8] = (uint16_t)value;
        return;
    }
    switch (address) {
    case 0xE0001000: chip.dwt_ctrl = value; break;
    case 0xE0003C00: chip.enabled |= value; break;
    case 0xE0003C20: chip.enabled &= ~value; break;
    case 0xE0003C40: chip.interrupting |= value; break;
    case 0xE0003C60: chip.interrupting &= ~value; break;
    case 0xE0003C80: chip.overflowed &= ~value; break;
    case 0xE0003E04:
        chip.pmu_ctrl = value & ~6u;
        if (value & 2) memset(chip.counts, 0, sizeof chip.counts);
        if (value & 4) chip.cycle_counter = 0;
        break;
    default: bus_fault(address);
    }
}
