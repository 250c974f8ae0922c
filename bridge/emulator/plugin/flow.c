/* Follows control flow, to tell which branches were taken and where exceptions begin and end.
 *
 * QEMU only says which instruction is about to run. So each one is settled when the next arrives,
 * and an arrival that the last instruction does not explain is an exception.
 */
#include "plugin.h"

#define MAX_NESTING 256 /* one for each priority */

/* Where thread code, or one handler, has got to. */
typedef struct {
    instruction_t *last;
    bool in_it_block; /* of `last` */
    bool remembered;  /* `last` is a loop's end that the core did not run */
    uint8_t it_left;  /* conditional instructions still to come */
    uint32_t calls;   /* that have not returned; it means something only in a handler */
} context_t;

/* Stands before code that nothing we saw leads to: after reset, or a switch of threads. */
static instruction_t unknown = {.next = 1, .flow = TABLE_JUMP, .function = NO_FUNCTION};
static instruction_t entries = {.events[TAKEN] = EVENT(EXC_TAKEN), .function = NO_FUNCTION};
static instruction_t returns = {.events[TAKEN] = EVENT(EXC_RETURN), .function = NO_FUNCTION};

static context_t now = {.last = &unknown};
static context_t interrupted[MAX_NESTING];
static unsigned nesting;

static uint32_t handlers[PMUB_QEMU_MAX_HANDLERS], handler_count;
static const instruction_t *remembered_loop;

void flow_note_handlers(void) {
    handler_count = shared->handler_count;
    if (handler_count > PMUB_QEMU_MAX_HANDLERS) handler_count = PMUB_QEMU_MAX_HANDLERS;
    for (uint32_t n = 0; n < handler_count; n++) handlers[n] = shared->handlers[n] & ~1u;
}

static bool is_handler(uint32_t address) {
    for (uint32_t n = 0; n < handler_count; n++)
        if (handlers[n] == address) return true;
    return false;
}

static bool is_indirect(const instruction_t *instruction) {
    return instruction->flow >= INDIRECT_CALL;
}

static bool falls_through(const context_t *context, uint32_t address) {
    const instruction_t *last = context->last;
    return address == last->next &&
           (last->flow <= LOOP_START || last->conditional || context->in_it_block);
}

static bool branches_to(const instruction_t *instruction, uint32_t address) {
    return instruction->flow >= LOOP_START && !is_indirect(instruction) &&
           address == instruction->target;
}

/* Whether the indirect branch that has just led to `address` ended the running handler. */
static bool ends_handler(uint32_t address) {
    const flow_t flow = now.last->flow;
    if (!nesting || (flow != RETURN && flow != INDIRECT_JUMP)) return false;
    if (flow == RETURN && !now.calls) return true;

    /* An unusual return, or calls that did not pair up: go by where it led. */
    const context_t *before = &interrupted[nesting - 1];
    if (before->last->flow == CALL || is_indirect(before->last)) return false;
    return falls_through(before, address) || (!now.calls && branches_to(before->last, address));
}

static void take_branch(void) {
    const flow_t flow = now.last->flow;
    if (!now.remembered) tally(now.last, TAKEN);
    if (flow == CALL || flow == INDIRECT_CALL) now.calls++;
    if (flow == RETURN && now.calls) now.calls--;
}

static void enter_handler(void) {
    /* Only handlers that never return can fill this, so the oldest is the one to lose. */
    if (nesting == MAX_NESTING) memmove(interrupted, interrupted + 1, --nesting * sizeof now);
    interrupted[nesting++] = now;
    now = (context_t){.last = &unknown};
    remembered_loop = NULL;
    tally(&entries, TAKEN);
}

static void leave_handler(void) {
    take_branch();
    now = interrupted[--nesting];
    remembered_loop = NULL;
    tally(&returns, TAKEN);
}

/* Accounts for arriving at `address`. False if that is the last instruction starting over. */
static bool settle(uint32_t address) {
    /* Each further turn settles an instruction that an exception had interrupted. */
    for (bool resumed = false;; resumed = true) {
        const instruction_t *last = now.last;
        if (falls_through(&now, address)) return true;
        if (branches_to(last, address)) break;
        if (!is_indirect(last) && address == last->address) return false;

        if (is_handler(address)) {
            /* A conditional return may not have happened. We learn that when this one returns. */
            if (!now.in_it_block && ends_handler(address)) leave_handler();
            enter_handler();
            return true;
        }
        if (!is_indirect(last)) {
            if (resumed)
                now.it_left = 0; /* the handler chose somewhere else to return to */
            else
                enter_handler();
            return true;
        }
        if (!ends_handler(address)) break;
        leave_handler();
    }
    take_branch();
    return true;
}

static inline void begin(instruction_t *instruction) {
    shared->pc = instruction->address;
    yet_to_access = instruction;
    now.last = instruction;
}

static __attribute__((noinline)) void execute_any(instruction_t *instruction) {
    if (!settle(instruction->address)) {
        shared->pc = instruction->address;
        return;
    }
    begin(instruction);
    now.in_it_block = now.it_left;
    if (now.it_left) now.it_left--;
    if (instruction->flow == IF_THEN) now.it_left = instruction->it_length;
    if (instruction->flow == LOOP_START) remembered_loop = NULL;
    /* The core remembers a loop, and from then on passes its end without fetching it. */
    now.remembered = instruction == remembered_loop;
    if (instruction->flow == LOOP_END) remembered_loop = instruction;
    tally(instruction, now.remembered ? REMEMBERED : RETIRED);
}

void on_execute(unsigned cpu, void *data) {
    (void)cpu;
    instruction_t *instruction = data;
    /* Most of the time, one plain instruction follows another outside any IT block. */
    if (instruction->address != now.last->next ||
        (instruction->flow | now.last->flow | now.in_it_block)) {
        execute_any(instruction);
        return;
    }
    begin(instruction);
    tally(instruction, RETIRED);
}
