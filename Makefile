CARGO_TARGET_DIR ?= target

# Tests mostly wait for timers and other processes, so more of them run at once than a small machine has cores.
export RUST_TEST_THREADS ?= 6

# What the tests run besides Postgres and RabbitMQ, as PROGRAM or PROGRAM:PACKAGE.
TEST_PROGRAMS = curl pgbouncer tinyproxy:tinyproxy-bin chromium chromedriver:chromium-driver

.PHONY: run test

# Carteiro with a demo tenant and receiver, on private Postgres and RabbitMQ instances.
run:
	cargo build --locked --bin carteiro
	@exec deploy/local/services with run deploy/local/demo "$(CARGO_TARGET_DIR)/debug/carteiro"

# Every test, or those whose names hold ONLY: `make test ONLY=qitech`.
test:
	deploy/local/install $(TEST_PROGRAMS)
	cargo build --locked --bins --tests
	exec deploy/local/services with test cargo test --locked --no-fail-fast $(ONLY)
