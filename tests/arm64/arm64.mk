# `make check-arm64` cross-builds snapstack, and runs it on Debian's arm64 kernel in an emulator.
ARM64 := $(BUILD)/arm64
ARM64_ROOT := $(abspath $(ARM64)/root)
ARM64_LIBRARIES := $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu
ARM64_PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) \
	PKG_CONFIG_LIBDIR=$(ARM64_LIBRARIES)/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig $(PKG_CONFIG)

.PHONY: check-arm64

$(ARM64_ROOT)/vmlinuz: tests/arm64/fetch-root
	$< $(@D)

check-arm64: $(ARM64_ROOT)/vmlinuz
	@$(MAKE) BUILD=$(ARM64) CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' AR=aarch64-linux-gnu-ar \
		PKG_CONFIG='$(ARM64_PKG_CONFIG)' CFLAGS='-O2 -g -Werror' $(ARM64)/snapstack
	@ARM64=$(abspath $(ARM64)) tests/run tests/arm64/arm64.bats
