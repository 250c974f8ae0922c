/* Loads and stores. QEMU reports each just after it happens, and a vector's lane by lane. */
#include "plugin.h"

#define NO_WORD UINT32_MAX
#define OFFSET(member) offsetof(pmub_qemu_shared_t, member)

instruction_t *yet_to_access;

/* The instruction whose accesses are arriving. */
static instruction_t nothing, *accessing = &nothing;
static uint32_t lanes_seen, last_word, alignment_to_check;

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

static void begin(instruction_t *instruction) {
    accessing = instruction;
    lanes_seen = 0;
    last_word = NO_WORD;
    alignment_to_check = instruction->alignment;
    tally(instruction, ACCESSED);
}

static void check_alignment(uint32_t address) {
    if (alignment_to_check == 7 && lanes_seen % 2) return; /* the top word of a 64-bit lane */
    const bool misaligned = address & alignment_to_check;
    if (misaligned) tally(accessing, MISALIGNED);
    if (misaligned || !accessing->scattered) alignment_to_check = 0;
}

static void touch(uint32_t word) {
    if (word != last_word) tally(accessing, WORD);
    last_word = word;
}

void on_access(unsigned cpu, uint32_t access, uint64_t wide_address, void *unused) {
    (void)cpu, (void)unused;
    const uint32_t address = (uint32_t)wide_address;
    if (yet_to_access) begin(yet_to_access);
    yet_to_access = NULL;
    if (alignment_to_check) check_alignment(address);
    if (accessing->half_lanes) {
        /* The core moves each half of a vector apart, even if they share a word. */
        if (lanes_seen++ == accessing->half_lanes) last_word = NO_WORD;
        touch(address / 4);
    } else {
        touch(address / 4);
        touch((address + (1u << qemu_plugin_mem_size_shift(access)) - 1) / 4);
    }
    const uint32_t offset = address - PMUB_QEMU_BASE;
    if (offset <= OFFSET(charge)) on_shared_access(access, offset);
}
