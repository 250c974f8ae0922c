/* Turns the counts kept on each instruction into counts of events and of functions.
 *
 * Running an instruction only adds one to its record. The sorting waits for a store to the PMU,
 * and then visits just the records that have changed.
 */
#include "plugin.h"

instruction_t *tally_list;

static void add(const instruction_t *instruction, uint64_t totals[EVENT_COUNT]) {
    for (int outcome = 0; outcome < OUTCOMES; outcome++)
        for (events_t left = instruction->events[outcome]; left; left &= left - 1)
            totals[__builtin_ctzll(left)] += instruction->counts[outcome];
    functions_add(instruction->function, instruction->counts[RETIRED]);
}

void tally_collect(uint64_t totals[EVENT_COUNT]) {
    for (; tally_list; tally_list = tally_list->next_listed) {
        if (totals) add(tally_list, totals);
        memset(tally_list->counts, 0, sizeof tally_list->counts);
        tally_list->listed = false;
    }
}
