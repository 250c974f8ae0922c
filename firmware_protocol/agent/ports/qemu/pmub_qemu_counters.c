/* The agent's own PMU back end on the plugin's registers, and what only the plugin knows: which
 * events it counts, and which functions ran.
 */
#include "pmub_qemu_shared.h"

/* A second copy, so that the rest of the agent builds as it does for any board. */
#define PMU PMUB_QEMU_BASE
#define pmub_counters_pmu pmub_qemu_plain_counters
#include "../../src/pmub_counters_pmu.c"
#include "pmub_qemu_internal.h"

#define VTOR REGISTER(0xE000ED08)
#define NVIC_ENABLED(irq) (REGISTER(0xE000E100 + (irq) / 32 * 4) >> (irq) % 32 & 1)
#define FIRST_HANDLER 2
#define FIRST_IRQ 16
#define LONGEST_FUNCTION 160

enum { EMULATED = 64, LISTS_EVENTS = 128, NAMES_FUNCTIONS = 256 };

bool pmub_qemu_in_inference;
static uint32_t charged_inference; /* the one whose functions the plugin holds, or 0 */

/* QEMU tells a plugin nothing of exceptions, so it must know their handlers. */
static void list_handlers(void) {
    uint32_t count = 0;
    for (uint32_t number = FIRST_HANDLER; number < PMUB_QEMU_MAX_HANDLERS; number++) {
        if (number >= FIRST_IRQ && !NVIC_ENABLED(number - FIRST_IRQ)) continue;
        const uint32_t handler = REGISTER(VTOR + 4 * number);
        if (handler & 1) SHARED->handlers[count++] = handler - 1;
    }
    SHARED->handler_count = count;
}

void pmub_qemu_mark_inference(void *context, bool begins) {
    (void)context;
    pmub_qemu_in_inference = begins;
    if (!begins) return;
    list_handlers();
    SHARED->forget = 1;
    charged_inference = 0;
}

static void read_and_charge(pmub_agent_t *agent, uint32_t *columns) {
    read_counts(agent, columns);
    if (!pmub_qemu_in_inference) return;
    charged_inference = agent->inferences + 1;
    for (pmub_event_t event = agent->open_event; event != PMUB_NO_EVENT;
         event = agent->config.layers[event - 1].rows[agent->writing].parent) {
        SHARED->charge = event - 1;
    }
}

static bool is_listed(uint32_t event) {
    for (uint32_t n = 0; n < SHARED->event_count; n++) {
        if (SHARED->events[n] == event) return true;
    }
    return false;
}

/* Any other event would read 0, which looks like a count. */
static bool select_listed(pmub_agent_t *agent, const uint16_t *events, uint32_t count,
                          uint32_t wide) {
    for (uint32_t n = 0; n < count; n++) {
        if (!is_listed(events[n])) return false;
    }
    return select_events(agent, events, count, wide);
}

static void put_event(pmub_agent_t *agent, uint32_t index) {
    pmub_put(&agent->wire, SHARED->events[index], 2);
}

static void put_function(pmub_agent_t *agent, uint32_t index) {
    const pmub_qemu_function_t *functions = (const pmub_qemu_function_t *)SHARED->functions;
    const uint32_t row = index / PMUB_QEMU_TOP;
    const pmub_qemu_share_t share = SHARED->top[row][index % PMUB_QEMU_TOP];
    const char *name = share.instructions ? (const char *)functions[share.function].name : NULL;
    pmub_put(&agent->wire, row, 2);
    pmub_put_varint(&agent->wire, share.instructions);
    pmub_put_string(&agent->wire, name, LONGEST_FUNCTION);
}

static pmub_refusal_t answer(pmub_agent_t *agent, uint32_t type, uint32_t request,
                             const uint8_t *fields) {
    const uint32_t first = pmub_get(fields, 2);
    if (type == PMUB_GET_EVENTS) {
        pmub_build_page(agent, PMUB_EVENTS, request, first, SHARED->event_count, put_event);
        return PMUB_ACCEPTED;
    }
    const pmub_snapshot_t *held = pmub_held(agent);
    const uint32_t inference = pmub_get(fields + 2, 4);
    if (!inference || inference != held->inference || inference != charged_inference) {
        return PMUB_NOT_HELD;
    }
    const uint32_t total = PMUB_QEMU_TOP * pmub_row_count(agent, held);
    pmub_build_page(agent, PMUB_FUNCTIONS, request, first, total, put_function);
    return PMUB_ACCEPTED;
}

const pmub_counters_t *pmub_qemu_counters(void) {
    static const pmub_counters_t counters = {
        .start = start,
        .stop = stop,
        .read = read_and_charge,
        .select = select_listed,
        .available = available,
        .kind = PMUB_KIND_PMU,
        .capabilities = EMULATED | LISTS_EVENTS | NAMES_FUNCTIONS,
        .answer = answer,
    };
    return &counters;
}
