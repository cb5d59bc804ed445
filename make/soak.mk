# The services under churn and kills. docs/soak.md has the method and the figures.

SOAK_FLAGS ?=

.PHONY: soak

soak: install
	$(BIN)/python -m benchmarks.soak $(SOAK_FLAGS)
