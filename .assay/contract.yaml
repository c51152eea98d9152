# The one definition of Assay's gates. Each is also a make target, which .ci/run calls.
version: 1
sandbox:
  # The programs that tests need. .ci/run installs them.
  tools: [bwrap, chromium, cosign, curl, git, git-lfs, gitea, goreleaser, jest, make, npm, openssl, promtool, pytest, systemd-analyze, vitest]
gates:
  - name: build
    run: go build -o bin/assay ./cmd/assay
    paths: &code ["**/*.go", go.mod, go.sum]
  - name: vet
    run: go vet ./...
    paths: *code
  - name: lint
    run: golangci-lint run ./...
    paths: ["**/*.go", .golangci.yml]
  - name: test
    runner: go
    # The end-to-end packages mostly wait, so more of them run at once than a small machine has cores.
    args: [-p=4]
    timeout: 20m
    # No container engine can run in a sandbox, so only .ci/run runs the tests that need one. Any other missing program fails.
    env: {TESTS_WITHOUT_DOCKER: "1"}
protected: [Makefile, .ci, .golangci.yml, internal/e2e/upgrade/testdata]
