# make        builds the programs into build/bin, and installs nothing
# make demo   profiles a real program and queries the result
# make check  runs the quicker tests
# make test   runs them all
# make lint   checks format, layers and warnings
#
# Options: PFM=1 links rec with libpfm4, for --pfm-events. CC, CFLAGS, CPPFLAGS and LDFLAGS are
# honoured. BUILD moves the output folder. CLANG compiles rec's BPF programs. perf2sql decodes Intel
# PT if libipt is installed, unless IPT=0.

VERSION := 1.0.0
BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3
JOBS := $(shell nproc)
IPT ?= $(if $(filter /%,$(shell $(CC) -print-file-name=libipt.so 2>/dev/null)),1,0)
WITH_IPT := $(filter 1,$(IPT))

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := all

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-4s %s\n' $(1) $@)
files_in = $(sort $(shell find $(1) -name '$(2)' 2>/dev/null))

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
BASE_FLAGS := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DPREC_VERSION='"$(VERSION)"' \
	-I. -I$(BUILD)/gen -pthread -fvisibility=hidden -fno-omit-frame-pointer -fno-math-errno \
	$(WARNINGS) $(if $(PFM),-DREC_HAVE_PFM) $(if $(WITH_IPT),-DHAVE_IPT)

# A part is an archive of the sources in its folders. A program also has a main.c. `shared` is what
# the programs have in common beyond the public library.
shared_DIR := libformat/cli libformat/binary libformat/schema
shared_USES := libformat
shared_LIBS = -liberty $(libformat_LIBS)
disassembly_DIR := libformat/disassembly
disassembly_LIBS := -lZydis -ldl
libformat_DIR := $(filter-out $(shared_DIR) $(disassembly_DIR), \
	$(patsubst %/,%,$(wildcard libformat/*/)))
libformat_LIBS := -lzstd -lxxhash
rec_DIR := recorder
rec_USES := shared libformat
rec_LIBS := -liberty -lm $(libformat_LIBS) $(if $(PFM),-lpfm)
perf2sql_DIR := converter
perf2sql_USES := disassembly shared libformat
symbols_LIBS := -ldw -lelf -liberty -llzma -ldeflate -ldl $(libformat_LIBS)
perf2sql_LIBS := -lsqlite3 -lm $(disassembly_LIBS) $(symbols_LIBS) $(if $(WITH_IPT),-lipt)
recfile_DIR := tools/recfile
recfile_USES := perf2sql shared libformat
recfile_LIBS := $(symbols_LIBS)
perfq_DIR := tools/perfq
perfq_USES := rec disassembly shared libformat
perfq_LIBS := -lsqlite3 -lpcre2-8 $(disassembly_LIBS) -ldeflate -lxxhash -lm

PROGRAMS := rec perf2sql recfile perfq
PARTS := libformat shared disassembly $(PROGRAMS)
LEFT_OUT := $(if $(WITH_IPT),,converter/traces/pt/%)
$(foreach p,$(PARTS),$(eval $(p)_SOURCES := \
	$(filter-out $($(p)_DIR)/main.c %.bpf.c $(LEFT_OUT),$(call files_in,$($(p)_DIR),*.c))))

# Text that is compiled in. DIR/x.sql becomes "DIR/x.sql.inc", which defines the static string
# x_sql.
EMBEDDED := $(patsubst %,$(BUILD)/gen/%.inc,$(foreach suffix,sql js css html txt, \
	$(call files_in,libformat recorder converter tools/recfile tools/perfq,*.$(suffix))))

EMBEDDED += $(BUILD)/gen/spec/schema.md.inc

# $(call embed,NAME,FILE)
embed = { echo 'static const char $(subst .,_,$(1))[] = {'; \
	od -An -v -to1 $(2) | sed "s/ \([0-7]*\)/'\\\\\1',/g"; echo '0 };'; }

$(BUILD)/gen/%.inc: % Makefile
	@mkdir -p $(@D)
	$(Q)$(call embed,$(<F),$<) >$@

# So are rec's BPF programs: DIR/x.bpf.c becomes "DIR/x.bpf.inc", which defines x_bpf.
CLANG ?= $(firstword $(foreach dir,$(subst :, ,$(PATH)),$(wildcard $(dir)/clang)) \
	$(wildcard /usr/bin/clang-[0-9]*))
BPF_FLAGS := -target bpfel -std=gnu11 -ffreestanding -O2 -I. $(filter-out -Wshadow,$(WARNINGS))
BPF_SOURCES := $(call files_in,recorder,*.bpf.c)
EMBEDDED += $(BPF_SOURCES:%.c=$(BUILD)/gen/%.inc)

$(BUILD)/gen/%.bpf.inc: %.bpf.c $(filter-out %.c,$(wildcard recorder/bpf/programs/*)) \
		libformat/record/hits.h Makefile
	$(call say,BPF)
	@mkdir -p $(@D)
	$(Q)$(if $(CLANG),$(CLANG) $(BPF_FLAGS) -c -o $(@:.inc=.o) $<, \
		echo "Without clang, rec will have no --argv, no files of system calls and no Python frames." >$(@:.inc=.o) >&2)
	$(Q)$(call embed,$(*F).bpf,$(@:.inc=.o)) >$@

# The tables and columns of the database, as a macro.
EMBEDDED += $(BUILD)/gen/libformat/schema/tables.inc
$(BUILD)/gen/libformat/schema/tables.inc: libformat/schema/tables.sed libformat/schema/schema.sql
	@mkdir -p $(@D)
	$(Q)sed -n -f $^ >$@

# The list of decoders is compiled again when libipt comes or goes.
.PHONY: $(if $(filter $(IPT),$(shell cat $(BUILD)/gen/ipt 2>/dev/null)),,$(BUILD)/gen/ipt)
$(BUILD)/gen/ipt:
	@mkdir -p $(@D) && echo $(IPT) >$@

# $(call archives,DIR,PART): what a program of PART links.
archives = $(foreach p,$(2) $($(2)_USES),$(1)/lib/$(p).a)

# $(call part_rules,DIR,COMPILER AND FLAGS,PART)
define part_rules
$(1)/lib/$(3).a: $$($(3)_SOURCES:%.c=$(1)/obj/%.o)
	@mkdir -p $$(@D)
	$$(Q)rm -f $$@ && $$(AR) rcs $$@ $$^

$(1)/bin/$(3): $(1)/obj/$$(firstword $$($(3)_DIR))/main.o $$(call archives,$(1),$(3))
	$$(call say,LD)
	@mkdir -p $$(@D)
	$$(Q)$(2) $$(LDFLAGS) -pthread -o $$@ $$^ $$($(3)_LIBS)
endef

# $(call variant,DIR,COMPILER AND FLAGS): one way to build everything, under DIR.
define variant
$(1)/obj/%.o: %.c | $$(EMBEDDED)
	$$(call say,CC)
	@mkdir -p $$(@D)
	$$(Q)$(2) $$(BASE_FLAGS) $$(CPPFLAGS) -MMD -MP -c -o $$@ $$<

$(1)/obj/converter/traces/choice.o: $(BUILD)/gen/ipt
$$(foreach p,$$(PARTS),$$(eval $$(call part_rules,$(1),$(2),$$(p))))
-include $$(call files_in,$(1)/obj,*.d)
endef

$(eval $(call variant,$(BUILD),$$(CC) $$(CFLAGS)))

.PHONY: all clean
all: $(PROGRAMS:%=$(BUILD)/bin/%)

clean:
	rm -rf $(BUILD)

include $(call files_in,tests tools,*.mk)
