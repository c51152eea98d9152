package detect_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/contract/detect"
	"github.com/assay/assay/internal/proof"
)

type files map[string]string

func (f files) detect() ([]byte, error) {
	tree := &proof.Snapshot{Read: func(blob proof.Blob) ([]byte, error) { return []byte(f[string(blob)]), nil }}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		tree.Files = append(tree.Files, proof.File{Path: name, Blob: proof.Blob(name), Mode: proof.ModeFile})
	}
	return detect.Contract(tree)
}

var comments = regexp.MustCompile(`(?m)^ *#.*\n| # .*`)

func TestDetection(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"a Go module with nested ones": {
			files{"go.mod": "", "a_test.go": "", "tools/go.mod": "", "testdata/web/package.json": `{"scripts": {"test": "jest"}}`, "testdata/web/a.test.js": ""}, `
gates:
  - name: go
    runner: go`},
		"Go modules side by side": {
			files{"a b/go.mod": "", "a b/x_test.go": "", "a-b/go.work": "", "a-b/m/go.mod": "", "a-b/m/x_test.go": "", "untested/go.mod": ""}, `
gates:
  - name: go-a-b
    runner: go
    dir: a b
  - name: go-a-b-2
    runner: go
    dir: a-b`},
		"Python that needs only pytest": {
			files{"pyproject.toml": "[project]\nname = 'x'", "requirements-dev.txt": "pytest>=7\r\ntox\n# note", "src/x/__init__.py": "", "tests/test_x.py": ""}, `
gates:
  - name: pytest
    runner: pytest
    env: {PYTHONPATH: src}`},
		"Python requirements": {
			files{"setup.py": `setup(install_requires=["a[b]>=1; python_version<'4'"])`, "requirements.txt": "flask", "test_x.py": ""}, `
gates:
  - name: pytest
    runner: pytest
    bootstrap:
      run: |
        python3 -m venv .venv &&
        .venv/bin/pip install pytest -r requirements.txt 'a[b]>=1; python_version<'\''4'\'''
      inputs: ["**/*{requirements,constraints}*.txt", "requirements/*.txt", setup.py]`},
		"requirements saved as UTF-16, with old line ends": {
			files{"requirements.txt": "\xff\xfet\x00o\x00x\x00\r\x00s\x00i\x00x\x00", "test_x.py": ""}, `
gates:
  - name: pytest
    runner: pytest
    bootstrap:
      run: |
        python3 -m venv .venv &&
        .venv/bin/pip install pytest -r requirements.txt
      inputs: ["**/*{requirements,constraints}*.txt", "requirements/*.txt"]`},
		"Python that asks for its own version": {
			files{"pyproject.toml": "[build-system]\nrequires = ['hatchling>=1']", "x/__init__.py": "from importlib.metadata import version", "test_x.py": ""}, `
gates:
  - name: pytest
    runner: pytest
    bootstrap:
      run: |
        python3 -m venv .venv &&
        .venv/bin/pip install pytest pip setuptools wheel editables 'hatchling>=1'
      inputs: []
    prepare: .venv/bin/python -m pip install --quiet --no-deps --no-build-isolation --editable .`},
		"jest with flags in its script": {
			files{"package-lock.json": "", "a.test.js": "", "package.json": "\ufeff" + `{"scripts": {"prepare": "husky",
				"test": "A=1 eslint . && cross-env TZ='Asia/Tokyo' node --experimental-vm-modules node_modules/jest/bin/jest.js --coverage -c 'my config.js' --reporters x && echo ok"}}`}, `
sandbox:
  tools: [npm]
gates:
  - name: jest
    runner: jest
    args: [-c, my config.js]
    env: {NODE_OPTIONS: --experimental-vm-modules, TZ: Asia/Tokyo}
    bootstrap:
      run: npm ci --ignore-scripts
      inputs: [package.json, package-lock.json]`},
		"a mixed repository": {
			files{
				"go.mod": "", "a_test.go": "", "pyproject.toml": "[tool.ruff]", "ml/setup.cfg": "", "ml/test_a.py": "",
				"web/package.json": `{"devDependencies": {"vitest": "4"}}`, "web/yarn.lock": "", "web/a.spec.ts": "",
			}, `
sandbox:
  tools: [yarn]
gates:
  - name: go
    runner: go
  - name: pytest-ml
    runner: pytest
    dir: ml
  - name: vitest-web
    runner: vitest
    dir: web
    bootstrap:
      run: yarn install --frozen-lockfile
      inputs: [web/package.json, web/yarn.lock]`},
		"a workspace whose packages test themselves": {
			files{
				"package.json": `{"scripts": {"test": "pnpm -r test"}, "devDependencies": {"vitest": "4"}}`, "pnpm-workspace.yaml": "", "pnpm-lock.yaml": "",
				"app/package.json": `{"name": "app", "scripts": {"test": "vitest run"}, "dependencies": {"ui": "workspace:*"}}`, "app/a.test.ts": "",
				"ui/package.json":   `{"name": "ui", "main": "dist/i.js", "scripts": {"build": "tsc"}, "dependencies": {"zinc": "workspace:*"}}`,
				"zinc/package.json": `{"name": "zinc", "exports": {".": "./dist/i.js"}, "scripts": {"build": "tsc"}}`,
			}, `
sandbox:
  tools: [pnpm]
gates:
  - name: vitest-app
    runner: vitest
    dir: app
    bootstrap:
      dir: .
      run: pnpm install --frozen-lockfile
      inputs: ["**/package.json", pnpm-lock.yaml, pnpm-workspace.yaml]
    prepare: |
      npm --prefix ../zinc run build &&
      npm --prefix ../ui run build`},
		"a workspace that commits part of what it builds": {
			files{
				"package.json":     `{"workspaces": ["*"]}`,
				"app/package.json": `{"scripts": {"test": "jest"}, "dependencies": {"ui": "1"}}`, "app/a.test.ts": "",
				"ui/package.json": `{"name": "ui", "main": "./dist/cjs/i.js", "scripts": {"build": "tsc"}}`, "ui/dist/deno/i.ts": "",
			}, `
sandbox:
  tools: [npm]
gates:
  - name: jest-app
    runner: jest
    dir: app
    bootstrap:
      dir: .
      run: npm install --no-package-lock
      inputs: ["**/package.json"]
    prepare: |
      npm --prefix ../ui run build &&
      git checkout --quiet -- ../ui/dist`},
		"tests with unusual names": {
			files{
				"package.json":     `{"workspaces": ["p/*"], "scripts": {"test": "jest"}}`,
				"jest.config.js":   `{projects: ['p/*'], testMatch: ['<rootDir>/**/test/*.[jt]s', '!**/test/x.ts', '../test/*', '**/?(*.)+(spec).js'], include: ['p/**']}`,
				"p/a/package.json": `{"jest": {"testMatch": ["**/test/*.ts", "./test/types/*.ts"]}}`,
				"p/a/src/a.ts":     "", "p/a/test/a.ts": "", "p/a/test/types/b.ts": "",
			}, `
sandbox:
  tools: [npm]
gates:
  - name: jest
    runner: jest
    tests: ["**/test/*.[jt]s", "p/a/test/types/*.ts"]
    bootstrap:
      run: npm install --no-package-lock
      inputs: ["**/package.json"]`},
		"a workspace with another test tool": {
			files{
				"package.json":     `{"workspaces": ["p/*"]}`,
				"p/a/package.json": `{"scripts": {"test": "node --test"}}`, "p/a/test/a.js": "", "p/b/package.json": `{"scripts": {"test": "tsc"}}`,
			}, `
protected: [p/a/package.json]
sandbox:
  tools: [node, npm]
gates:
  - name: test-p-a
    dir: p/a
    run: npm test
    bootstrap:
      dir: .
      run: npm install --no-package-lock
      inputs: ["**/package.json"]`},
		"another language with a Makefile": {
			files{"Makefile": "all: a\r\ntest: all\r\n\t./a\r\n", "a.c": ""}, `
protected: [Makefile]
gates:
  - name: test
    run: make test`},
		"a workspace tested from its root": {
			files{
				"package.json":     `{"workspaces": ["p/*"], "scripts": {"test": "jest\necho done"}, "jest": {"projects": ["p/*"]}}`,
				"p/a/package.json": `{"scripts": {"test": "jest"}}`, "p/a/jest.config.js": "x", "p/a/a.test.js": "",
			}, `
sandbox:
  tools: [npm]
gates:
  - name: jest
    runner: jest
    bootstrap:
      run: npm install --no-package-lock
      inputs: ["**/package.json"]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, err := c.files.detect()
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff("version: 1"+c.want+"\n", comments.ReplaceAllString(string(source), "")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestNothingDetectedShowsAContractThatParses(t *testing.T) {
	t.Parallel()
	_, err := files{"Cargo.toml": "", "package.json": `{"scripts": {"test": "echo Error: no test specified"}}`, "test/a.js": "", "Makefile": "test := 1"}.detect()
	if !proof.HasCode(err, proof.CodeNothingDetected) {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(err.Error(), "\n\n")
	if _, err := contract.Parse([]byte(example)); err != nil {
		t.Error(err)
	}
}

func TestABrokenManifestIsNamed(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"package.json", "pyproject.toml"} {
		if _, err := (files{name: "{[", "test_a.py": ""}).detect(); err == nil || !strings.HasPrefix(err.Error(), name+" cannot be read") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
