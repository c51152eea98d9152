.PHONY: build vet lint test setup demo race bench release

# These four are the gates of .assay/contract.yaml. A test holds them to it.
build:
	go build -o bin/assay ./cmd/assay

vet:
	go vet ./...

lint:
	golangci-lint run ./...

test: setup
	go test -count=1 -timeout=20m -p=4 ./...

setup:
	@sh deploy/setup.sh

demo: setup build
	@sh deploy/demo.sh bin/assay

# The end-to-end tests then drive a binary that exits at its first race.
race: setup
	go build -race -o bin/race/assay ./cmd/assay
	ASSAY_TEST_BINARY="$(CURDIR)/bin/race/assay" GORACE=halt_on_error=1 go test -race -count=1 -timeout=1h ./...

# One package at a time, so that no benchmark disturbs another.
bench: setup
	go test -p 1 -run '^$$' -bench . -benchtime 5x -timeout 2h ./...

# A commit with no tag gets a snapshot's version.
release:
	goreleaser release --clean $(if $(shell git tag --points-at HEAD),,--snapshot)
