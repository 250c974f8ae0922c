/* The USB links. They call TinyUSB directly, because neuralSPOT's send and receive calls wait. */
#ifndef PMUB_DISABLE
#include "ns_usb.h"
#include "pmub_neuralspot_links.h"
#include "tusb.h"

#include "device/usbd_pvt.h"

/* From neuralSPOT's descriptors. */
#define CDC_IN_ENDPOINT 0x82
#define VENDOR_IN_ENDPOINT 0x83

/* TinyUSB runs from timer 3's interrupt and has no locks, so our own calls to it pause it too. */
static void quiet(void *context, bool on) {
    (void)context;
    if (on) {
        NVIC_DisableIRQ(TIMER3_IRQn); /* first, since its handler enables the other */
        NVIC_DisableIRQ(USB0_IRQn);
    } else {
        NVIC_EnableIRQ(USB0_IRQn);
        NVIC_EnableIRQ(TIMER3_IRQn);
    }
}

static int cdc_read(void *context) {
    if (!tud_cdc_available()) return -1;
    quiet(context, true);
    const int byte = tud_cdc_read_char();
    quiet(context, false);
    return byte;
}

static size_t cdc_write(void *context, const uint8_t *data, size_t size) {
    quiet(context, true);
    /* Without DTR, TinyUSB overwrites unsent bytes rather than take fewer. */
    const size_t taken = tud_cdc_write(data, tu_min32(size, tud_cdc_write_available()));
    tud_cdc_write_flush();
    quiet(context, false);
    return taken;
}

static bool cdc_flush(void *context) {
    quiet(context, true);
    tud_cdc_write_flush();
    const bool sent = !usbd_edpt_busy(0, CDC_IN_ENDPOINT);
    quiet(context, false);
    return sent;
}

static void on_vendor_packet(const uint8_t *data, uint32_t size, void *port) {
    /* A one-byte packet arrives with a size that has wrapped; the ring's end stops the loop. */
    while (size-- && pmub_neuralspot_put(port, *data++)) {}
}

static size_t vendor_write(void *context, const uint8_t *data, size_t size) {
    quiet(context, true);
    const size_t taken = tud_vendor_write(data, size);
    tud_vendor_write_flush();
    quiet(context, false);
    return taken;
}

static bool vendor_flush(void *context) {
    quiet(context, true);
    tud_vendor_write_flush();
    const bool sent = !usbd_edpt_busy(0, VENDOR_IN_ENDPOINT);
    quiet(context, false);
    return sent;
}

pmub_error_t pmub_neuralspot_usb(pmub_neuralspot_t *port, pmub_config_t *config, bool vendor) {
    /* Browsers ask for a WebUSB landing page, and neuralSPOT answers without a null check. */
    static ns_tusb_desc_webusb_url_t no_page = {.bLength = 3, .bDescriptorType = 3, .bScheme = 255};
    ns_usb_config_t usb = {
        .api = &ns_usb_V1_0_0,
        .deviceType = vendor ? NS_USB_VENDOR_DEVICE : NS_USB_CDC_DEVICE,
        .rx_buffer = port->cdc_in,
        .rx_bufferLength = sizeof port->cdc_in,
        .tx_buffer = port->cdc_out,
        .tx_bufferLength = sizeof port->cdc_out,
        .desc_url = &no_page,
    };
    usb_handle_t handle;
    if (vendor) webusb_register_raw_cb(on_vendor_packet, port);
    if (ns_usb_init(&usb, &handle) != NS_STATUS_SUCCESS) return PMUB_ERROR_LINK;
    config->read = vendor ? pmub_neuralspot_take : cdc_read;
    config->write = vendor ? vendor_write : cdc_write;
    config->flush = vendor ? vendor_flush : cdc_flush;
    config->quiet = quiet;
    return PMUB_OK;
}

#endif
