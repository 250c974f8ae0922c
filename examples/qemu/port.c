/* All that a bare-metal port needs: a byte in, bytes out, and a timer. */
#include "port.h"

#include <string.h>

#ifdef __ARM_ARCH_8M_MAIN__
#define CHIP "qemu-cortex-m55"
#define COUNTERS pmub_counters_pmu()
#define CLOCK_HZ 32000000
#define UART 0x49303000
#define UART_RX_IRQ 33
#else
#define CHIP "qemu-cortex-m4"
#define COUNTERS pmub_counters_m4()
#define CLOCK_HZ 25000000
#define UART 0x40004000
#define UART_RX_IRQ 0
#endif

extern const uint8_t image_start[], image_end[], chip_id[8]; /* from link.ld */

/* Interrupts */

static uint32_t disable_interrupts(void) {
    uint32_t before;
    __asm volatile("mrs %0, primask\n cpsid i" : "=r"(before)::"memory");
    return before;
}

static void restore_interrupts(uint32_t before) {
    __asm volatile("msr primask, %0" ::"r"(before) : "memory");
}

static void mask_interrupts(void *context, bool on) {
    static uint32_t before;
    (void)context;
    if (on) {
        before = disable_interrupts();
    } else {
        restore_interrupts(before);
    }
}

/* The link: a polled UART */

#define UART_DATA REGISTER(UART + 0x00)
#define UART_STATE REGISTER(UART + 0x04)
#define UART_CTRL REGISTER(UART + 0x08)
#define UART_INTCLEAR REGISTER(UART + 0x0C)
#define UART_BAUDDIV REGISTER(UART + 0x10)
enum { TX_FULL = 1, RX_FULL = 2 };                              /* STATE */
enum { TX_ENABLE = 1, RX_ENABLE = 2, RX_INTERRUPT_ENABLE = 8 }; /* CTRL */
enum { RX_INTERRUPT = 2 };                                      /* INTCLEAR */

#define NVIC_ENABLE 0xE000E100
#define NVIC_DISABLE 0xE000E180
#define NVIC_UNPEND 0xE000E280

static int uart_read(void *context) {
    (void)context;
    return UART_STATE & RX_FULL ? (int)(UART_DATA & 0xFF) : -1;
}

static size_t uart_write(void *context, const uint8_t *data, size_t size) {
    size_t taken = 0;
    (void)context;
    while (taken < size && !(UART_STATE & TX_FULL)) UART_DATA = data[taken++];
    return taken;
}

static void set_uart_irq(uintptr_t action) {
    REGISTER(action + UART_RX_IRQ / 32 * 4) = 1u << UART_RX_IRQ % 32;
}

/* The UART's interrupt only wakes the core. It is never taken, so it needs no handler. */
void port_sleep(void) {
    const uint32_t before = disable_interrupts();
    UART_INTCLEAR = RX_INTERRUPT;
    set_uart_irq(NVIC_UNPEND);
    set_uart_irq(NVIC_ENABLE);
    if (!(UART_STATE & RX_FULL)) __asm volatile("wfi");
    set_uart_irq(NVIC_DISABLE);
    restore_interrupts(before);
}

/* The timer: SysTick, which counts down in 24 bits, extended to count up in 32 */

#define SYSTICK_CTRL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_VALUE REGISTER(0xE000E018)
#define ICSR REGISTER(0xE000ED04)
enum { RUN_ON_CORE_CLOCK_WITH_INTERRUPT = 7 };
enum { SYSTICK_UNPEND = 1 << 25, SYSTICK_PENDING = 1 << 26 };
#define PERIOD (1u << 24)

static volatile uint32_t period_start;
static volatile bool frame_is_ready;

void port_systick_handler(void) {
    period_start += PERIOD;
    frame_is_ready = true;
}

bool port_frame_is_ready(void) {
    if (!frame_is_ready) return false;
    frame_is_ready = false;
    return true;
}

/* With interrupts masked this counts the wrap itself, but it can see only one between two calls. */
static uint32_t now(void *context) {
    const uint32_t before = disable_interrupts();
    uint32_t value = SYSTICK_VALUE;
    (void)context;
    if (ICSR & SYSTICK_PENDING) {
        ICSR = SYSTICK_UNPEND;
        port_systick_handler();
        value = SYSTICK_VALUE;
    }
    const uint32_t ticks = period_start + (0u - value) % PERIOD;
    restore_interrupts(before);
    return ticks;
}

/* The link has no interrupt to pause, but the timer has. A new period for each inference puts its
 * interrupt as far off as can be, and its ticks on the same instructions every time.
 */
static void quiet(void *context, bool on) {
    if (!on) return;
    const uint32_t before = disable_interrupts();
    period_start = now(context);
    SYSTICK_VALUE = 0;
    ICSR = SYSTICK_UNPEND;
    restore_interrupts(before);
}

void port_init(pmub_config_t *config) {
    UART_BAUDDIV = 16;
    UART_CTRL = TX_ENABLE | RX_ENABLE | RX_INTERRUPT_ENABLE;
    (void)UART_DATA; /* QEMU starts to deliver input only after a read */
    SYSTICK_RELOAD = PERIOD - 1;
    SYSTICK_VALUE = 0;
    SYSTICK_CTRL = RUN_ON_CORE_CLOCK_WITH_INTERRUPT;

    config->read = uart_read;
    config->write = uart_write;
    config->quiet = quiet;
    config->now = now;
    config->tick_hz = config->clock_hz = CLOCK_HZ;
    config->mask_interrupts = mask_interrupts;
    config->counters = COUNTERS;
    config->chip = CHIP;
    config->uid_size = sizeof chip_id;
    memcpy(config->uid, chip_id, sizeof chip_id);
    config->image_start = (uintptr_t)image_start;
    config->image_end = (uintptr_t)image_end;
    config->simulated = true;
}
