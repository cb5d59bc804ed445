# The services on a modelled cluster and a virtual clock. docs/architecture.md has the method.

SEEDS ?= 1-20
# A workload's name, or "all", to print everything that happened to it.
STORY ?=
# A folder with a copy of another version of this repository, to simulate that one's services.
PRODUCT ?=
SIMULATE_FLAGS ?=

SIMULATE := PYTHONDONTWRITEBYTECODE= PYTHONPATH=$(if $(PRODUCT),$(subst $() ,:,$(addprefix $(PRODUCT)/,common recommender updater admission))) $(BIN)/python

# A few that cover each kind of workload, and every seed that has ever found a fault.
# The first plays five weeks, and the others run beside it.
FIXED_SEEDS := 120,1,2,3,6,12,13,25,27,38,40,90,180,274

.PHONY: simulate simulate-fixed simulate-traces bench-simulation

simulate: install
	@$(SIMULATE) -m simulation $(SEEDS) $(if $(STORY),--story=$(STORY)) $(SIMULATE_FLAGS)

simulate-fixed:
	@$(MAKE) --no-print-directory simulate SEEDS=$(FIXED_SEEDS)

# TRACES is a folder of usage traces, or one of them.
simulate-traces: install
	$(if $(TRACES),,$(error Name the traces, as in TRACES=../traces))
	@$(SIMULATE) -m simulation.traces $(TRACES) $(SIMULATE_FLAGS)

bench-simulation: install
	@$(SIMULATE) -m benchmarks.simulation
