/* From reset to main, and from a crash to the host. It goes with pmub_qemu.ld.
 *
 * QEMU loads the image into RAM that starts as zeros, so there is nothing to copy or clear.
 */
#include "pmub_qemu_internal.h"

#define AIRCR REGISTER(0xE000ED0C)
#define SYSTEM_RESET 0x05FA0004u
#define CFSR REGISTER(0xE000ED28)
#define MMFAR REGISTER(0xE000ED34)
#define BFAR REGISTER(0xE000ED38)
#define BFAR_IS_VALID (1u << 15)
#define STACKING_FAILED (1u << 4 | 1u << 12 | 1u << 20)
#define CPACR REGISTER(0xE000ED88)
#define FPU_AND_HELIUM (0xFu << 20)
#define STACKED_PC 6

typedef void (*handler_t)(void);

extern char __stack_top[], __stack_limit[];
extern const handler_t __init_array_start[], __init_array_end[];
int main(void);

/* The host lets no reset through, so this ends QEMU. */
__attribute__((noreturn)) static void stop(void) {
    AIRCR = SYSTEM_RESET;
    for (;;) __asm volatile("wfi");
}

__attribute__((used)) static void report_fault(const uint32_t *frame) {
    SHARED->fault_status = CFSR;
    SHARED->fault_address = CFSR & BFAR_IS_VALID ? BFAR : MMFAR;
    SHARED->fault_pc = CFSR & STACKING_FAILED ? 1 : frame[STACKED_PC] | 1;
    stop();
}

/* It drops the stack's limit first, since the fault may be that the stack is full. */
__attribute__((naked)) static void on_fault(void) {
    __asm volatile("movs r0, #0\n msr msplim, r0\n"
                   "tst lr, #4\n ite eq\n mrseq r0, msp\n mrsne r0, psp\n"
                   "b report_fault");
}

static void on_unhandled(void) { __builtin_trap(); }

void SVC_Handler(void) __attribute__((weak, alias("on_unhandled")));
void PendSV_Handler(void) __attribute__((weak, alias("on_unhandled")));
void SysTick_Handler(void) __attribute__((weak, alias("on_unhandled")));

void Reset_Handler(void) {
    __asm volatile("msr msplim, %0" ::"r"(__stack_limit));
    CPACR |= FPU_AND_HELIUM;
    __asm volatile("dsb\n isb" ::: "memory");
    for (const handler_t *each = __init_array_start; each < __init_array_end; each++) (*each)();
    main();
    stop();
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    handler_t reset, nmi, hard_fault, other_faults[7], svc, unused[2], pend_sv, systick;
} VECTORS = {__stack_top, Reset_Handler, on_fault,       on_fault,       {0},
             SVC_Handler, {0},           PendSV_Handler, SysTick_Handler};

/* What newlib and C++ expect of a system. A failed check in TFLM ends in abort. */

void *__dso_handle;

__attribute__((weak)) void _fini(void) {}

__attribute__((noreturn)) void abort(void) {
    SHARED->abort_caller = (uintptr_t)__builtin_return_address(0);
    stop();
}

__attribute__((noreturn)) void _exit(int status) {
    (void)status;
    stop();
}

int _write(int file, const char *text, int size) {
    (void)file;
    pmub_qemu_print(text, (size_t)size);
    return size;
}
