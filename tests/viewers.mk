# `make viewers` installs, with npm, the readers that check perfq's exports. Without them those
# tests are skipped. trace_engine is the reader of Chrome's DevTools; it asks for the latest of the
# two packages after it, which are therefore pinned here.

VIEWERS := speedscope@1.25.0 @firefox-devtools/profiler-cli@0.10.0 \
	@paulirish/trace_engine@0.0.65 third-party-web@0.30.0 legacy-javascript@0.0.4

.PHONY: viewers
viewers:
	$(Q)npm install --prefix $(BUILD)/viewers --ignore-scripts --no-audit --no-fund \
		--loglevel=error $(VIEWERS)
