PREFIX  ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BUILD   := go build -ldflags '-s -w -X main.version=$(VERSION)'

# The sandbox needs a static binary. Every target builds the same way, so that Go compiles each dependency only once.
export CGO_ENABLED := 0

.PHONY: build install test test-race cover test-tools test-real lint cross soak fuzz bench trust demo docs dist

build: ## bin/ralph
	$(BUILD) -o bin/ralph ./cmd/ralph

install: build ## PREFIX/bin/ralph; off Linux, also the Linux binary that the sandbox runs
	mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/ralph "$(DESTDIR)$(PREFIX)/bin/ralph"
	[ "$$(go env GOOS)" = linux ] || \
		GOOS=linux $(BUILD) -o "$(DESTDIR)$(PREFIX)/libexec/ralph/ralph-linux-$$(go env GOARCH)" ./cmd/ralph

# Many tests wait for a timer or for another process, so more of them run at once than there are cores.
PARALLEL ?= 8
# `make lint` runs go vet, so the tests need not. Go's cache of results is off, because hashing all the files that the
# tests have touched takes longer than most packages' tests.
TEST     := go test -vet=off -count=1
# The tests make and delete very many small files, which is quicker in memory. That needs a /dev/shm with some room, in
# which programs may run. The other targets test on the disk.
IN_MEMORY = $(shell findmnt -fnb -o AVAIL,OPTIONS /dev/shm 2>/dev/null | awk '$$1 > 2e9 && $$2 !~ /noexec/ { print "TMPDIR=/dev/shm" }')

test: ## needs only Go and git
	$(IN_MEMORY) $(TEST) -p 4 -parallel $(PARALLEL) ./...

test-race:
	CGO_ENABLED=1 $(TEST) -race -timeout 30m ./...

cover: ## the share of statements that `make test` runs, in each top folder and in the processes that tests start
	mkdir -p bin
	$(TEST) -parallel $(PARALLEL) -coverpkg=./... -coverprofile=bin/cover.out ./... >bin/cover.log || { grep -v '^ok' bin/cover.log; exit 1; }
	awk -f scripts/cover.awk bin/cover.out | sort

test-tools: ## install the programs and images that test-real needs
	scripts/install-agents.sh
	scripts/install-runners.sh
	scripts/install-github.sh
	scripts/test-engine.sh true

test-real: test-tools ## real agent CLIs against a scripted model, real test runners, gh against a mock, a real Docker engine and a real Kubernetes
	scripts/test-engine.sh $(TEST) $(ARGS) -timeout 20m -parallel 4 -tags real -run '^TestReal' ./...
	scripts/test-engine.sh scripts/test-cluster.sh run \
		$(TEST) -timeout 10m -parallel 8 -tags real -run '^TestCluster' ./cmd/ralph ./sandbox/sandboxtest

# The linter's cache names files by their full paths, so each checkout has a cache of its own.
lint:
	GOLANGCI_LINT_CACHE='$(CURDIR)/bin/lint-cache' golangci-lint run ./...
	go vet -tags real ./...

# This only checks that the code compiles, which is quicker without optimisation.
cross:
	GOOS=darwin GOARCH=arm64 go build -gcflags 'all=-N -l -dwarf=false' ./...
	GOOS=windows GOARCH=amd64 go build -gcflags 'all=-N -l -dwarf=false' ./...

bench: build ## every feature against its floor; ARGS='-run ROW' picks rows, and ARGS=-h lists the flags
	@go run ./scripts/bench -ralph bin/ralph $(ARGS)

trust: build ## the ways in which an agent or a crash can fool a runner; ARGS='-replay DIR' replays a history
	@go run ./scripts/bench -ralph bin/ralph -trust $(ARGS)

demo: build ## a real loop in a temporary repository, with a stand-in agent
	scripts/demo.sh bin/ralph

dist: ## archives for each platform, Debian packages and checksums, in dist/
	go run ./scripts/dist -version '$(VERSION)'

soak: ## the fault suite at full length; SEED picks other moments
	$(TEST) -timeout 2h -run Faults ./cmd/ralph -faults.kills 1000 -faults.trees 2000 -faults.seed $(or $(SEED),1)
	$(TEST) -timeout 2h -v ./loop/runner -faults.iterations 5000
	$(TEST) -run Promise ./loop -rapid.checks 20000 -rapid.seed $(or $(SEED),1)

fuzz: ## every fuzz test, for FUZZTIME each
	go test -list '^Fuzz' ./... | awk '/^Fuzz/ { names[n++] = $$1 } /^ok/ { while (n) print $$2, names[--n] }' | \
		while read -r package name; do \
			go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(or $(FUZZTIME),20s) $$package || exit; \
		done

docs: ## rewrite the generated references and golden files
	UPDATE=1 $(TEST) ./cmd/ralph/internal/... ./loop/config ./loop/report ./loop/spelling ./loop/testrun ./mcpserver
