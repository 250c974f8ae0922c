/* What the QEMU port's source files share. */
#ifndef PMUB_QEMU_INTERNAL_H
#define PMUB_QEMU_INTERNAL_H

#include "pmu_bridge_qemu.h"
#include "pmub_qemu_shared.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SHARED ((volatile pmub_qemu_shared_t *)PMUB_QEMU_BASE)

/* pmub_qemu_counters.c */
extern bool pmub_qemu_in_inference;
const pmub_counters_t *pmub_qemu_counters(void);
void pmub_qemu_mark_inference(void *context, bool begins);

#endif
