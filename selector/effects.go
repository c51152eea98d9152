package selector

import (
	"maps"
	"slices"
	"strings"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
)

// EffectTrailer is the commit trailer that declares effects.
const EffectTrailer = "Assay-Effect"

const (
	effectCI       = "ci"
	effectExternal = "external"
	effectRelease  = "release"
)

// mildEffects may be declared without selecting everything. Any other name
// does, so a misspelt effect is never weaker than the one that was meant.
var mildEffects = []string{"none", "local", "docs", "test", "lifecycle", effectExternal}

var ciFiles = contract.Globs{
	".{github,gitea,forgejo}/{workflows,actions}/**", ".{ci,circleci,buildkite}/**",
	"{.gitlab-ci.yml,.travis.yml,azure-pipelines.yml,Jenkinsfile}",
}

// DeclaredEffects lists, sorted, the effects that commit messages declare. A
// line counts wherever it stands, since a squash moves trailers into the body.
func DeclaredEffects(commitMessages ...string) []string {
	var effects []string
	for _, message := range commitMessages {
		for line := range strings.Lines(message) {
			if key, value, ok := strings.Cut(line, ":"); ok && strings.EqualFold(strings.TrimSpace(key), EffectTrailer) {
				effects = append(effects, value)
			}
		}
	}
	return effectNames(effects)
}

// effectNames splits lists and spells each name one way.
func effectNames(lists []string) []string {
	var names []string
	for _, list := range lists {
		names = append(names, strings.Fields(strings.NewReplacer(",", " ", "-", "_").Replace(strings.ToLower(list)))...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func observed(effect string, paths []string) proof.Reason {
	return proof.Reasonf(proof.CodeEffect, "%s changed, which has the %s effect", naming(paths), effect)
}

// applyEffects records the union of declared and observed effects, and returns
// a reason for each one that selects everything. The files of a CI service do
// so later, unless a map shows which tests can see them.
func (p *planner) applyEffects() []proof.Reason {
	var reasons []proof.Reason
	declared := effectNames(p.Declared)
	effects := slices.Clone(declared)
	for _, name := range slices.Sorted(maps.Keys(p.Contract.Effects)) {
		if paths := filter(p.visible.Changed, p.Contract.Effects[name].Match); len(paths) > 0 {
			effects, reasons = append(effects, name), append(reasons, observed(name, paths))
		}
	}
	if paths := filter(p.visible.Changed, ciFiles.Match); len(paths) > 0 && !slices.Contains(effects[len(declared):], effectCI) {
		effects, p.pipeline = append(effects, effectCI), paths
	}
	for _, name := range declared {
		if !slices.Contains(mildEffects, name) {
			reasons = append(reasons, proof.Reasonf(proof.CodeEffect, "the change declares the %.80s effect", name))
		}
	}
	p.plan.Effects = effectNames(effects)
	if slices.Contains(p.plan.Effects, effectRelease) {
		p.endToEnd = proof.Reasonf(proof.CodeEndToEnd, "the release effect requires the end-to-end gates")
	} else if slices.Contains(declared, effectExternal) {
		p.endToEnd = proof.Reasonf(proof.CodeEndToEnd, "the external effect requires the end-to-end gates")
	}
	return reasons
}
