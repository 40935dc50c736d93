.PHONY: demo test lint dist wasm bench streams faults fuzz model

PORTENT = cargo run --locked --release --quiet --

demo:
	@scripts/setup.sh
	cargo build --locked --release
	@echo
	@echo "The sample is invented: a shop, two agents, ten past issues and three new ones."
	@data=$$(mktemp -d) && trap 'rm -rf "$$data"' EXIT && \
	for command in "ingest examples/sample.jsonl" issues blind-spots "replay --verify"; do \
		printf '\n$$ portent %s\n' "$$command"; \
		$(PORTENT) --data-dir "$$data" $$command || exit; \
	done

# Everything but the tests on a real model, and on data that is not part of the project.
test:
	@scripts/setup.sh test
	cargo test --locked --no-run
	scripts/kafka.sh with cargo test --locked -- --include-ignored --skip shared:: --skip local_model --skip vectors::
	scripts/recipes.sh
	scripts/e2e.sh
	PORTENT_BIN= scripts/examples.sh

lint:
	@scripts/setup.sh lint
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --package portent-decisions -- -D warnings
	shellcheck -x scripts/*.sh examples/*.sh .ci/run
	scripts/lint-others.sh
	scripts/peer.sh lint

dist:
	@scripts/setup.sh
	@scripts/dist.sh

wasm:
	@scripts/wasm.sh

bench:
	@scripts/setup.sh
	cargo bench --locked --bench history --bench graph --bench growth --bench queries --bench queue --bench refusals
	cargo build --locked --release
	PORTENT_TEST_BIN=$${CARGO_TARGET_DIR:-$(CURDIR)/target}/release/portent scripts/e2e.sh --capture no bench_first_screen.py

# Against Kafka Streams. It needs Linux, whose /proc it reads.
streams:
	@scripts/setup.sh
	cargo bench --locked --bench streams --no-run
	scripts/peer.sh with scripts/kafka.sh with cargo bench --locked --bench streams

faults:
	@scripts/setup.sh test
	scripts/released.sh
	PORTENT_FAULT_BROKERS=3 PORTENT_FAULTS=300 cargo test --locked --test integration -- --ignored --nocapture every_fault_leaves

fuzz:
	@scripts/setup.sh
	PORTENT_FUZZ=100000 cargo test --locked --test integration -- fuzz::

model:
	@scripts/setup.sh
	cargo test --locked --test integration --no-run
	scripts/local-model.sh with cargo test --locked --test integration -- --ignored --nocapture local_model --skip embedding
	scripts/local-model.sh embeddings cargo test --locked --test integration -- --ignored --nocapture local_model_of_embedding
