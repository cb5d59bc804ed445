.PHONY: benchmark-backtest

benchmark-backtest: install
	$(if $(TRACES),,$(error Name the folder of traces: make benchmark-backtest TRACES=FOLDER))
	$(BIN)/python benchmarks/backtest.py "$(TRACES)"
