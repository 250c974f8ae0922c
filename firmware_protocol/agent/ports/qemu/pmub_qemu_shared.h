/* The memory that the host, the QEMU plugin and the firmware share.
 *
 * QEMU's Cortex-M55 has no PMU, and a plugin cannot add a device. So the PMU's registers are plain
 * RAM here, backed by a file that all three map, and the plugin acts on each store to them.
 * Images outlive the host's versions: never move a member, and add new ones at the end.
 */
#ifndef PMUB_QEMU_SHARED_H
#define PMUB_QEMU_SHARED_H

#include <stdint.h>

#define PMUB_QEMU_BASE 0x60000000u /* the start of the machine's main memory, and of the file */
#define PMUB_QEMU_MAGIC 0x51554D50u
#define PMUB_QEMU_MAX_EVENTS 128
#define PMUB_QEMU_MAX_HANDLERS 128
#define PMUB_QEMU_ROWS 4096 /* PMUB_MAX_LAYERS */
#define PMUB_QEMU_TOP 5     /* functions kept for each layer event */

/* All addresses are the firmware's. */
typedef struct {
    uint32_t start, end; /* of its code, with no Thumb bit; `end` is just past it */
    uint32_t name;       /* the address of a C string */
} pmub_qemu_function_t;

typedef struct {
    uint32_t function;     /* an index into the host's functions */
    uint32_t instructions; /* 0 in an unused entry; saturates */
} pmub_qemu_share_t;

typedef struct {
    /* At the offsets of the Armv8.1-M PMU. The plugin brings them up to date at each store. */
    uint32_t pmu[1024];

    /* The host writes these before QEMU starts. */
    uint32_t magic;
    uint32_t function_count;
    uint32_t functions; /* the address of pmub_qemu_function_t[], sorted and not overlapping */
    uint32_t model;     /* for the runner: the address of its model's record */
    uint8_t uid[8];
    uint8_t image_sha256[32];
    char reset_reason[160]; /* why the host restarted the machine, or empty */

    /* The firmware writes these, and the host reads them. */
    uint32_t busy; /* changes at each poll; 0 while it sleeps. The host starts it at 1 */
    uint32_t fault_pc, fault_status, fault_address; /* the stacked PC, CFSR, and BFAR or MMFAR */
    uint32_t abort_caller;

    /* The firmware writes these, and the plugin reads them. */
    uint32_t handler_count;
    uint32_t handlers[PMUB_QEMU_MAX_HANDLERS]; /* of the exceptions that can be taken */
    uint32_t forget; /* a store empties every row of `top`, and takes note of `handlers` */
    uint32_t charge; /* a store of n adds what ran between the PMU's last start and stop to row n */

    /* The plugin writes these. */
    uint32_t pc; /* of the instruction that is running, so that the host can say where it hung */
    uint32_t event_count;
    uint32_t events[PMUB_QEMU_MAX_EVENTS]; /* those that it counts, in ascending order */
    pmub_qemu_share_t top[PMUB_QEMU_ROWS][PMUB_QEMU_TOP]; /* each row's costliest first */

    uint32_t last_words; /* from the firmware: the address of text to quote if it stops, or 0 */
} pmub_qemu_shared_t;

#endif
