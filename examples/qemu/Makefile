# Builds the example firmware: make [emulated] [m55] [m4] [BUILD=folder] [DEFINES=-DNETWORK_SEED=2]
# `emulated` uses the agent's QEMU port; the other two have a bare-metal port of their own.
# It always compiles afresh, so an image never lags behind DEFINES.
BUILD ?= build
AGENT ?= ../../firmware_protocol/agent
CC := arm-none-eabi-gcc
SOURCES := kernels.c network.c $(wildcard $(AGENT)/src/*.c)
CFLAGS := -std=c99 -Os -g -Wall -Wextra -Werror -mthumb -mfloat-abi=hard -ffunction-sections
LDFLAGS := -nostartfiles -Wl,--gc-sections

.PHONY: all emulated m55 m4
all: emulated m55 m4

emulated: PORT = -mcpu=cortex-m55 emulated.c -I$(AGENT)/ports/qemu \
	$(wildcard $(AGENT)/ports/qemu/*.c) -T $(AGENT)/ports/qemu/pmub_qemu.ld
m55 m4: PORT = -mcpu=cortex-$@ startup.c port.c main.c -T link.ld

emulated m55 m4:
	@command -v $(CC) >/dev/null || { echo "$(CC) is not installed. On Debian or Ubuntu:" \
		"apt-get install gcc-arm-none-eabi libnewlib-arm-none-eabi" >&2; exit 1; }
	@mkdir -p "$(BUILD)"
	$(CC) $(CFLAGS) $(DEFINES) -I$(AGENT)/include $(PORT) $(SOURCES) $(LDFLAGS) -o "$(BUILD)/$@.elf"
