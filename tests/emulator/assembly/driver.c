/* Runs every case, drives the registers, and writes what it saw as lines of text: a name and
 * some numbers in hexadecimal. */
#include "pmub_qemu_shared.h"

#define SHARED ((volatile pmub_qemu_shared_t *)PMUB_QEMU_BASE)
#define WORD(address) (*(volatile uint32_t *)(address))
#define PMU(offset) WORD(PMUB_QEMU_BASE + (offset))
#define EVCNTR(n) PMU(4 * (n))
#define CCNTR PMU(0x07C)
#define EVTYPER(n) PMU(0x400 + 4 * (n))
#define CNTENSET PMU(0xC00)
#define CNTENCLR PMU(0xC20)
#define INTENSET PMU(0xC40)
#define INTENCLR PMU(0xC60)
#define OVSCLR PMU(0xC80)
#define SWINC PMU(0xCA0)
#define OVSSET PMU(0xCC0)
#define TYPE PMU(0xE00)
#define CTRL PMU(0xE04)
#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { SW_INCR = 0x00, ST = 0x07, INST = 0x08, EXC_TAKEN = 0x09, EXC_RETURN = 0x0A };
enum { PC_WRITE = 0x0C, CPU_CYCLES = 0x11, CHAIN = 0x1E };
enum { ENABLE = 1, RESET_AND_ENABLE = 7 };

typedef void code_t(void);
typedef struct {
    const char *name;
    void (*run)(void *buffer);
} case_t;

extern const case_t first_case[], last_case[];
extern char stack_top[];
code_t svc_plain, svc_with_calls, svc_by_register, svc_conditional, svc_chaining,
    svc_chaining_conditionally, pend_sv, sys_tick;
code_t ten, twenty, thirty, forty, fifty, sixty, also_sixty, looping, hang;
uint64_t until_ticks(uint32_t ticks);
void store_spin_store(uint32_t turns, volatile uint32_t *where, uint32_t last, uint32_t first);

code_t *vectors_in_ram[16] __attribute__((aligned(1024)));
static char *report;

static void line(const char *name) {
    *report++ = '\n';
    while (*name) *report++ = *name++;
}

static void say(uint32_t value) {
    *report++ = ' ';
    for (int shift = 28; shift >= 0; shift -= 4)
        *report++ = "0123456789abcdef"[value >> shift & 15];
}

static void choose(const uint32_t events[8]) {
    for (int n = 0; n < 8; n++) EVTYPER(n) = events[n];
    CNTENSET = 0xFF;
    OVSCLR = ~0u;
}
#define CHOOSE(...) choose((const uint32_t[8]){__VA_ARGS__})

static void say_counters(const char *name, int count) {
    line(name);
    for (int n = 0; n < count; n++) say(EVCNTR(n));
    say(OVSSET);
}

static void run_case(const case_t *each) {
    static char buffer[256] __attribute__((aligned(16)));
    line(each->name);
    for (uint32_t first = 0; first < SHARED->event_count; first += 8) {
        choose((const uint32_t *)&SHARED->events[first]);
        each->run(buffer);
        for (uint32_t n = 0; n < 8 && first + n < SHARED->event_count; n++) say(EVCNTR(n));
    }
}

static void count_to(uint32_t odd, uint32_t control) {
    store_spin_store(odd / 2, &CTRL, 0, control);
}

static void drive_counters(void) {
    CHOOSE(INST, ST, INST, CPU_CYCLES, CHAIN, 0xFFFF, INST, INST);
    CNTENCLR = 1 << 6;
    CNTENSET = 1u << 31;
    count_to(11, RESET_AND_ENABLE);
    say_counters("selection", 8);
    line("enables"), say(CNTENSET), say(CNTENCLR), say(EVTYPER(3)), say(CCNTR), say(CTRL);
    count_to(5, ENABLE);
    say_counters("resumed", 1);

    CHOOSE(INST, ST);
    count_to(65535, RESET_AND_ENABLE);
    say_counters("full", 2);
    count_to(65537, RESET_AND_ENABLE);
    say_counters("wrapped", 2);
    count_to(3, RESET_AND_ENABLE);
    say_counters("flag_kept", 2);
    OVSSET = 0x106;
    OVSCLR = 3;
    line("flags"), say(OVSSET), say(OVSCLR);

    CHOOSE(INST, CHAIN, ST, INST, CHAIN, SW_INCR, INST, CHAIN);
    CNTENCLR = 1 << 7;
    count_to(200001, RESET_AND_ENABLE);
    say_counters("chained", 8);
    CHOOSE(INST, CHAIN);
    EVCNTR(0) = 0xABCDFFFE;
    EVCNTR(1) = 0xFFFF;
    count_to(5, ENABLE);
    say_counters("chain_wrapped", 2);

    CHOOSE(SW_INCR, SW_INCR, ST, SW_INCR);
    CNTENCLR = 1 << 3;
    CTRL = RESET_AND_ENABLE;
    SWINC = 0xF;
    SWINC = 1;
    CTRL = 0;
    SWINC = 0xF;
    say_counters("software", 4);

    INTENSET = 7;
    INTENCLR = 2;
    line("interrupts"), say(INTENSET), say(INTENCLR);

    TYPE = CCNTR = EVCNTR(8) = PMU(0xFFC) = ~0u;
    line("read_only"), say(TYPE), say(CCNTR), say(EVCNTR(8)), say(PMU(0xFFC));
    *(volatile uint8_t *)&CTRL = ENABLE;
    *(volatile uint16_t *)&CNTENCLR = 0xFF;
    line("part_words"), say(CTRL), say(CNTENSET);
}

