package contract_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/contract"
)

func TestAScriptThatAGateRunsIsGuarded(t *testing.T) {
	t.Parallel()
	files := strings.Fields("Makefile ci/test.sh data.txt tests/a.py web/Makefile web/build.js web/rules.mk")
	for gate, want := range map[string]string{
		`run: sh ci/test.sh data.txt`:                           "ci/test.sh",
		`run: 'CI=1 timeout 5m ./ci/test.sh'`:                   "ci/test.sh",
		`run: 'bash -euo pipefail "ci/test.sh" | tee data.txt'`: "ci/test.sh",
		`steps: ["true", "if true; then . ci/test.sh; fi"]`:     "ci/test.sh",
		`run: sh ../ci/test.sh, dir: web`:                       "ci/test.sh",
		`run: "true", prepare: (cd web && node build.js)`:       "web/build.js",
		`run: "true", bootstrap: {run: make, inputs: [a]}`:      "Makefile",
		`run: make -C web test`:                                 "web/Makefile",
		`run: make -f web/rules.mk`:                             "web/rules.mk",
		`run: shellcheck ci/test.sh`:                            "",
		`run: python3 -m pytest tests/a.py`:                     "",
		`runner: files, tests: ["ci/*.sh"], run: "sh {test}"`:   "",
	} {
		c, err := contract.Parse([]byte("version: 1\ngates: [{name: a, " + gate + "}]"))
		if err != nil {
			t.Fatal(err)
		}
		if got := c.Guarded(files); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s guards %q, want %q", gate, got, want)
		}
	}
}
