/* QEMU's mps3-an547. The 64 MB below CODE are the host's: see pmub_qemu_shared.h. */
MEMORY {
    VECTORS (r) : ORIGIN = 0x00000000, LENGTH = 1K
    STACK (rw)  : ORIGIN = 0x20000000, LENGTH = 512K
    CODE (rx)   : ORIGIN = 0x64000000, LENGTH = 64M
    RAM (rw)    : ORIGIN = 0x68000000, LENGTH = 64M
}
ENTRY(Reset_Handler)

SECTIONS {
    .vectors : { KEEP(*(.vectors)) } > VECTORS
    .text : { *(.text*) } > CODE
    .rodata : { *(.rodata*) *(.ARM.extab*) } > CODE
    .ARM.exidx : { __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; } > CODE
    .init_array : ALIGN(4) {
        __init_array_start = .;
        KEEP(*(SORT(.init_array.*))) KEEP(*(.init_array))
        __init_array_end = .;
    } > RAM
    .data : { *(.data*) } > RAM
    .bss : { *(.bss*) *(COMMON) . = ALIGN(8); end = .; } > RAM /* the heap follows */
}

__stack_limit = ORIGIN(STACK) + 256; /* leaves room to report that the stack is full */
__stack_top = ORIGIN(STACK) + LENGTH(STACK);
