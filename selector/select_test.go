package selector_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector"
)

var shop = tree{
	contract.Path: `version: 1
gates:
  - {name: vet, run: go vet ./...}
  - {name: unit, runner: go}
  - {name: checks, runner: files, tests: ["checks/*.sh"], run: "sh tools/run.sh {test}", paths: [schema, checks, cli, "*.md"]}
  - {name: web, run: make web, paths: [web], dependencies: [web/package.json]}
  - {name: live, run: make live, e2e: true}
  - {name: tasks, run: make tasks, phases: [lifecycle]}
  - {name: floor, run: make floor, last: true}
impact:
  - {paths: ["schema/**"], tests: [checks/schema.sh, cart/sql_test.go]}
canaries:
  match: ["**/*_guard_test.go"]
  refused: [{test: price/slow_guard_test.go, reason: slow}]
effects: {security: [auth], release: [VERSION]}
docs: ["**/*.md", "**/*.txt", "docs/**"]
protected: [Makefile]
lifecycle: [".tasks/**"]
`,
	"go.mod": "module shop\n", "Makefile": "", "VERSION": "1", "README.md": "", "NEWS.md": "", "tools/run.sh": "", "schema/a.sql": "",
	"checks/schema.sh": "true", "checks/news.sh": "grep v1 NEWS.md", "web/app.ts": "", "web/package.json": "{}", ".tasks/1.json": "{}",
	"price/price.go": source("price"), "price/price_test.go": tests("price", "TestPrice"), "price/slow_guard_test.go": tests("price", "TestSlow"),
	"cart/cart.go": source("cart", "shop/price"), "cart/cart_test.go": tests("cart", "TestAdd", "TestDrop"), "cart/sql_test.go": tests("cart", "TestSQL"),
	"auth/auth.go": source("auth"), "auth/auth_test.go": tests("auth", "TestLogin"), "auth/key_guard_test.go": tests("auth", "TestKeys"),
	"cli/cli.go": source("cli"), "cli/cli_test.go": tests("cli", "TestCLI"), "lonely/lonely.go": source("lonely"),
}

func source(name string, imports ...string) string {
	text := "package " + name + "\n"
	for _, path := range imports {
		text += `import _ "` + path + "\"\n"
	}
	return text
}

func tests(name string, names ...string) string {
	text := "package " + name + "\nimport \"testing\"\n"
	for _, test := range names {
		text += "func " + test + "(t *testing.T) {}\n"
	}
	return text
}

func (t tree) touch(names ...string) tree {
	edits := tree{}
	for _, name := range names {
		edits[name] = t[name] + "\n// edited\n"
	}
	return edits
}

func TestAChangeRunsWhatItReachesAndTheCanaries(t *testing.T) {
	t.Parallel()
	shop.tell(t, []story{
		{"nothing", nil, "none/no_change"},
		{"documentation", shop.touch("README.md", "docs/logo.png"), "none/docs_only"},
		{"documentation that a script reads", shop.touch("NEWS.md"), "<vet> auth(TestKeys)! checks/news.sh"},
		{"a package", shop.touch("price/price.go"), "<vet> auth(TestKeys)! cart price"},
		{"a test file", shop.touch("checks/schema.sh"), "<vet> auth(TestKeys)! checks/schema.sh"},
		{"an impact rule's path", shop.touch("schema/a.sql"), "<vet> auth(TestKeys)! cart(TestSQL) checks/schema.sh"},
		{"code that scripts may run", shop.touch("cli/cli.go"), "<vet> auth(TestKeys)! cli checks/news.sh checks/schema.sh"},
		{"a filtered gate's path", shop.touch("web/app.ts"), "<vet> auth(TestKeys)! <web>"},
		{"one gate's dependency", shop.touch("web/package.json"), "<vet> auth(TestKeys)! <web>"},
		{"a script that a gate invokes", shop.touch("tools/run.sh"), "full/protected_path_changed"},
		{"lifecycle files", tree{".tasks/1.json": `{"done": true}`, ".tasks/2.yml": "a: 1\n---\nb: 2"}, "none/lifecycle_only <tasks>"},
		{"lifecycle files and documentation", shop.touch("README.md", ".tasks/notes"), "none/docs_only"},
	})
}

