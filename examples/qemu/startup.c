/* From reset to main. */
#include <string.h>

#include "port.h"

#define AIRCR REGISTER(0xE000ED0C)
#define SYSTEM_RESET 0x05FA0004u
#define CPACR REGISTER(0xE000ED88)
#define FPU_AND_HELIUM (0xFu << 20)

extern char data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
int main(void);

/* QEMU runs with -no-reboot, so a crash ends it rather than leaving a silent board. */
static void stop(void) {
    AIRCR = SYSTEM_RESET;
    for (;;) __asm volatile("wfi");
}

void reset(void) {
    CPACR |= FPU_AND_HELIUM;
    __asm volatile("dsb\n isb" ::: "memory");
    memcpy(data_start, data_image, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    main();
    stop();
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*reset)(void), (*nmi)(void), (*hard_fault)(void), (*unused[11])(void), (*systick)(void);
} VECTORS = {stack_top, reset, stop, stop, {0}, port_systick_handler};
