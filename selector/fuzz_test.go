package selector_test

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector"
)

// everyKind has one file of each kind that the selector reads.
var everyKind = tree{
	".assay/contract.yaml": "version: 1\nlifecycle: ['.tasks/**']\ngates:\n  - {name: go, runner: go}\n  - {name: py, runner: pytest}\n" +
		"  - {name: js, runner: jest}\n  - {name: lint, run: sh lint.sh}\n",
	"go.work":        "go 1.22\nuse .\n",
	"go.mod":         "module shop\ngo 1.22\nrequire a.example/b v1.0.0\nreplace a.example/b => ./b\n",
	"cart/a.go":      "//go:build linux\npackage cart\nimport (_ \"embed\"; \"sync\")\n//go:embed \"*.txt\"\nvar text string\nvar once sync.Once\ntype T[K any] struct{ k K }\nfunc (t *T[K]) Sum() int { once.Do(func() {}); return 1 }\n",
	"cart/a_test.go": "package cart\nimport (\"os\"; \"testing\")\nfunc TestSum(t *testing.T) { os.ReadFile(\"../x.json\") }\n",
	"pyproject.toml": "[tool.pytest.ini_options]\ntestpaths = ['py']\naddopts = '--cov=py -p plugin'\n",
	"setup.cfg":      "[tool:pytest]\npython_files = test_*.py\n",
	"py/test_a.py":   "import a.b as c\nfrom . import (d, e)\n",
	"package.json":   `{"name": "shop", "workspaces": ["js/*"], "exports": {".": {"import": "./js/a.js"}}, "imports": {"#a/*": "./js/*.js"}, "jest": {"roots": ["js"]}}`,
	"tsconfig.json":  `{"extends": "./base", /* note */ "compilerOptions": {"baseUrl": ".", "paths": {"@/*": ["js/*"]}},}`,
	"jest.config.js": "module.exports = {setupFiles: ['<rootDir>/js/a.js'], moduleNameMapper: {'^@/(.*)$': '<rootDir>/js/$1'}}\n",
	"js/a.test.tsx":  "import a from '@/a'; import('#a/b'); const x = <A b={require('shop')} />\n",
	"lint.sh":        "#!/bin/sh\n. ./lib.sh\n",
	".tasks/1.yaml":  "a: &x [1]\nb: *x\n",
}

func FuzzSelect(f *testing.F) {
	files := everyKind.snapshot().Files[1:]
	for i, file := range files {
		f.Add(uint8(i), everyKind[file.Path]+"\n")
	}
	f.Fuzz(func(t *testing.T, which uint8, content string) {
		// The file is read on the hub both when it changes and when another does.
		name := files[int(which)%len(files)].Path
		edited := tree{name: content}
		others := tree{"cart/b.go": "package cart\n", "py/a.py": "", "js/a.js": ""}
		for _, in := range []selector.Input{everyKind.change(t, edited), everyKind.with(edited).change(t, others)} {
			plan, err := selector.Select(in)
			if err != nil {
				if proof.Explain(err).Code == proof.CodeInternal {
					t.Fatalf("%s gives an error with no code: %v", name, err)
				}
				continue
			}
			if len(plan.Reasons) == 0 || plan.Digest() != mustSelect(t, in).Digest() {
				t.Fatalf("%s gives a plan with no reason, or two different ones: %+v", name, plan)
			}
		}
	})
}

func FuzzDecodeFacts(f *testing.F) {
	in := everyKind.change(f, tree{"py/a.py": ""})
	in.Facts = selector.NewFacts()
	mustSelect(f, in)
	saved := in.Facts.Encode()
	f.Add(saved[:len(saved)-crc32.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		// With its checksum made right, the damage reaches the decoder.
		facts, err := selector.DecodeFacts(binary.BigEndian.AppendUint32(slices.Clone(body), crc32.ChecksumIEEE(body)))
		if err != nil {
			return
		}
		if _, err := selector.DecodeFacts(facts.Encode()); err != nil {
			t.Fatalf("what was read cannot be saved and read again: %v", err)
		}
	})
}