func TestDoubtSelectsEverythingAndSaysWhy(t *testing.T) {
	t.Parallel()
	shop.tell(t, []story{
		{"the contract", tree{contract.Path: shop[contract.Path] + "# note\n"}, "full/contract_changed"},
		{"the committed map", shop.touch(".assay/impact.map"), "full/contract_changed"},
		{"a protected path", shop.touch("Makefile"), "full/protected_path_changed"},
		{"an effect's path", shop.touch("auth/auth.go"), "full/effect_requires_full"},
		{"CI", shop.touch(".github/workflows/ci.yml"), "full/effect_requires_full"},
		{"dependencies", shop.touch("go.mod"), "full/dependency_changed"},
		{"requirements that look like documentation", shop.touch("requirements.txt"), "full/dependency_changed"},
		{"attributes", shop.touch(".gitattributes"), "full/test_config_changed"},
		{"a link", tree{"docs/latest": linkTo + "../cart"}, "full/link_changed"},
		{"a path with no owner", shop.touch("price/price.go", "deploy/app.conf"), "full/unowned_path"},
		{"a golden file with no known reader", shop.touch("golden/out.txt"), "full/unowned_path"},
		{"a rule's test is deleted", tree{"checks/schema.sh": gone}, "full/stale_contract_entry"},
		{"code that no test reaches", shop.touch("lonely/lonely.go"), "full/nothing_selected"},
	})
	for code, spoil := range map[proof.Code]func(*selector.Input){
		proof.CodeBaseUnknown:     func(in *selector.Input) { in.Base = nil },
		proof.CodeBaseNotAncestor: func(in *selector.Input) { in.Widen = proof.Reasonf(proof.CodeBaseNotAncestor, "rebased") },
		proof.CodeEffect:          func(in *selector.Input) { in.Declared = []string{"docs, securty"} },
		proof.CodeDiffUnreadable: func(in *selector.Input) {
			in.Head.Read = func(proof.Blob) ([]byte, error) { return nil, errors.New("lost") }
		},
	} {
		in := shop.change(t, shop.touch("price/price.go"))
		spoil(&in)
		if got := summary(mustSelect(t, in)); got != "full/"+string(code) {
			t.Errorf("got %s, want %s", got, code)
		}
	}
}

func TestPublicationReadsNoBlobAndIgnoresDeclarations(t *testing.T) {
	t.Parallel()
	in := shop.change(t, nil)
	in.Phase, in.Base = proof.PhasePublication, nil
	in.Head.Read = func(proof.Blob) ([]byte, error) { return nil, errors.New("a blob was read") }
	plan := mustSelect(t, in)
	if got, want := steps(plan), "<vet> auth! cart cli lonely price checks/news.sh checks/schema.sh <web> <floor>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, step := range plan.Steps {
		if step.Counted != (step.Name != "") || step.Last != (step.Gate == "floor") {
			t.Errorf("wrong flags on %+v", step)
		}
	}
	if in.Declared = []string{"release"}; mustSelect(t, in).Digest() != plan.Digest() {
		t.Error("a declaration changed the publication plan")
	}
}

func TestEffectsOnlyStrengthen(t *testing.T) {
	t.Parallel()
	declared := selector.DeclaredEffects("Fix\n\nAssay-Effect: none, External\r\n", "Squash\n\n    assay-effect: public-api\n\nMore text")
	if want := []string{"external", "none", "public_api"}; !slices.Equal(declared, want) {
		t.Errorf("got %v, want %v", declared, want)
	}
	for _, c := range []struct {
		path, declared string
		scope          proof.Scope
		live           bool
	}{
		{"auth/auth.go", "none", proof.ScopeFull, false},
		{"price/price.go", "docs", proof.ScopeAffected, false},
		{"price/price.go", "external", proof.ScopeAffected, true},
		{"README.md", "external", proof.ScopeAffected, true},
		{"VERSION", "", proof.ScopeFull, true},
	} {
		in := shop.change(t, shop.touch(c.path))
		in.Declared = []string{c.declared}
		if plan := mustSelect(t, in); plan.Scope != c.scope || strings.Contains(steps(plan), "<live>") != c.live {
			t.Errorf("%+v: got %s: %s", c, plan.Scope, steps(plan))
		}
	}
}

