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

# The commands of docs/performance.md that need no outside repository, one at a time.
bench:
	@sh deploy/setup.sh git-lfs=git-lfs
	go test ./internal/e2e -run '^$$' -bench 'SubmitToLanded|Up' -benchtime 9x
	go test ./mergequeue/land -run '^$$' -bench . -benchtime 3x
	go test ./internal/e2e -run '^$$' -bench Burst -benchtime 1x
	go run ./mergequeue/sim/report
	go test ./mergequeue -run '^$$' -bench Step
	go test ./cmd/assay -run '^$$' -bench . -benchtime 10x
	go test ./internal/e2e/scale -run '^$$' -bench . -benchtime 1x -timeout 1h
	go test ./internal/e2e/operations -run '^$$' -bench . -benchtime 1x -v
	go test ./internal/e2e/forges -run Draining -count=1 -v
	go test ./internal/e2e/fleet -run NoFault -v -timeout 1h -parallel 8 -clusters 8 -decks 8 -seed 2 -recovery 30s
	go test ./internal/e2e/fleet -run '^$$' -bench Load -benchtime 1x -timeout 1h -rate 100 -for 75s
	go test ./internal/e2e/fleet -run '^$$' -bench Load -benchtime 1x -timeout 1h

# A commit with no tag gets a snapshot's version.
release:
	goreleaser release --clean $(if $(shell git tag --points-at HEAD),,--snapshot)
