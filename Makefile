MODULES := . gen otelsqlock examples tests
PACKAGES := $(patsubst ././%,./%,$(MODULES:%=./%/...))
# The packages under tests/ that make test leaves to make test-long.
LONG := faults interleave schemas release sqlite
# The generator is built outside the workspace, as go install builds it.
GENERATOR := cd cmd/sqlock && GOWORK=off
CONFIGS := sqlc.yaml examples/boxoffice/sqlc.yaml examples/bank/sqlc.yaml examples/recipes/sqlc.yaml tests/races/sqlc.yaml $(wildcard tests/lab/*.yaml)
LINT_VERSION := 2.12.2
LINT := bin/golangci-lint-$(LINT_VERSION)
APIDIFF := bin/apidiff
VULNCHECK := bin/govulncheck
APIS := sqlock=. otelsqlock=otelsqlock shop=gen
# SQLite itself is C that was translated to Go. Watching its memory would nearly double the time of its tests. Its driver is still watched.
RACE := -race -gcflags=modernc.org/sqlite/lib=-race=false -gcflags=modernc.org/libc/...=-race=false

.PHONY: demo test test-long test-pairs bench-interleave test-suite-a test-suite-b test-packages test-generator test-cluster test-failover test-pooler test-partition test-vitess test-restricted test-install test-schemas fuzz soak bench bench-generator generate tools lint tidy demo-workqueue demo-httpapi demo-boxoffice test-matrix check-api check-races check-vulnerabilities freeze-api bin/withservers bin/flashsale bin/bank bin/workqueue bin/httpapi bin/boxoffice bin/sqlock

# Buyers race for the last units, and then a bank's clients pay each other, on SQLite and on each server that can be had.
demo: export CGO_ENABLED := 0
demo: bin/withservers bin/flashsale bin/bank
	@SQLOCK_DURABLE=true bin/withservers -optional sh -c 'bin/flashsale && bin/bank'

# A worker dies, and others take its jobs.
demo-workqueue: bin/withservers bin/workqueue
	@bin/withservers bin/workqueue

# The shop as an HTTP service, until Ctrl-C. ENGINE=mysql picks another server.
ENGINE := postgresql
demo-httpapi: bin/withservers bin/httpapi
	@bin/withservers bin/httpapi -engine $(ENGINE)

# A ticket service on native pgx, until Ctrl-C.
demo-boxoffice: bin/withservers bin/boxoffice
	@bin/withservers bin/boxoffice

# The main tests, on every server. The heavy ones take one driver each, unless SQLOCK_TEST_THOROUGH=true.
# TESTFLAGS='-run Stale -v' goes to go test. make lint does the vetting.
test:
	@$(MAKE) --no-print-directory -j2 test-suite-b test-suite-a test-packages test-generator

test-generator:
	$(GENERATOR) go test -vet=off -count=1 $(TESTFLAGS) ./...

# The suite takes longest, and mostly waits for servers. So it runs in two halves, each on servers of its own.
test-suite-a: bin/withservers
	bin/withservers go test $(RACE) -vet=off -count=1 -timeout=30m -skip '^Test[^A]' $(TESTFLAGS) ./tests/suite

test-suite-b: bin/withservers
	bin/withservers go test $(RACE) -vet=off -count=1 -timeout=30m -skip '^TestA' $(TESTFLAGS) ./tests/suite

test-packages: bin/withservers
	bin/withservers go test $(RACE) -vet=off -count=1 -timeout=30m $(TESTFLAGS) $$(go list -e $(PACKAGES) | grep -v -e '/tests/suite$$' $(LONG:%=-e '/tests/%$$'))

# Histories under faults, Interleave's own tests, the generator against live catalogs, the last releases, and what only SQLite has.
test-long: bin/withservers
	bin/withservers go test $(RACE) -vet=off -count=1 -timeout=30m $(TESTFLAGS) $(LONG:%=./tests/%)

# Every pair of repository writes on one row, parents and groups, and the recipes, in every order of their statements. One goroutine moves at a time, so -race would add nothing.
test-pairs: bin/withservers
	bin/withservers go test -vet=off -count=1 -timeout=30m -tags pairs -run 'OnOneRow|ParentsAndGroups|Recipe' $(TESTFLAGS) ./tests/interleave ./examples/recipes

# Both of these mostly wait for servers, so they run side by side.
test-cluster:
	@$(MAKE) --no-print-directory -j2 test-failover test-pooler

# Replicas, failover, Galera and Group Replication.
test-failover: bin/withservers
	bin/withservers go test $(RACE) -vet=off -count=1 -timeout=15m -tags cluster $(TESTFLAGS) ./tests/cluster

# The main suite through PgBouncer, less its tests of sheer volume.
test-pooler: bin/withservers
	SQLOCK_TEST_PGBOUNCER=true bin/withservers go test -short $(RACE) -vet=off -count=1 -timeout=15m $(TESTFLAGS) ./tests/suite

# The main suite on MariaDB with snapshot isolation, and then on each server with an account that may only read and write rows.
test-restricted: bin/withservers
	SQLOCK_TEST_SNAPSHOT_ISOLATION=true bin/withservers go test -vet=off -count=1 -timeout=15m $(TESTFLAGS) ./tests/suite
	SQLOCK_TEST_ROWS_ONLY=true bin/withservers go test -vet=off -count=1 -timeout=30m $(TESTFLAGS) ./tests/suite

# Links are cut and healed under load. It makes network namespaces, so it needs Linux and root.
test-partition: bin/withservers
	bin/withservers go test $(RACE) -vet=off -count=1 -timeout=20m -v -tags partition $(TESTFLAGS) ./tests/partition

# A real Vitess with two shards. The first run compiles it, which takes minutes.
test-vitess:
	go test $(RACE) -vet=off -count=1 -timeout=30m -tags vitess $(TESTFLAGS) ./tests/vitess

# The newest Go, other versions of the servers, SQLite's other drivers, and known vulnerabilities. LEGS=go runs one of them.
test-matrix: bin/withservers
	tests/matrix.sh $(LEGS)

# The generator installs and runs outside the checkout.
test-install:
	$(GENERATOR) go test -count=1 -timeout=20m -run Installs . -install

# The generator against live servers, on a folder with NAME/postgresql/*.sql and NAME/mysql/*.sql.
test-schemas: bin/withservers
	bin/withservers go test -count=1 -timeout=0 -v ./tests/schemas -schemas $(abspath $(SCHEMAS))

FUZZ := 1m
fuzz:
	for target in Settings Queries Migrations; do go test ./cmd/sqlock/internal/generate -run '^$$' -fuzz Fuzz$$target -fuzztime $(FUZZ) || exit; done
	go test ./internal/sqltext -run '^$$' -fuzz FuzzLexer -fuzztime $(FUZZ)

# All faults mixed, on all servers at once. SOAK=1m is shorter.
SOAK := 20m
soak: bin/withservers
	SQLOCK_DURABLE=true bin/withservers go test -count=1 -timeout=0 -v -run Soak ./tests/faults -soak $(SOAK)

# sqlock against other ways to write a contended row. It rewrites the figures in docs/.
bench: bin/withservers
	go build -o bin/bench ./tests/bench
	SQLOCK_DURABLE=true bin/withservers bin/bench -docs docs $(BENCHFLAGS)

bench-interleave: bin/withservers
	bin/withservers go test -run '^$$' -bench Explore -benchtime 5x ./tests/interleave

bench-generator:
	$(GENERATOR) go test -run '^$$' -bench 'Generate|Compile|Check' -benchtime 3x .

generate: bin/sqlock
	for config in $(CONFIGS); do bin/sqlock generate -f $$config || exit; done

tools: $(LINT) $(APIDIFF)

# The linter's cache has absolute paths, so it would report another checkout's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: $(LINT)
	go vet -tags cluster,pairs,partition,vitess $(PACKAGES)
	$(LINT) run --build-tags cluster,pairs,partition,vitess $(PACKAGES)
	$(GENERATOR) go vet ./...
	$(GENERATOR) CGO_ENABLED=0 go vet ./internal/syntax
	$(GENERATOR) $(CURDIR)/$(LINT) run ./...

# The flash sale has one strategy that is wrong on purpose.
check-races: bin/sqlock
	@found=$$(for config in sqlc.yaml examples/*/sqlc.yaml tests/lab/sqlc.yaml tests/lab/books.yaml; do bin/sqlock check -f $$config $(PACKAGES) 2>&1; done); \
	places=$$(echo "$$found" | grep -v '^\s\|^possible races' | cut -d: -f1,4); \
	if [ "$$places" != "examples/flashsale/sale/strategy.go: lost-update" ]; then echo "$${found:-sqlock check has missed the race in examples/flashsale}"; exit 1; fi

