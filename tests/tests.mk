# Tests, lint and benchmarks.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/*.c))
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
BATS ?= $(wildcard tests/*.bats)
BENCH ?= $(wildcard tests/bench/*.sh)
export SNAPSTACK = $(abspath $(BUILD)/snapstack)

.PHONY: demo check check-wide check-sanitized bench lint format

$(UNIT_TESTS) $(BENCH_PROGRAMS): %: %.o $(BUILD)/libsnapstack.a
	$(SHOW)$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $^ $(LIBS) -lcmocka -o $@
-include $(UNIT_TESTS:=.d) $(BENCH_PROGRAMS:=.d)

demo: all
	@tests/demo

check: all $(UNIT_TESTS)
	@tests/run $(UNIT_TESTS) $(BATS)

check-wide: all
	@tests/run $(wildcard tests/wide/*.bats)

check-sanitized:
	@$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZERS)' HARDENING= SANITIZED=1 check

bench: all $(BENCH_PROGRAMS)
	@set -e; for script in $(BENCH); do $$script; done

C_FILES := $(shell find docs include packaging src tests -name '*.[ch]' -o -name '*.cpp')
SHELL_FILES = $(shell grep -rlE '^\#!.*(bash|bats|/sh)$$|^\# shellcheck shell=' .ci packaging tests)
TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(C_FILES)) | $(GENERATED)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(ALL_CPPFLAGS) -std=gnu11 $(WARNINGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

lint: $(TIDY_STAMPS)
	clang-format --dry-run --Werror $(C_FILES)
	shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_FILES)
	mandoc -T lint -W warning man/*.[0-9]
	tests/check-includes
	@$(MAKE) --silent BUILD=$(BUILD)/strict CFLAGS='-O2 -Werror' objects

format:
	clang-format -i $(C_FILES)
