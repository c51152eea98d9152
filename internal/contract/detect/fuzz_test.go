package detect_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/assay/assay/internal/proof"
)

func FuzzContract(f *testing.F) {
	project := files{
		"package.json":     `{"scripts": {"test": "tsc && A='b c' node --experimental-vm-modules jest.js --ci --reporters x -i"}, "workspaces": ["a/*"], "devDependencies": {"jest": "29"}}`,
		"pyproject.toml":   "[project]\nname = 'x'\ndependencies = ['a>=1']\n[project.optional-dependencies]\ntest = ['pytest']\n[tool.pytest.ini_options]\n",
		"setup.py":         "setup(install_requires=['a', \"b[c]\"])",
		"setup.cfg":        "[options]\ninstall_requires =\n  a\n",
		"requirements.txt": "-r other.txt\npytest>=7 # note\n",
		"tests/test_a.py":  "import importlib.metadata",
		"a.test.js":        "",
	}
	names := slices.Sorted(maps.Keys(project))
	for i, name := range names {
		f.Add(uint8(i), project[name])
	}
	f.Fuzz(func(t *testing.T, which uint8, content string) {
		edited := maps.Clone(project)
		edited[names[int(which)%len(names)]] = content
		// What it writes is parsed before it is returned, so this fails if that is not a contract.
		if _, err := edited.detect(); err != nil && !proof.HasCode(err, proof.CodeNothingDetected) {
			t.Fatal(err)
		}
	})
}