static void strike_anywhere(void) {
    CHOOSE(INST, CHAIN, PC_WRITE, CHAIN, EXC_TAKEN, CHAIN, EXC_RETURN, CHAIN);
    WORD(0xE000E014) = 3200; /* SysTick's reload: 100 us */
    const uint64_t both = until_ticks(500);
    line("ticks"), say((uint32_t)both), say(both >> 32);
    for (int n = 0; n < 8; n += 2) say(EVCNTR(n) | EVCNTR(n + 1) << 16);
}

static void say_row(const char *name, uint32_t row) {
    line(name);
    for (int n = 0; n < PMUB_QEMU_TOP && SHARED->top[row][n].instructions; n++)
        say(SHARED->top[row][n].function), say(SHARED->top[row][n].instructions);
}

static void charge_functions(void) {
    CTRL = RESET_AND_ENABLE;
    ten(), twenty(), thirty(), forty(), fifty(), sixty();
    CTRL = 0;
    sixty();
    SHARED->charge = 0;
    SHARED->charge = PMUB_QEMU_ROWS - 1;
    SHARED->charge = PMUB_QEMU_ROWS;
    SHARED->charge = ~0u;
    say_row("row_first", 0);

    CTRL = RESET_AND_ENABLE;
    for (int n = 0; n < 6; n++) ten();
    also_sixty();
    CTRL = 0;
    SHARED->charge = 0;
    say_row("row_again", 0);
    say_row("row_last", PMUB_QEMU_ROWS - 1);

    SHARED->forget = 1;
    say_row("row_forgotten", PMUB_QEMU_ROWS - 1);
    CTRL = RESET_AND_ENABLE;
    looping();
    CTRL = 0;
    SHARED->charge = 0;
    say_row("row_afresh", 0);
}

static void prepare_exceptions(void) {
    static code_t *const handlers[] = {
        svc_plain,    svc_with_calls, svc_by_register, svc_conditional, svc_chaining_conditionally,
        svc_chaining, pend_sv,        sys_tick};
    vectors_in_ram[3] = hang;
    vectors_in_ram[14] = pend_sv;
    vectors_in_ram[15] = sys_tick;
    WORD(0xE000ED08) = (uint32_t)vectors_in_ram;
    WORD(0xE000ED20) = 0x80C00000; /* the priorities of SysTick and PendSV */

    SHARED->handler_count = ~0u; /* the plugin must not believe it */
    SHARED->forget = 1;
    for (uint32_t n = 0; n < COUNT(handlers); n++) SHARED->handlers[n] = (uint32_t)handlers[n] - 1;
    SHARED->handler_count = COUNT(handlers);
    SHARED->forget = 1;
}

void reset(void) {
    WORD(0xE000ED88) = 0xF << 20; /* allow floating point and vectors */
    __asm volatile("isb");
    report = (char *)REPORT;
    line("events");
    for (uint32_t n = 0; n < SHARED->event_count; n++) say(SHARED->events[n]);
    line("at_reset"), say(TYPE), say(CTRL), say(CNTENSET), say(OVSSET), say(EVCNTR(0));
    say_row("row_at_reset", 0);

    prepare_exceptions();
    for (const case_t *each = first_case; each < last_case; each++) run_case(each);
    drive_counters();
    strike_anywhere();
    charge_functions();
    *report = 0;
    if (!SHARED->model) WORD(0xE000ED0C) = 0x05FA0004; /* a reset, which ends QEMU */
    hang();
}

__attribute__((section(".vectors"))) const void *const vectors[] = {stack_top, reset, hang, hang};
