/* A PMU for QEMU's Cortex-M55: what its parts ask of each other.
 *
 * The machine has one core, so every callback comes from one thread and nothing needs a lock.
 */
#ifndef PLUGIN_H
#define PLUGIN_H

#include <stddef.h>

#include "instruction.h"
#include "pmub_qemu_shared.h"
#include "qemu_api.h"

/* Keeps our names apart from QEMU's, and our calls direct. */
#pragma GCC visibility push(hidden)

/* plugin.c */
extern pmub_qemu_shared_t *shared;
/* Like realloc, but it ends QEMU when memory runs out: going on would give wrong counts. */
void *resize(void *memory, size_t count, size_t size);

/* thumb.c and mve.c fill in an instruction from its address and code. */
void thumb_decode(instruction_t *);
bool mve_decode(instruction_t *); /* false if it is not a vector instruction */

/* translate.c */
qemu_on_translate_t on_translate;

/* flow.c */
qemu_on_execute_t on_execute;
void flow_note_handlers(void);

/* access.c */
extern instruction_t *yet_to_access; /* the running instruction, until its first access */
qemu_on_access_t on_access;

/* tally.c */
extern instruction_t *tally_list;
/* Empties the tally. With `totals`, it adds to them and to the functions; without, it discards. */
void tally_collect(uint64_t totals[EVENT_COUNT]);

static inline void tally(instruction_t *instruction, outcome_t outcome) {
    instruction->counts[outcome]++;
    if (instruction->listed) return;
    instruction->listed = true;
    instruction->next_listed = tally_list;
    tally_list = instruction;
}

/* pmu.c */
void pmu_install(void);
void pmu_catch_up(void);
void pmu_store(uint32_t offset, bool whole_word);

/* functions.c */
bool functions_install(size_t mapped); /* false if the host's table is not valid */
uint32_t functions_find(uint32_t address);
void functions_start_stretch(void);
void functions_add(uint32_t function, uint64_t instructions);
void functions_charge(uint32_t row);
void functions_forget(void);

#pragma GCC visibility pop

#endif
