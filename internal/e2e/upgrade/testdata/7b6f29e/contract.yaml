version: 1
sandbox: {image: "golang:1.26", tools: [git]}
bootstrap: {run: go mod download, inputs: [go.mod], dir: price}
prepare: make generate
env: {TZ: UTC}
gates:
  - name: unit
    runner: go
    args: [-race]
    dependencies: [tools.lock]
    timeout: 5m
    limits: {memory: 4GiB, processes: 512, disk: 2GB, log: 16MiB}
    retries: 1
    services:
      db: {image: "postgres:17", port: 5432, env: {POSTGRES_HOST_AUTH_METHOD: trust}, args: [-F]}
  - name: checks
    runner: files
    tests: ["checks/*.sh"]
    run: sh {test}
    artifacts: ["coverage/*.info"]
    paths: [checks]
  - name: web
    runner: vitest
    dir: web
    image: node:22
    bootstrap: {run: npm ci, inputs: [web/package.json]}
    prepare: npm run build
    env: {NODE_ENV: test}
  - {name: legacy, runner: jest, run: npx jest}
  - {name: scripts, runner: pytest}
  - {name: native, steps: [make, make check], junit: "reports/*.xml", history: true}
  - {name: coverage, run: sh floor.sh, last: true}
  - {name: staging, run: sh staging.sh, e2e: true, labels: [large]}
  - {name: tasks, run: sh tasks.sh, phases: [lifecycle]}
impact:
  - {paths: [schema], tests: [checks/ok.sh]}
canaries:
  match: ["**/*_guard_test.go"]
  extras: [{test: checks/ok.sh, reason: quick}]
  refused: [{test: price/slow_guard_test.go, reason: slow}]
effects:
  security: [auth]
docs: ["**/*.md"]
protected: [Makefile]
lifecycle: [.tasks]
queue: {method: rebase, approvals: 1, approve_removed_tests: true}
end_of_turn: affected
