/* The link, the timer and the identity of QEMU's mps3-an547. None of them takes an interrupt. */
#include <string.h>

#include "pmub_qemu_internal.h"

#define UART_DATA REGISTER(0x49303000)
#define UART_STATE REGISTER(0x49303004)
#define UART_CTRL REGISTER(0x49303008)
#define UART_INTCLEAR REGISTER(0x4930300C)
#define UART_BAUDDIV REGISTER(0x49303010)
enum { TX_FULL = 1, RX_FULL = 2 };                              /* STATE */
enum { TX_ENABLE = 1, RX_ENABLE = 2, RX_INTERRUPT_ENABLE = 8 }; /* CTRL */
enum { RX_INTERRUPT = 2 };                                      /* INTCLEAR */

/* The UART's interrupt is number 33. */
#define NVIC_ENABLE REGISTER(0xE000E104)
#define NVIC_DISABLE REGISTER(0xE000E184)
#define NVIC_UNPEND REGISTER(0xE000E284)
#define UART_IRQ_BIT 2u

/* It follows the host's clock, so it serves the agent's time limits and measures nothing. */
#define TIMER_COUNT REGISTER(0x49302018)
#define TIMER_PRESCALE REGISTER(0x4930201C)
#define TIMER_INPUT_HZ 32000000u
#define TICK_HZ 1000000u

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

static void show_life(void) {
    static uint32_t polls;
    SHARED->busy = polls++ | 0x80000000u;
}

static int uart_read(void *context) {
    (void)context;
    show_life();
    return UART_STATE & RX_FULL ? (int)(UART_DATA & 0xFF) : -1;
}

static size_t uart_write(void *context, const uint8_t *data, size_t size) {
    size_t taken = 0;
    (void)context;
    show_life();
    while (taken < size && !(UART_STATE & TX_FULL)) UART_DATA = data[taken++];
    return taken;
}

static uint32_t now(void *context) {
    (void)context;
    return TIMER_COUNT;
}

static void start_uart(void) {
    if (UART_CTRL) return;
    UART_BAUDDIV = 16;
    UART_CTRL = TX_ENABLE | RX_ENABLE | RX_INTERRUPT_ENABLE;
    (void)UART_DATA; /* QEMU starts to deliver input only after a read */
}

/* Like a real UART's, text that no host reads is lost. */
void pmub_qemu_print(const char *text, size_t size) {
    start_uart();
    for (; size && !(UART_STATE & TX_FULL); size--) UART_DATA = (uint8_t)*text++;
}

/* The UART's interrupt only wakes the core. It is never taken, so it needs no handler. */
void pmub_qemu_sleep(void) {
    const uint32_t before = disable_interrupts();
    UART_INTCLEAR = RX_INTERRUPT;
    NVIC_UNPEND = UART_IRQ_BIT;
    NVIC_ENABLE = UART_IRQ_BIT;
    const bool idle = !pmub_qemu_in_inference; /* an inference that sleeps must still end */
    if (idle) SHARED->busy = 0;
    if (!(UART_STATE & RX_FULL)) __asm volatile("wfi");
    if (idle) show_life();
    NVIC_DISABLE = UART_IRQ_BIT;
    restore_interrupts(before);
}

pmub_error_t pmub_qemu_init(pmub_config_t *config) {
    if (SHARED->magic != PMUB_QEMU_MAGIC) return PMUB_ERROR_LINK;
    start_uart();
    TIMER_PRESCALE = TIMER_INPUT_HZ / TICK_HZ - 1;

    config->read = uart_read;
    config->write = uart_write;
    config->quiet = pmub_qemu_mark_inference;
    config->now = now;
    config->tick_hz = TICK_HZ;
    config->mask_interrupts = mask_interrupts;
    config->counters = pmub_qemu_counters();
    config->chip = "cortex-m55";
    config->uid_size = sizeof SHARED->uid;
    memcpy(config->uid, (const void *)SHARED->uid, sizeof SHARED->uid);
    /* The host has hashed the image already, which would be slow here. */
    config->image_start = (uintptr_t)SHARED->image_sha256;
    config->image_end = config->image_start + sizeof SHARED->image_sha256;
    config->simulated = true;
    return PMUB_OK;
}

pmub_error_t pmub_qemu_describe(pmub_agent_t *agent) {
    const char *reason = (const char *)SHARED->reset_reason;
    return *reason ? pmub_set_property(agent, "reset_reason", reason) : PMUB_OK;
}
