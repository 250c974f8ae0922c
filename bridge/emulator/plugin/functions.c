/* Which functions each row's instructions ran in.
 *
 * A stretch is what ran between the PMU's last start and stop. A row keeps every function that it
 * was ever charged with, since one outside its top few may get there later.
 */
#include "plugin.h"

typedef struct {
    uint32_t function;
    uint64_t instructions;
} share_t;

typedef struct {
    share_t *shares;
    uint32_t count;
} row_t;

static pmub_qemu_function_t *table;
static uint32_t table_count;

static uint64_t *stretch;        /* instructions, by function */
static uint32_t *ran, ran_count; /* the functions that have any */
static uint32_t *place;          /* scratch: where each function is in the row being charged */

static row_t rows[PMUB_QEMU_ROWS];
static uint32_t charged[PMUB_QEMU_ROWS], charged_count; /* the rows that are not empty */

static void *zeroed(size_t count, size_t size) {
    return memset(resize(NULL, count, size), 0, count * size);
}

bool functions_install(size_t mapped) {
    memset(shared->top, 0, sizeof shared->top);
    table_count = shared->function_count;
    if (!table_count) return true;
    const uint64_t offset = (uint32_t)(shared->functions - PMUB_QEMU_BASE);
    const uint64_t size = (uint64_t)table_count * sizeof *table;
    if (offset < sizeof *shared || offset + size > mapped) return false;

    /* A copy, because the firmware can overwrite the original. */
    table = memcpy(resize(NULL, table_count, sizeof *table), (char *)shared + offset, size);
    for (uint32_t n = 0; n < table_count; n++)
        if (table[n].end < table[n].start || (n && table[n].start < table[n - 1].end)) return false;
    stretch = zeroed(table_count, sizeof *stretch);
    ran = zeroed(table_count, sizeof *ran);
    place = zeroed(table_count, sizeof *place);
    return true;
}

uint32_t functions_find(uint32_t address) {
    uint32_t low = 0, high = table_count;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (address < table[middle].start)
            high = middle;
        else if (address >= table[middle].end)
            low = middle + 1;
        else
            return middle;
    }
    return NO_FUNCTION;
}

void functions_start_stretch(void) {
    while (ran_count) stretch[ran[--ran_count]] = 0;
}

void functions_add(uint32_t function, uint64_t instructions) {
    if (function == NO_FUNCTION || !instructions) return;
    if (!stretch[function]) ran[ran_count++] = function;
    stretch[function] += instructions;
}

static void add_stretch(row_t *row) {
    for (uint32_t n = 0; n < row->count; n++) place[row->shares[n].function] = n;
    for (uint32_t n = 0; n < ran_count; n++) {
        const uint32_t function = ran[n];
        uint32_t at = place[function]; /* left over from another row, if this one lacks it */
        if (at >= row->count || row->shares[at].function != function) {
            at = row->count++;
            row->shares = resize(row->shares, row->count, sizeof *row->shares);
            row->shares[at] = (share_t){function, 0};
        }
        row->shares[at].instructions += stretch[function];
    }
}

static bool outranks(share_t one, share_t other) {
    if (one.instructions != other.instructions) return one.instructions > other.instructions;
    return one.function < other.function;
}

static void publish(const row_t *row, pmub_qemu_share_t *top) {
    share_t best[PMUB_QEMU_TOP + 1] = {{0}}; /* the last takes whatever drops out */
    for (uint32_t n = 0; n < row->count; n++) {
        int at = PMUB_QEMU_TOP;
        for (; at && outranks(row->shares[n], best[at - 1]); at--) best[at] = best[at - 1];
        best[at] = row->shares[n];
    }
    for (int n = 0; n < PMUB_QEMU_TOP; n++) {
        const uint64_t count = best[n].instructions;
        top[n] = (pmub_qemu_share_t){best[n].function, count < UINT32_MAX ? count : UINT32_MAX};
    }
}

void functions_charge(uint32_t row) {
    if (row >= PMUB_QEMU_ROWS || !ran_count) return;
    if (!rows[row].count) charged[charged_count++] = row;
    add_stretch(&rows[row]);
    publish(&rows[row], shared->top[row]);
}

void functions_forget(void) {
    while (charged_count) {
        const uint32_t row = charged[--charged_count];
        rows[row].count = 0;
        memset(shared->top[row], 0, sizeof shared->top[row]);
    }
}
