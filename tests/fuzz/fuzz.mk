# libFuzzer targets under ASan and UBSan. `make fuzz FUZZ=core FUZZ_SECONDS=600` runs one for ten minutes.
# What it learns stays in the build folder; inputs that fail are written there too.
FUZZ ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS ?= 5
FUZZ_SEED ?= 1
FUZZERS := $(FUZZ:%=$(BUILD)/tests/fuzz/%)

.PHONY: fuzz fuzzers

fuzz:
	@$(MAKE) --silent BUILD=$(BUILD)/fuzz CC=clang HARDENING= \
		CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link' fuzzers
	@tests/fuzz/run $(FUZZ_SECONDS) $(FUZZ_SEED) $(FUZZ:%=$(BUILD)/fuzz/tests/fuzz/%)

fuzzers: $(FUZZERS)
$(FUZZERS): %: %.o $(BUILD)/libsnapstack.a
	$(CC) $(ALL_CFLAGS) -fsanitize=fuzzer $(ALL_LDFLAGS) $^ $(LIBS) -o $@
-include $(FUZZERS:=.d)
