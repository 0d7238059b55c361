/* One flat image for boot.S, within reach of real mode. The buffers lie above the ROM. */
OUTPUT_FORMAT(binary)
SECTIONS {
    .image 0x8000 : { *(.boot) *(.text*) *(.rodata*) *(.data*) *(.got*) }
    .bss 0x100000 (NOLOAD) : { *(.bss*) *(COMMON) }
    /DISCARD/ : { *(*) }
}
