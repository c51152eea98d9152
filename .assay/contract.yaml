# The one definition of Assay's gates. Each is also a make target, which .ci/run calls.
version: 1
sandbox:
  # The programs that tests need. .ci/run installs them.
  tools: [bwrap, chromium, cosign, curl, git, git-lfs, gitea, goreleaser, jest, make, npm, openssl, promtool, pytest, systemd-analyze, vitest]
# No container engine can run in a sandbox, so only .ci/run runs the tests that need one. Any other missing program fails.
env: {TESTS_WITHOUT_DOCKER: "1"}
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
    # Many tests start processes, and would otherwise all run for an edit to the manual.
    paths: [attest, cmd, deploy, hub, internal, mergequeue, migrations, selector, worker, go.mod, go.sum]
    # The end-to-end packages mostly wait, so more of them run at once than a small machine has cores.
    args: [-p=4]
    timeout: 20m
impact:
  - paths: [README.md, .goreleaser.yaml]
    tests: [internal/e2e/repository/readme_test.go]
  - paths: [docs/contract.md, docs/contract.schema.json, docs/python-and-javascript.md]
    tests: [internal/contract/reference_test.go]
protected: [Makefile, .ci, .golangci.yml, internal/e2e/upgrade/testdata]