func TestSomeChangesGetNoPlan(t *testing.T) {
	t.Parallel()
	bare := shop.with(tree{contract.Path: "version: 1\ngates: [{name: t, runner: files, tests: ['checks/*.sh'], run: 'sh {test}', phases: [sanity, publication]}]"})
	in := func(base, edits tree, phase proof.Phase) selector.Input {
		input := base.change(t, edits)
		input.Phase = phase
		return input
	}
	for _, c := range []struct {
		in   selector.Input
		want proof.Code
	}{
		{in(bare, nil, proof.PhaseRelease), proof.CodeEndToEndMissing},
		{in(bare, bare.touch("README.md"), proof.PhaseLocal), proof.CodeNoGateInPhase},
		{in(bare, tree{"checks/news.sh": gone, "checks/schema.sh": gone}, proof.PhaseSanity), proof.CodeNoTestPassed},
		{in(shop, tree{".tasks/1.json": "{"}, proof.PhaseSanity), proof.CodeLifecycleInvalid},
		{in(shop, tree{".tasks/1.yaml": "a: 1\n---\nb: ["}, proof.PhaseSanity), proof.CodeLifecycleInvalid},
		{in(shop, tree{".tasks/1.yaml": strings.Repeat("[", 1<<20)}, proof.PhaseSanity), proof.CodeLifecycleInvalid},
		{in(shop, shop.touch("cart/cart.go"), proof.PhaseLifecycle), proof.CodeBadUsage},
	} {
		if _, err := selector.Select(c.in); !proof.HasCode(err, c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestAGateThatMainGainedSinceTheBaseWaitsForTheQueue(t *testing.T) {
	t.Parallel()
	main := module.with(tree{contract.Path: "version: 1\ngates: [{name: unit, runner: go}, {name: lint, runner: files, tests: ['lint/*'], run: 'sh {test}'}]"})
	in := module.change(t, module.touch("far/far.go"))
	in.Contract = main.change(t, nil).Contract
	if got := steps(mustSelect(t, in)); got != "far" {
		t.Errorf("got %s, want far", got)
	}
	in.Phase = proof.PhasePublication
	for _, empty := range []selector.Input{in, main.change(t, module.touch("far/far.go"))} {
		if _, err := selector.Select(empty); !proof.HasCode(err, proof.CodeNoTestPassed) {
			t.Errorf("in phase %s an empty gate gave %v", empty.Phase, err)
		}
	}
}

func TestRemovedTestsAreNamedAndMovedOnesAreNot(t *testing.T) {
	t.Parallel()
	plan := mustSelect(t, shop.change(t, tree{"cart/cart_test.go": gone, "cart/add_test.go": tests("cart", "TestAdd"), "checks/news.sh": gone}))
	if want := []string{"cart TestDrop", "checks/news.sh"}; !slices.Equal(plan.RemovedTests, want) {
		t.Errorf("got %v, want %v", plan.RemovedTests, want)
	}
}

func TestDamagedFactsAreRefused(t *testing.T) {
	t.Parallel()
	in := shop.change(t, shop.touch("price/price.go"))
	in.Facts = selector.NewFacts()
	mustSelect(t, in)
	saved := in.Facts.Encode()
	for i := range saved {
		flipped := slices.Clone(saved)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, saved[:i]} {
			if _, err := selector.DecodeFacts(damaged); err == nil {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
		}
	}
}
