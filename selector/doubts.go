package selector

import (
	"path"
	"slices"
	"strings"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/language"
)

// dependencyFiles select everything unless a gate declares them.
var dependencyFiles = contract.Globs{
	"**/go.{mod,sum,work,work.sum}", "**/*requirements*.{txt,in}", "**/requirements/*.{txt,in}", "**/constraints*.txt",
	"**/{pyproject.toml,setup.py,setup.cfg,Pipfile,package.json,package-lock.json,pnpm-lock.yaml}", "**/*.lock",
	"**/{Cargo.toml,Gemfile,pom.xml,build.gradle,build.gradle.kts,composer.json,CMakeLists.txt}",
}

// checkoutFiles change what a checkout holds.
var checkoutFiles = contract.Globs{"**/.gitattributes", ".gitmodules"}

// doubts lists the reasons, visible from paths alone, to run everything.
func (p *planner) doubts() []proof.Reason {
	var doubts []proof.Reason
	if p.Widen.Code != "" {
		doubts = append(doubts, p.Widen)
	}
	if p.Base == nil {
		if p.Widen.Code == "" {
			doubts = append(doubts, proof.Reasonf(proof.CodeBaseUnknown, "there is no base to compare with"))
		}
		return doubts
	}
	doubt := func(code proof.Code, format string, paths []string) {
		if len(paths) > 0 && code != p.Widen.Code {
			doubts = append(doubts, proof.Reasonf(code, format, naming(paths)))
		}
	}
	guarded, changed := p.Contract.Guarded(p.plan.Changed), p.visible.Changed
	ours := func(name string) bool { return proof.Within(contract.Dir, strings.ToLower(name)) }
	doubt(proof.CodeContractChanged, "%s changed", filter(guarded, ours))
	doubt(proof.CodeProtectedChanged, "%s changed, which the contract protects", filter(guarded, func(name string) bool { return !ours(name) }))
	doubt(proof.CodeDependencyChanged, "%s changed, and no gate declares it as its own dependency", filter(changed, p.undeclaredDependency))
	doubt(proof.CodeTestConfigChanged, "%s changed, which shapes the checkout", filter(changed, checkoutFiles.Match))
	doubt(proof.CodeLinkChanged, "%s changed, which is a symbolic link or a submodule", filter(changed, p.isLink))
	if err := p.Contract.CheckEntries(p.visible.Head); err != nil {
		doubts = append(doubts, proof.Reasonf(proof.CodeStaleEntry, "%v", err))
	}
	return doubts
}

func (p *planner) undeclaredDependency(name string) bool {
	return dependencyFiles.Match(name) && !language.IsFixture(name) &&
		!slices.ContainsFunc(p.Contract.Gates, func(gate contract.Gate) bool { return configures(gate, name).Code != "" })
}

// configures gives a reason if a path is part of how a gate is set up or started.
func configures(gate contract.Gate, name string) proof.Reason {
	bootstraps := gate.Bootstrap != nil && gate.Bootstrap.Inputs.Match(name)
	switch {
	case bootstraps && dependencyFiles.Match(name), !bootstraps && gate.Dependencies.Match(name):
		return proof.Reasonf(proof.CodeDependencyChanged, "%s changed, which gate %s depends on", name, gate.Name)
	case bootstraps:
		return proof.Reasonf(proof.CodeBootstrapChanged, "%s changed, which the bootstrap of gate %s reads", name, gate.Name)
	case gate.Runner != contract.Command && invokes(gate, name):
		return proof.Reasonf(proof.CodeTestConfigChanged, "%s changed, which gate %s invokes", name, gate.Name)
	}
	return proof.Reason{}
}

// invokes reports whether a gate's commands name a file.
func invokes(gate contract.Gate, name string) bool {
	separates := func(r rune) bool { return strings.ContainsRune(" \t\n;&|()<>='\"`", r) }
	return slices.ContainsFunc(slices.Concat(gate.Commands(), gate.Args, []string{gate.Prepare}), func(command string) bool {
		return strings.Contains(command, path.Base(name)) && slices.ContainsFunc(strings.FieldsFunc(command, separates), func(word string) bool {
			return path.Clean(word) == name || path.Join(gate.Dir, word) == name
		})
	})
}

func (p *planner) isLink(name string) bool {
	return slices.ContainsFunc([]*proof.Snapshot{p.Base, p.Head}, func(tree *proof.Snapshot) bool {
		file, _ := tree.Find(name)
		return file.Mode == proof.ModeSymlink || file.Mode == proof.ModeSubmodule
	})
}

// maxLinkHops bounds a chain of symbolic links, which may be a loop.
const maxLinkHops = 8

// aliases lists the other names that symbolic links give the changed paths.
// Past a few names for each link it gives up, as loops multiply them.
func aliases(head *proof.Snapshot, changed []string) ([]string, error) {
	links := make(map[string][]string)
	for _, file := range head.Files {
		if file.Mode != proof.ModeSymlink {
			continue
		}
		content, err := head.Read(file.Blob)
		if err != nil {
			return nil, err
		}
		target := path.Join(path.Dir(file.Path), string(content))
		links[target] = append(links[target], file.Path)
	}
	var all []string
	for hop, names := 0, changed; len(links) > 0 && len(names) > 0 && hop < maxLinkHops; hop++ {
		var next []string
		for _, name := range names {
			for target := name; target != "."; target = path.Dir(target) {
				for _, link := range links[target] {
					// A link to one of its own parents would lead back here for ever.
					if !proof.Within(link, name) {
						next = append(next, link+name[len(target):])
					}
				}
			}
			if len(all)+len(next) > maxLinkHops*(len(head.Files)+len(changed)) {
				return nil, proof.Errorf(proof.Usage, proof.CodeTooLarge, "symbolic links give the changed files too many names")
			}
		}
		all, names = append(all, next...), next
	}
	return all, nil
}
