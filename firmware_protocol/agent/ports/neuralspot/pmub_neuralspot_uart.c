/* The UART link. It works the FIFOs directly, because the ns_uart_*_data calls wait and retry. */
#ifndef PMUB_DISABLE
#include "ns_uart.h"
#include "pmub_neuralspot_links.h"

/* neuralSPOT would hang on a speed that the UART cannot make. */
#if PMUB_BAUD < 9600 || PMUB_BAUD > 3000000
#error "PMUB_BAUD must be 9600 to 3000000."
#endif

static pmub_neuralspot_t *receiver; /* neuralSPOT's callback takes no context */

/* A request can be longer than the FIFO, so it cannot wait there for the next poll. */
static void on_receive(ns_uart_transaction_t *transaction) {
    (void)transaction;
    while (!UART0->FR_b.RXFE) pmub_neuralspot_put(receiver, (uint8_t)UART0->DR);
}

static size_t write_bytes(void *context, const uint8_t *data, size_t size) {
    (void)context;
    size_t taken = 0;
    while (taken < size && !UART0->FR_b.TXFF) UART0->DR = data[taken++];
    return taken;
}

static bool flush(void *context) {
    (void)context;
    return UART0->FR_b.TXFE && !UART0->FR_b.BUSY;
}

static void quiet(void *context, bool on) {
    (void)context;
    if (on) {
        NVIC_DisableIRQ(UART0_IRQn);
    } else {
        NVIC_EnableIRQ(UART0_IRQn);
    }
}

pmub_error_t pmub_neuralspot_uart(pmub_neuralspot_t *port, pmub_config_t *config) {
    ns_uart_config_t uart = {.api = &ns_uart_V0_0_1, .uart_config = &g_sUartConfig};
    ns_uart_handle_t handle;
    receiver = port;
    g_sUartConfig.ui32BaudRate = PMUB_BAUD;
    /* ns_uart_init ignores its argument's callbacks, and a host may be sending already. */
    ns_uart_register_callbacks(&ns_uart_config, on_receive, NULL);
    if (ns_uart_init(&uart, &handle) != NS_STATUS_SUCCESS) return PMUB_ERROR_LINK;
    am_hal_uart_interrupt_disable(phUART, AM_HAL_UART_INT_TX);
    config->read = pmub_neuralspot_take;
    config->write = write_bytes;
    config->flush = flush;
    config->quiet = quiet;
    return PMUB_OK;
}

#endif
