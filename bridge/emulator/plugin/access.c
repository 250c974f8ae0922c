/* Loads and stores. QEMU reports each just after it happens, and a vector's lane by lane. */
#include "plugin.h"

#define OFFSET(member) offsetof(pmub_qemu_shared_t, member)

instruction_t *yet_to_access;

static __attribute__((noinline)) void on_shared_access(uint32_t access, uint32_t offset) {
    if (!qemu_plugin_mem_is_store(access)) return;
    if (offset < sizeof shared->pmu) {
        pmu_store(offset, offset % 4 == 0 && qemu_plugin_mem_size_shift(access) == 2);
    } else if (offset == OFFSET(forget)) {
        functions_forget();
        flow_note_handlers();
    } else if (offset == OFFSET(charge)) {
        pmu_catch_up();
        functions_charge(shared->charge);
    }
}

void on_access(unsigned cpu, uint32_t access, uint64_t address, void *unused) {
    (void)cpu, (void)unused;
    instruction_t *instruction = yet_to_access;
    if (instruction) {
        yet_to_access = NULL;
        tally(instruction, ACCESSED);
        if (address & instruction->alignment) tally(instruction, MISALIGNED);
    }
    const uint32_t offset = (uint32_t)address - PMUB_QEMU_BASE;
    if (offset <= OFFSET(charge)) on_shared_access(access, offset);
}
