MEMORY {
    CODE (rx) : ORIGIN = 0x00000000, LENGTH = 512K
    FUSES (r) : ORIGIN = 0x20000000, LENGTH = 8 /* the chip id, which launch.py writes */
    RAM (rw)  : ORIGIN = 0x20000008, LENGTH = 512K - 8
}
ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > CODE
    .ARM.exidx : { *(.ARM.exidx*) } > CODE
    .data : { *(.data*) } > RAM AT > CODE
    .bss : { *(.bss*) *(COMMON) } > RAM
}

/* The build id is the hash of this range: code, constants and initial data. */
image_start = ORIGIN(CODE);
image_end = LOADADDR(.data) + SIZEOF(.data);

data_image = LOADADDR(.data);
data_start = ADDR(.data);
data_end = ADDR(.data) + SIZEOF(.data);
bss_start = ADDR(.bss);
bss_end = ADDR(.bss) + SIZEOF(.bss);
stack_top = ORIGIN(RAM) + LENGTH(RAM);
chip_id = ORIGIN(FUSES);
