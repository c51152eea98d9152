# `make release` builds these into dist/. It publishes nothing.
version: 2
project_name: assay

builds:
  - main: ./cmd/assay
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files: [README.md, docs, deploy/systemd]

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: Assay <assay@localhost>
    homepage: https://github.com/assay/assay
    section: devel
    description: |
      verification control plane and merge queue
      Assay runs the tests that a change can affect in a sandbox, and the full
      suite on exactly the tree that it pushes. Every verdict is signed.
    # git 2.38 has `merge-tree --write-tree`, and util-linux 2.35 `unshare --map-current-user`.
    dependencies: ["git (>= 1:2.38)", bubblewrap, "util-linux (>= 2.35)", mount, ca-certificates]
    # Only `assay up` and backups need it.
    recommends: [postgresql]
    suggests: [git-lfs, docker.io | podman]
    contents:
      - {src: README.md, dst: /usr/share/doc/assay/README.md}
      - {src: docs, dst: /usr/share/doc/assay/docs, type: tree}
      - {src: deploy/systemd, dst: /usr/share/doc/assay/deploy/systemd, type: tree}

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "{{ incpatch .Version }}-dev.{{ .CommitTimestamp }}+{{ .ShortCommit }}"

changelog: {disable: true}
release: {disable: true}
