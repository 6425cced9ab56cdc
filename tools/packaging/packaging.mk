# make install, uninstall   honour PREFIX, DESTDIR and the folders below
# make static               build/static/rec, which needs nothing on its target
# make static CROSS=arm64   build/static-arm64/rec
# make dist                 the source tarball, in build/dist
# make deb                  Debian packages, in build/dist
# make test-old-kernel      records on Debian's kernels in virtual machines, and converts here

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/perf2sql
COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions
UNITDIR ?= $(PREFIX)/lib/systemd/system
# What the recorder is installed as. SoX has a `rec` too.
REC_NAME ?= rec

PACKAGING := tools/packaging
TOOLS := perf2sql recfile perfq
MANUAL := README.md $(wildcard docs/*.md docs/*.png spec/*.md)
FLEET_JOB := $(wildcard tools/fleet/*.py)

# The library. Its soname changes only if something that it exported goes away.

SONAME := libperfrec.so.1
SHARED_LIBRARY := libperfrec.so.$(VERSION)

$(eval $(call variant,$(BUILD)/pic,$$(CC) $$(CFLAGS) -fPIC))

$(BUILD)/lib/libperfrec.a: $(BUILD)/pic/lib/libformat.a
	@mkdir -p $(@D)
	$(Q)cp $< $@

$(BUILD)/lib/$(SHARED_LIBRARY): $(BUILD)/lib/libperfrec.a $(PACKAGING)/libperfrec.map
	$(call say,LD)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -o $@ -Wl,-soname,$(SONAME) \
		-Wl,--version-script,$(PACKAGING)/libperfrec.map -Wl,--no-undefined-version \
		-Wl,--no-undefined -Wl,--gc-sections \
		-Wl,--whole-archive $< -Wl,--no-whole-archive $(libformat_LIBS)

.PHONY: library
library: $(BUILD)/lib/libperfrec.a $(BUILD)/lib/$(SHARED_LIBRARY)

# Man pages, from the programs' references.

$(BUILD)/man/%.1: docs/%.md $(PACKAGING)/man-page.sh $(PACKAGING)/man-page.awk
	$(call say,MAN)
	@mkdir -p $(@D)
	$(Q)$(PACKAGING)/man-page.sh $< $(VERSION) >$@

.PHONY: man
man: $(patsubst %,$(BUILD)/man/%.1,rec $(TOOLS))

# Installing. Each part has a target of its own, which is what a Debian package holds.

# $(call install_program,PROGRAM,INSTALLED NAME)
define install_program
	install -D -m 755 $(BUILD)/bin/$(1) "$(DESTDIR)$(BINDIR)/$(2)"
	sed 's|@DOCDIR@|$(DOCDIR)|; s|@REC_NAME@|$(REC_NAME)|' $(BUILD)/man/$(1).1 | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(MANDIR)/man1/$(2).1"
	install -D -m 644 $(PACKAGING)/completion.bash "$(DESTDIR)$(COMPLETIONDIR)/$(2)"

endef

.PHONY: install install-recorder install-tools install-library install-headers uninstall
install: install-recorder install-tools install-library install-headers

# The man pages refer to the manual, so it comes with each part that has one.
.PHONY: install-manual
install-manual:
	for file in $(MANUAL); do \
		install -D -m 644 $$file "$(DESTDIR)$(DOCDIR)/$$file" || exit; \
	done

install-recorder: $(BUILD)/bin/rec $(BUILD)/man/rec.1 install-manual
	$(call install_program,rec,$(REC_NAME))
	sed 's|RECORDER=perfrec|RECORDER=$(BINDIR)/$(REC_NAME)|' tools/fleet/perfrec.service | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/perfrec.service"

install-tools: $(TOOLS:%=$(BUILD)/bin/%) $(TOOLS:%=$(BUILD)/man/%.1) install-manual
	$(foreach program,$(TOOLS),$(call install_program,$(program),$(program)))
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/perf2sql/fleet" $(FLEET_JOB)

install-library: $(BUILD)/lib/$(SHARED_LIBRARY)
	install -D -m 644 $< "$(DESTDIR)$(LIBDIR)/$(SHARED_LIBRARY)"
	ln -sf $(SHARED_LIBRARY) "$(DESTDIR)$(LIBDIR)/$(SONAME)"

install-headers: $(BUILD)/lib/libperfrec.a
	install -D -m 644 $< "$(DESTDIR)$(LIBDIR)/libperfrec.a"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libperfrec.so"
	install -D -m 644 libformat/perfrec.h "$(DESTDIR)$(INCLUDEDIR)/perfrec.h"
	printf '%s\n' "libdir=$(LIBDIR)" "includedir=$(INCLUDEDIR)" "version=$(VERSION)" | \
		cat - $(PACKAGING)/perfrec.pc.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/perfrec.pc"

uninstall:
	for name in $(REC_NAME) $(TOOLS); do \
		rm -f "$(DESTDIR)$(BINDIR)/$$name" "$(DESTDIR)$(MANDIR)/man1/$$name.1" \
			"$(DESTDIR)$(COMPLETIONDIR)/$$name" || exit; \
	done
	rm -f $(foreach file,$(SHARED_LIBRARY) $(SONAME) libperfrec.so libperfrec.a \
		pkgconfig/perfrec.pc,"$(DESTDIR)$(LIBDIR)/$(file)") "$(DESTDIR)$(INCLUDEDIR)/perfrec.h"
	rm -f "$(DESTDIR)$(UNITDIR)/perfrec.service"
	rm -rf "$(DESTDIR)$(DATADIR)/perf2sql"
	rm -f $(foreach file,$(MANUAL),"$(DESTDIR)$(DOCDIR)/$(file)")
	for folder in "$(DESTDIR)$(DOCDIR)"/docs "$(DESTDIR)$(DOCDIR)"/spec "$(DESTDIR)$(DOCDIR)"; do \
		[ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder" || exit; \
	done

# The static recorder. libc and zstd take most of its 2 MB, so all else is built small, but for
# libformat, which handles each sample.

STATIC_FLAGS = -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables \
	$(if $(findstring /obj/recorder/,$@),-Os)
STATIC_LINK := -static -pthread -s -Wl,--gc-sections

$(eval $(call variant,$(BUILD)/static,$$(CC) $$(CFLAGS) $$(STATIC_FLAGS)))

$(BUILD)/static/rec: $(BUILD)/static/obj/recorder/main.o $(call archives,$(BUILD)/static,rec)
	$(call say,LD)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $(STATIC_LINK) -o $@ $^ $(rec_LIBS)

STATIC_ARM64 := $(BUILD)/static-arm64
STATIC_ARM64_ROOT := $(STATIC_ARM64)/sysroot
STATIC_ARM64_CC := aarch64-linux-gnu-gcc -O2 -idirafter $(STATIC_ARM64_ROOT)/usr/include \
	-L$(STATIC_ARM64_ROOT)/usr/lib/aarch64-linux-gnu

$(STATIC_ARM64_ROOT)/.unpacked:
	@command -v aarch64-linux-gnu-gcc >/dev/null || { echo "The cross compiler is missing:" \
		"apt-get install gcc-aarch64-linux-gnu libc6-dev-arm64-cross" >&2; false; }
	$(Q)tests/packages/sysroot.sh arm64 $(@D) libzstd-dev libxxhash-dev libiberty-dev \
		$(if $(PFM),libpfm4-dev)
	@touch $@

$(eval $(call variant,$(STATIC_ARM64),$(STATIC_ARM64_CC) $$(STATIC_FLAGS)))
$(patsubst %.c,$(STATIC_ARM64)/obj/%.o,recorder/main.c \
	$(foreach p,rec $(rec_USES),$($(p)_SOURCES))): | $(STATIC_ARM64_ROOT)/.unpacked

$(STATIC_ARM64)/rec: $(STATIC_ARM64)/obj/recorder/main.o $(call archives,$(STATIC_ARM64),rec)
	$(call say,LD)
	$(Q)$(STATIC_ARM64_CC) $(STATIC_LINK) -o $@ $^ $(rec_LIBS)

.PHONY: static
static: $(BUILD)/static$(CROSS:%=-%)/rec

# Tarball and packages.

DIST_NAME := perf2sql-$(VERSION)
DIST_FILES := Makefile README.md LICENSE .ci .clang-format .clang-tidy .flake8 .gitignore \
	libformat recorder converter tools spec tests docs

.PHONY: dist deb
dist:
	@mkdir -p $(BUILD)/dist
	tar -czf $(BUILD)/dist/$(DIST_NAME).tar.gz --sort=name --owner=0 --group=0 --numeric-owner \
		--exclude=__pycache__ --transform='s,^,$(DIST_NAME)/,S' $(DIST_FILES)

deb: all library man
	+$(Q)$(PACKAGING)/make-debs.sh $(BUILD)/dist $(VERSION)

.PHONY: test-old-kernel
test-old-kernel:
	@tests/packages/install.sh build test vm
	@$(MAKE) -j$(JOBS) all $(BUILD)/static/rec
	$(Q)$(PYTEST) tests/vm