# The public API may only grow, except in support, which is for generated code. After a release that adds to it, run make freeze-api.
# api/breaks.txt has apidiff's whole line for each break that is meant, and that CHANGELOG.md has a step for.
check-api: $(APIDIFF)
	@for api in $(APIS); do \
		broken=$$(cd $${api#*=} && GOWORK=off $(CURDIR)/$(APIDIFF) -m -incompatible $(CURDIR)/api/$${api%=*}.export $$(GOWORK=off go list -m)) || exit; \
		broken=$$(echo "$$broken" | grep -v '^- \./support\.' | grep -vxFf api/breaks.txt); \
		if [ -n "$$broken" ]; then echo "$$broken"; exit 1; fi; \
	done

# The published modules against a copy of Go's vulnerability database. VULNDB=URL asks another database.
# Any vulnerable package counts, also in the standard library, since users call more of a driver than sqlock does.
VULNDB_VERSION := v0.0.0-20261105234957-e22db6528018
VULNDB_COPY := bin/vulndb-$(VULNDB_VERSION)
VULNDB := file://$(CURDIR)/$(VULNDB_COPY)
check-vulnerabilities: $(VULNCHECK) $(VULNDB_COPY)
	for module in . otelsqlock cmd/sqlock; do GOWORK=off $(VULNCHECK) -C $$module -db $(VULNDB) -scan package -test ./... || exit; done

$(VULNCHECK):
	GOWORK=off GOBIN='$(CURDIR)/bin' go install golang.org/x/vuln/cmd/govulncheck@v1.10.0

# The database's source is a Go module, which has the tool that indexes it.
$(VULNDB_COPY):
	GOWORK=off GOBIN='$(CURDIR)/bin' go install golang.org/x/vulndb/cmd/indexdb@$(VULNDB_VERSION)
	bin/indexdb -vulns "$$(GOWORK=off go list -m -f '{{.Dir}}' golang.org/x/vulndb@$(VULNDB_VERSION))/data/osv" -out $@

freeze-api: $(APIDIFF)
	for api in $(APIS); do \
		(cd $${api#*=} && GOWORK=off GOFLAGS=-trimpath $(CURDIR)/$(APIDIFF) -m -w $(CURDIR)/api/$${api%=*}.export $$(GOWORK=off go list -m)) || exit; \
	done
	: > api/breaks.txt

$(APIDIFF):
	GOWORK=off GOBIN='$(CURDIR)/bin' go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

tidy:
	for module in $(MODULES) cmd/sqlock; do GOWORK=off go -C $$module mod tidy || exit; done

bin/withservers:
	@go build -o $@ ./tests/cmd/withservers

bin/flashsale bin/bank bin/workqueue bin/httpapi bin/boxoffice:
	@go build -o $@ ./examples/$(@F)

bin/sqlock:
	$(GENERATOR) go build -o ../../$@ .

# Compiling the linter takes minutes, so conda-forge's build comes first.
$(LINT):
ifneq ($(shell command -v micromamba),)
	micromamba create -q -y -p '$(CURDIR)/bin/linter' -c conda-forge golangci-lint=$(LINT_VERSION)
	cp bin/linter/bin/golangci-lint $@
else
	GOWORK=off GOBIN='$(CURDIR)/bin' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
	mv bin/golangci-lint $@
endif
