# Builds the example firmware: make [m55] [m4] [BUILD=folder] [DEFINES=-DNETWORK_SEED=2]
# It always compiles afresh, so an image never lags behind DEFINES.
BUILD ?= build
AGENT ?= ../../firmware_protocol/agent
CC := arm-none-eabi-gcc
SOURCES := startup.c port.c kernels.c network.c main.c $(wildcard $(AGENT)/src/*.c)
CFLAGS := -std=c99 -Os -g -Wall -Wextra -Werror -mthumb -mfloat-abi=hard -ffunction-sections
LDFLAGS := -nostartfiles -T link.ld -Wl,--gc-sections

.PHONY: all m55 m4
all: m55 m4

m55 m4:
	@command -v $(CC) >/dev/null || { echo "$(CC) is not installed. On Debian or Ubuntu:" \
		"apt-get install gcc-arm-none-eabi libnewlib-arm-none-eabi" >&2; exit 1; }
	@mkdir -p "$(BUILD)"
	$(CC) -mcpu=cortex-$@ $(CFLAGS) $(DEFINES) -I$(AGENT)/include $(SOURCES) $(LDFLAGS) \
		-o "$(BUILD)/$@.elf"
