# libformat's Check suite on a big-endian machine: `make test-s390x` builds it with Debian's cross
# compiler, against that architecture's libraries, and runs it under qemu-user.

S390X := $(BUILD)/s390x
S390X_ROOT := $(S390X)/sysroot
S390X_PACKAGES := libzstd-dev libxxhash-dev check libsubunit-dev
S390X_CC := s390x-linux-gnu-gcc -O1 -static -idirafter $(S390X_ROOT)/usr/include \
	-L$(S390X_ROOT)/usr/lib/s390x-linux-gnu

$(S390X_ROOT)/.unpacked:
	$(Q)tests/packages/sysroot.sh s390x $(@D) $(S390X_PACKAGES)
	@touch $@

$(eval $(call variant,$(S390X),$(S390X_CC)))
$(eval $(call unit_rules,$(S390X),$(S390X_CC),libformat))

.PHONY: test-s390x
test-s390x: $(S390X_ROOT)/.unpacked
	@$(MAKE) -j$(JOBS) $(S390X)/check/libformat
	$(Q)qemu-s390x $(S390X)/check/libformat
