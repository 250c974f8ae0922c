/* A scripted model, which spends known cycles and events between calls of the hooks. */
#include <stdlib.h>
#include <string.h>

#include "board.h"
#include "chip.h"

typedef enum { BEGIN, END, FORGET, END_AGAIN, WORK, COUNT, WHEN, FAIL, SWITCH_OFF, VERBS } verb_t;
static const char *const NAMES[VERBS] = {"begin", "end",  "forget", "end_again", "work",
                                         "count", "when", "fail",   "switch_off"};

typedef struct {
    verb_t verb;
    const char *tag;
    uint64_t numbers[3];
} step_t;

#define MOST_STEPS (1 << 20)
#define DEEPEST 512
#define MOST_ROWS (PMUB_MAX_LAYERS + 1)

static step_t steps[MOST_STEPS];
static size_t step_count;
static uint32_t table_numbers[6][MOST_ROWS];
static const char *table_strings[3][MOST_ROWS];

/* "cell COLUMN ROW TEXT", with the columns in the order of pmub_layer_table_t. */
static void parse_cell(char *rest, pmub_layer_table_t *table) {
    const uint32_t **numbers[] = {&table->macs,     &table->output_magnitudes, &table->stride_h,
                                  &table->stride_w, &table->dilation_h,        &table->dilation_w};
    const char *const **strings[] = {&table->mac_equations, &table->output_shapes,
                                     &table->filter_shapes};
    const size_t column = strtoul(rest, &rest, 10), row = strtoul(rest, &rest, 10);
    if (row >= table->count) table->count = (uint32_t)row + 1;
    if (column < 6) {
        *numbers[column] = table_numbers[column];
        table_numbers[column][row] = (uint32_t)strtoul(rest, NULL, 10);
    } else {
        *strings[column - 6] = table_strings[column - 6];
        table_strings[column - 6][row] = strdup(rest + 1);
    }
}

bool model_parse(const char *name, char *rest, pmub_config_t *config) {
    if (!strcmp(name, "cell")) return parse_cell(rest, &config->table), true;
    for (verb_t verb = BEGIN; verb < VERBS; verb++) {
        if (strcmp(name, NAMES[verb])) continue;
        step_t *step = &steps[step_count++];
        step->verb = verb;
        if (verb == BEGIN) step->tag = strdup(rest);
        for (int n = 0; n < 3; n++) step->numbers[n] = strtoull(rest, &rest, 10);
        return true;
    }
    return false;
}

static uint64_t noisy(uint64_t value, uint64_t noise) { return value + random_below(noise + 1); }

int32_t model_invoke(void *context) {
    pmub_event_t open[DEEPEST], ended = PMUB_NO_EVENT;
    size_t depth = 0;
    const uint64_t inference = board.inferences++;
    (void)context;
    board.disturbed += !board.quiet;
    for (const step_t *step = steps; step < steps + step_count; step++) {
        const uint64_t *numbers = step->numbers;
        switch (step->verb) {
        case BEGIN:
            open[depth++] = pmub_begin(&agent, step->tag);
            board.stray_events += !board.enabled && open[depth - 1] != PMUB_NO_EVENT;
            break;
        case END: pmub_end(&agent, ended = open[--depth]); break;
        case FORGET: depth--; break;
        case END_AGAIN: pmub_end(&agent, ended); break;
        case WORK:
            chip_spend(noisy(numbers[0], numbers[1]) + (board.masked ? 0 : board.interrupt_cycles));
            break;
        case COUNT: chip_count((uint32_t)numbers[0], noisy(numbers[1], numbers[2])); break;
        case WHEN: /* period, phase, and how many steps that governs */
            if ((numbers[0] ? inference % numbers[0] : inference) != numbers[1]) step += numbers[2];
            break;
        case FAIL: return (int32_t)numbers[0];
        default:
            board.enabled = false;
            pmub_set_enabled(&agent, false);
        }
    }
    return 0;
}
