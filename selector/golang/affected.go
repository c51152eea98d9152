package golang

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/impactmap/outline"
	"github.com/assay/assay/selector/language"
)

// reach is what a change can affect, by package.
type reach struct {
	*graph
	language.Impact
	// rebuilt holds the parts that must compile again, and told those that may read a changed file.
	rebuilt, told map[part]bool
	// inputs lists each changed file with a part that it is built into.
	inputs []input
	// repinned names a go.mod or go.sum whose change was bounded, so that every package must be built.
	repinned string
	// recorded is the map's entry for the gate, if it was made under the head's set-up.
	recorded *impactmap.Gate
}

type input struct {
	part
	name string
}

func affected(q language.Query) (language.Impact, error) { return follow(q, nil) }

// trace needs a recording, and a gate in which nothing but its tests can use a file.
func trace(q language.Query, strays []string) (language.Impact, bool, error) {
	named := func(name string) bool {
		return strings.Contains(strings.Join(slices.Collect(maps.Values(q.Gate.Env)), " "), path.Base(name))
	}
	if recordingOf(q) == nil || q.Gate.Prepare != "" || len(q.Gate.Services) > 0 || slices.ContainsFunc(strays, named) {
		return language.Impact{}, false, nil
	}
	impact, err := follow(q, strays)
	return impact, true, err
}

func follow(q language.Query, strays []string) (language.Impact, error) {
	g, err := readGraph(q)
	if err != nil {
		return language.Impact{}, err
	}
	r := &reach{graph: g, rebuilt: map[part]bool{}, told: map[part]bool{}, recorded: recordingOf(q)}
	r.followBuild()
	r.followModules()
	r.followForks()
	for _, name := range strays {
		r.Own(name)
	}
	if r.Whole.Code != "" {
		return r.Impact, nil
	}
	r.followReads()
	r.followProcesses()
	r.followStrays(strays)
	err = r.narrow()
	return r.Impact, err
}

// pick adds a unit for the first reason given. Its tests run, if it has any.
func (r *reach) pick(dir string, why proof.Reason) {
	if _, built := r.facts[part{dir, false}]; built {
		r.Merge(dir, language.Pick{Selection: proof.Selection{CompileOnly: !r.hasTests(dir)}, Why: why})
	}
}

// followBuild picks the packages whose test binaries the change alters.
func (r *reach) followBuild() {
	for _, name := range r.query.Changed {
		for _, built := range r.builtFrom(name) {
			r.Own(name)
			r.inputs = append(r.inputs, input{built, name})
			code := proof.CodeSourceChanged
			if built.test {
				code = proof.CodeTestChanged
			}
			r.pick(built.dir, proof.Reasonf(code, "%s changed", name))
		}
	}
	for _, changed := range r.inputs {
		why := proof.Reasonf(proof.CodeImportsChanged, "it imports %s, where %s changed", changed.dir, path.Base(changed.name))
		r.spread(changed.part, r.rebuilt, func(importer part) {
			r.pick(importer.dir, why)
			if r.query.Gate.Prepare != "" && !importer.test && r.facts[importer].has(factMain) && r.Whole.Code == "" {
				r.Whole = proof.Reasonf(proof.CodeTestConfigChanged, "the program in %s changed, and `prepare` may run it", importer.dir)
			}
		})
	}
}

// builtFrom lists the parts that a file is compiled or embedded into.
func (r *reach) builtFrom(name string) []part {
	var parts []part
	dir := dirOf(name)
	if outline.IsSource(name) && r.uses(dir) {
		parts = append(parts, part{dir, isTestFile(name)})
	}
	if path.Base(name) == "default.pgo" && r.facts[part{dir, false}].has(factMain) {
		parts = append(parts, part{dir, false})
	}
	if outline.IsNative(name) {
		if _, built := r.facts[part{dir, false}]; built {
			parts = append(parts, part{dir, false})
		}
		// C and assembly can include a file from anywhere.
		for _, p := range r.parts {
			if r.isNative(p) {
				parts = append(parts, p)
			}
		}
	}
	for parent := range upFrom(dir) {
		for _, p := range []part{{parent, false}, {parent, true}} {
			if r.embeds(p, name) || r.isNative(p) && !outline.IsSource(name) && !r.query.IsDoc(name) && !language.IsFixture(name) && parent != "." {
				parts = append(parts, p)
			}
		}
	}
	return parts
}

func (g *graph) isNative(p part) bool {
	return !p.test && (g.assembly[p.dir] || slices.Contains(g.facts[p], string(factImport)+"C"))
}

func (g *graph) embeds(p part, name string) bool {
	for pattern := range g.facts[p].all(factEmbed) {
		if outline.Embeds(pattern, strings.TrimPrefix(name, p.dir+"/")) {
			return true
		}
	}
	return false
}

// followProcesses picks the tests that start a process, which may build or read anything.
func (r *reach) followProcesses() {
	i := slices.IndexFunc(r.query.Changed, func(name string) bool { return r.Owned[name] || !r.query.IsDoc(name) })
	if i < 0 {
		return
	}
	why := proof.Reasonf(proof.CodeSpawnsProcess, "its tests may start a process that uses %s", r.query.Changed[i])
	for _, p := range r.parts {
		if r.facts[p].has(factSpawns) {
			r.tell(p, why)
		}
	}
}

// followStrays picks every test, for the map to rule out those that it can.
func (r *reach) followStrays(strays []string) {
	if len(strays) == 0 {
		return
	}
	why := proof.Reasonf(proof.CodeReadsChanged, "its tests may read %s", strays[0])
	for _, p := range r.parts {
		r.tell(p, why)
	}
}

// tell picks the tests that run a part's code, though nothing in it is rebuilt.
func (r *reach) tell(p part, why proof.Reason) {
	r.spread(p, r.told, func(user part) {
		if user.test && r.hasTests(user.dir) {
			r.pick(user.dir, why)
		}
	})
}
