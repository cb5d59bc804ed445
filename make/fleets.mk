.PHONY: test-fleets

test-fleets: install
	$(BIN)/pytest --capture=no tests/fleet/test_large_fleets.py
