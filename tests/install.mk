# Installing, in roots of Debian 12 that hold nothing else. It downloads and builds everything anew,
# from what is committed, so it is too slow for .ci/run.

.PHONY: test-install
test-install:
	$(call prepare,test deb static install,all deb static $(addprefix $(PROGRAMS)/,workload workload-static-executable names))
	$(WITH_SWIFT) PYTHONPATH=tests/e2e $(PYTHON) -m pytest -q -p no:cacheprovider tests/install \
		$(PYTEST_FLAGS)
