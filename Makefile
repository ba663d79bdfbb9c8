# `make` builds the command and the library into $(BUILD). README.md lists the other targets.
BUILD := build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

VERSION := $(shell sed -n 's/^\#define SNAPSTACK_VERSION "\(.*\)"/\1/p' include/snapstack.h)
SONAME := libsnapstack.so.0

# libunwind and libdebuginfod are loaded when they are asked for; the build needs only their headers.
PACKAGES := libdw libelf libzstd liblz4 liblzma zlib libdeflate json-c
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef -Wvla \
	-Wwrite-strings -Wpointer-arith -Wno-missing-field-initializers
HARDENING ?= -fstack-protector-strong -fstack-clash-protection -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2

ALL_CPPFLAGS = -D_GNU_SOURCE -Iinclude -Isrc -I$(BUILD)/src $(PACKAGE_CFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread -fPIC -fno-semantic-interposition $(WARNINGS) $(HARDENING) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)
# Asked once, at first use, which in `make deps all` comes after the packages are there.
PACKAGE_CFLAGS = $(eval PACKAGE_CFLAGS := $$(patsubst -I%,-isystem %,$$(shell \
	$(PKG_CONFIG) --cflags $(PACKAGES) || echo "Run 'make deps' to install the packages." >&2)))$(PACKAGE_CFLAGS)
OTHER_LIBS := -lZydis -liberty -lprotobuf-nanopb -lm
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(OTHER_LIBS)

# Loading shared libraries takes a quarter of a run on a small process, so the command takes them from
# archives where elfutils comes with one. Packages, which must get security updates, use LINK=shared.
LINK = $(if $(wildcard $(shell $(PKG_CONFIG) --variable=libdir libdw)/libdw.a),static,shared)
COMMAND_LIBS_shared = $(LIBS)
COMMAND_LIBS_static = -Wl,-Bstatic,--start-group \
	$(filter-out -lm -ldl -lpthread,$(shell $(PKG_CONFIG) --static --libs $(PACKAGES))) \
	-Wl,--end-group,-Bdynamic $(OTHER_LIBS)

CLI_SOURCES := $(wildcard src/cli/*.c)
LIB_SOURCES := $(filter-out $(CLI_SOURCES),$(wildcard src/*/*.c src/*/*/*.c))
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/%.o)
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/%.o)

# V=1 shows whole commands.
SHOW = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),,@echo '  $@';)

.PHONY: all objects clean
.DELETE_ON_ERROR:
all: $(BUILD)/snapstack $(BUILD)/$(SONAME)

# Rules for sources that are generated or embedded. They add to LIB_OBJECTS and GENERATED.
include $(wildcard src/*/*.mk)

.SECONDARY: $(GENERATED)
objects: $(LIB_OBJECTS) $(CLI_OBJECTS)

$(BUILD)/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(SHOW)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libsnapstack.a: $(LIB_OBJECTS)
	@rm -f $@
	$(SHOW)$(AR) qcs $@ $^

# The command holds its own copy of the library, so that it can be copied around and starts sooner.
$(BUILD)/snapstack $(BUILD)/snapstack-shared: $(CLI_OBJECTS) $(BUILD)/libsnapstack.a
	$(SHOW)$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $^ $(COMMAND_LIBS_$(LINK)) -o $@
$(BUILD)/snapstack-shared: LINK = shared

$(BUILD)/$(SONAME): $(LIB_OBJECTS) src/api/libsnapstack.map
	$(SHOW)$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -shared -Wl,-soname,$(SONAME),--version-script,$(filter %.map,$^) \
		$(filter %.o,$^) $(LIBS) -o $@

clean:
	rm -rf $(BUILD)

include $(wildcard tests/*.mk tests/*/*.mk packaging/*.mk)
-include $(LIB_OBJECTS:.o=.d) $(CLI_OBJECTS:.o=.d)
