# `make soak`: half an hour of intervals and restarts, in which rcprobe must not grow.

.PHONY: soak
soak:
	$(call prepare,,all $(PROGRAMS)/workload)
	$(WITH_SWIFT) $(PYTHON) tests/bench/soak.py $(SOAK_FLAGS)
