# `make viewers` installs, with npm, the readers that check two of perfq's exports. Without them
# those two tests are skipped.

VIEWERS := speedscope@1.25.0 @firefox-devtools/profiler-cli@0.10.0

.PHONY: viewers
viewers:
	$(Q)npm install --prefix $(BUILD)/viewers --ignore-scripts --no-audit --no-fund \
		--loglevel=error $(VIEWERS)
