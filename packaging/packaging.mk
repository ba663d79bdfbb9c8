# Dependencies, installation and archives.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
ZSHDIR ?= $(DATADIR)/zsh/site-functions

DIST := snapstack-$(VERSION)
TAR := tar --sort=name --owner=0 --group=0 --numeric-owner

.PHONY: deps install uninstall dist deb bundle check-deb

# Alone, it installs what the tests need; beside other goals, what those need, and before they start.
deps:
	@packaging/install-deps $(or $(filter-out deps,$(MAKECMDGOALS)),check)
ifneq ($(filter deps,$(MAKECMDGOALS)),)
$(LIB_OBJECTS) $(CLI_OBJECTS) $(GENERATED) $(UNIT_TESTS:=.o) $(BENCH_PROGRAMS:=.o) $(TIDY_STAMPS) \
	check-sanitized fuzz format deb: | deps
endif

# MODE:SOURCE:DESTINATION, for both install and uninstall.
INSTALLED = 755:$(BUILD)/snapstack:$(BINDIR)/snapstack \
	644:$(BUILD)/$(SONAME):$(LIBDIR)/$(SONAME) \
	644:include/snapstack.h:$(INCLUDEDIR)/snapstack.h \
	$(foreach n,1 3 5,644:man/snapstack.$(n):$(MANDIR)/man$(n)/snapstack.$(n)) \
	644:packaging/completions/snapstack.bash:$(DATADIR)/bash-completion/completions/snapstack \
	644:packaging/completions/snapstack.zsh:$(ZSHDIR)/_snapstack
field = $(word $(1),$(subst :, ,$(2)))
define install_one
	install -D -m $(call field,1,$(1)) $(call field,2,$(1)) '$(DESTDIR)$(call field,3,$(1))'

endef
REFRESH_LINKER = if [ -z '$(DESTDIR)' ] && [ -w /etc/ld.so.cache ]; then ldconfig; fi

install: all
	$(foreach file,$(INSTALLED),$(call install_one,$(file)))
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libsnapstack.so'
	sed -e 's|@VERSION@|$(VERSION)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
		packaging/snapstack.pc.in | install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/snapstack.pc'
	@$(REFRESH_LINKER)

uninstall:
	rm -f $(foreach file,$(INSTALLED),'$(DESTDIR)$(call field,3,$(file))') \
		'$(DESTDIR)$(LIBDIR)/libsnapstack.so' '$(DESTDIR)$(LIBDIR)/pkgconfig/snapstack.pc'
	@$(REFRESH_LINKER)

dist:
	@mkdir -p $(BUILD)
	$(TAR) --transform 's|^|$(DIST)/|S' -czf $(BUILD)/$(DIST).tar.gz Makefile README.md CHANGELOG.md COPYING \
		.ci .clang-format .clang-tidy docs include man packaging src tests

deb: dist
	@packaging/make-deb $(BUILD)/$(DIST).tar.gz $(VERSION) $(BUILD)/deb

check-deb: deb
	@packaging/try-deb $(BUILD)/deb

$(BUILD)/launcher: packaging/launcher.c
	$(CC) -D_GNU_SOURCE $(ALL_CFLAGS) -static -s $< -o $@

bundle: $(BUILD)/snapstack-shared $(BUILD)/launcher
	@packaging/make-bundle $(BUILD) $(DIST)-bundle
	$(TAR) -C $(BUILD) -czf $(BUILD)/$(DIST)-bundle.tar.gz $(DIST)-bundle
