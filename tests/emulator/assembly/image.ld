/* Code in the ITCM, where the core looks for its vectors, and data in the DTCM. */
SECTIONS {
    .text 0 : {
        KEEP(*(.vectors))
        *(.text*) *(.rodata*)
        . = ALIGN(4);
        first_case = .;
        KEEP(*(.cases))
        last_case = .;
    }
    .bss 0x20000000 (NOLOAD) : { *(.bss*) *(COMMON) }
}
stack_top = 0x20080000;
