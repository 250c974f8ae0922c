/* The calls that we make into QEMU. Distributions export them but often ship no header. */
#ifndef QEMU_API_H
#define QEMU_API_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef QEMU_VERSION
#error "define QEMU_VERSION as 100 * major + minor"
#endif

/* QEMU 9.0 refuses anything below 2, and earlier ones anything above 1. */
#define QEMU_INTERFACE (QEMU_VERSION >= 901 ? 3 : QEMU_VERSION >= 900 ? 2 : 1)
#define QEMU_NO_REGISTERS 0
#define QEMU_LOADS_AND_STORES 3

typedef struct qemu_block qemu_block_t;
typedef struct qemu_instruction qemu_instruction_t;
typedef void qemu_on_translate_t(uint64_t plugin, qemu_block_t *block);
typedef void qemu_on_execute_t(unsigned cpu, void *data);
typedef void qemu_on_access_t(unsigned cpu, uint32_t access, uint64_t address, void *data);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, qemu_on_translate_t *);
void qemu_plugin_register_vcpu_insn_exec_cb(qemu_instruction_t *, qemu_on_execute_t *,
                                            int registers, void *data);
void qemu_plugin_register_vcpu_mem_cb(qemu_instruction_t *, qemu_on_access_t *, int registers,
                                      int directions, void *data);
size_t qemu_plugin_tb_n_insns(const qemu_block_t *);
qemu_instruction_t *qemu_plugin_tb_get_insn(const qemu_block_t *, size_t index);
size_t qemu_plugin_insn_size(const qemu_instruction_t *);
uint64_t qemu_plugin_insn_vaddr(const qemu_instruction_t *);
unsigned qemu_plugin_mem_size_shift(uint32_t access);
_Bool qemu_plugin_mem_is_store(uint32_t access);

#if QEMU_VERSION >= 901
size_t qemu_plugin_insn_data(const qemu_instruction_t *, void *bytes, size_t size);
#else
const void *qemu_plugin_insn_data(const qemu_instruction_t *);
#endif

static inline void qemu_copy_code(const qemu_instruction_t *instruction, void *bytes, size_t size) {
#if QEMU_VERSION >= 901
    qemu_plugin_insn_data(instruction, bytes, size);
#else
    memcpy(bytes, qemu_plugin_insn_data(instruction), size);
#endif
}

#endif
