/* Attaches our callbacks to each instruction that QEMU translates. */
#include "plugin.h"

#define BUCKETS 65536
#define FIRST_WIDE 0xE800 /* from here up, a halfword begins a 32-bit instruction */

/* QEMU translates the same code again and again. One record for each keeps memory bounded. */
static instruction_t *find_or_decode(uint32_t address, uint32_t code) {
    static instruction_t *buckets[BUCKETS];
    instruction_t **bucket = &buckets[address / 2 % BUCKETS];
    for (instruction_t *known = *bucket; known; known = known->next_in_bucket)
        if (known->address == address && known->code == code) return known;

    instruction_t *instruction = resize(NULL, 1, sizeof *instruction);
    *instruction = (instruction_t){.address = address,
                                   .code = code,
                                   .function = functions_find(address),
                                   .next_in_bucket = *bucket};
    thumb_decode(instruction);
    return *bucket = instruction;
}

/* The size only bounds the copy. Near the end of a page, QEMU 7.2 adds the next halfword to it. */
static uint32_t read_code(const qemu_instruction_t *theirs) {
    uint16_t halves[2] = {0};
    const size_t size = qemu_plugin_insn_size(theirs);
    if (size) qemu_copy_code(theirs, halves, size < sizeof halves ? size : sizeof halves);
    return halves[0] >= FIRST_WIDE ? (uint32_t)halves[0] << 16 | halves[1] : halves[0];
}

void on_translate(uint64_t plugin, qemu_block_t *block) {
    (void)plugin;
    for (size_t n = 0; n < qemu_plugin_tb_n_insns(block); n++) {
        qemu_instruction_t *theirs = qemu_plugin_tb_get_insn(block, n);
        instruction_t *ours =
            find_or_decode((uint32_t)qemu_plugin_insn_vaddr(theirs), read_code(theirs));
        qemu_plugin_register_vcpu_insn_exec_cb(theirs, on_execute, QEMU_NO_REGISTERS, ours);
        if (ours->accesses)
            qemu_plugin_register_vcpu_mem_cb(theirs, on_access, QEMU_NO_REGISTERS,
                                             QEMU_LOADS_AND_STORES, NULL);
    }
}
