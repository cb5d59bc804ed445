# The report's page in headless Chromium. It needs chromedriver on PATH, so `make test` leaves it out.

.PHONY: test-browser

test-browser: install
	$(BIN)/pytest tests/browser
