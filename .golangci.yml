version: "2"
run:
  allow-parallel-runners: true
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/assay/assay]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nolintlint, revive, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # The import table of docs/architecture.md. In lax mode the longest matching prefix decides.
    depguard:
      rules:
        proof:
          list-mode: lax
          files: ["**/internal/proof/*.go", "!$test"]
          deny: &ours
            - pkg: github.com/assay/assay
              desc: see the import table in docs/architecture.md
        foundations:
          list-mode: lax
          files: ["**/internal/{contract,git,wire,client}/**", "!$test"]
          deny: *ours
          allow:
            - github.com/assay/assay/internal/proof
            - github.com/assay/assay/internal/contract
            - github.com/assay/assay/internal/git
            - github.com/assay/assay/internal/wire
            - github.com/assay/assay/internal/client
        proof-only:
          list-mode: lax
          files: ["**/attest/*.go", "**/mergequeue/*.go", "!$test"]
          deny: *ours
          allow: [github.com/assay/assay/internal/proof]
        selector:
          list-mode: lax
          files: ["**/selector/**", "!$test"]
          deny:
            - pkg: github.com/assay/assay
              desc: see the import table in docs/architecture.md
            - pkg: os/exec
              desc: the selector runs nothing
          allow:
            - github.com/assay/assay/internal/proof
            - github.com/assay/assay/internal/contract
            - github.com/assay/assay/selector
        runner:
          list-mode: lax
          files: ["**/worker/{sandbox,runner}/**", "!$test"]
          deny:
            - pkg: github.com/assay/assay
              desc: see the import table in docs/architecture.md
            - pkg: github.com/nats-io
              desc: the runner holds no connection and no key
          allow:
            - github.com/assay/assay/internal/proof
            - github.com/assay/assay/internal/contract
            - github.com/assay/assay/internal/git
            - github.com/assay/assay/selector/impactmap
            - github.com/assay/assay/worker/sandbox
            - github.com/assay/assay/worker/runner
        worker:
          list-mode: lax
          files: ["**/worker/**", "!$test"]
          deny:
            - pkg: github.com/assay/assay/hub
            - pkg: github.com/assay/assay/mergequeue
            - pkg: github.com/assay/assay/internal/app
        land:
          list-mode: lax
          files: ["**/mergequeue/land/**", "!$test"]
          deny: *ours
          allow:
            - github.com/assay/assay/internal/proof
            - github.com/assay/assay/internal/git
            - github.com/assay/assay/attest
            - github.com/assay/assay/mergequeue
        hub:
          list-mode: lax
          files: ["**/hub/**", "!$test"]
          deny:
            - pkg: github.com/assay/assay/worker
              desc: repository code never runs on the hub
            - pkg: github.com/assay/assay/internal/app
        adapters:
          list-mode: lax
          files: ["**/hub/{api,web,metrics,forge}/**", "!$test"]
          deny: *ours
          allow:
            - github.com/assay/assay/hub$
            - github.com/assay/assay/hub/web
            - github.com/assay/assay/hub/limit
            - github.com/assay/assay/hub/metrics
            - github.com/assay/assay/internal/report
            - github.com/assay/assay/hub/forge
            - github.com/assay/assay/internal/wire
            - github.com/assay/assay/internal/proof
        audit:
          list-mode: lax
          files: ["**/internal/audit/**", "!$test"]
          deny:
            - pkg: github.com/assay/assay/hub
              desc: the audit does not trust the hub
            - pkg: github.com/assay/assay/worker
        sql:
          list-mode: lax
          files: ["$all", "!**/hub/store/**", "!**/internal/e2e/**", "!**/migrations/**", "!$test"]
          deny:
            - pkg: github.com/jackc/pgx
              desc: only the store and migrations speak SQL
        simulator:
          list-mode: lax
          files: ["$all", "!**/mergequeue/sim/**", "!$test"]
          deny:
            - pkg: github.com/assay/assay/mergequeue/sim
              desc: the simulator stays out of the shipped binary
            - pkg: github.com/assay/assay/hub/forge/github/fake
              desc: the fake stays out of the shipped binary
