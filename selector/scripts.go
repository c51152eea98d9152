package selector

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/filegraph"
	"github.com/assay/assay/selector/language"
)

// plainGate is one command. It runs on any change to code, or to the paths that it lists.
var plainGate = language.Language{
	Units: func(language.Query) ([]string, error) { return []string{""}, nil },
	Affected: func(q language.Query) (language.Impact, error) {
		var impact language.Impact
		for _, name := range q.Changed {
			if q.Gate.Paths.Match(name) {
				impact.Own(name)
				impact.Add("", proof.Reasonf(proof.CodeGatePaths, "%s changed, which is among the gate's paths", name))
			}
		}
		// Any other change runs the command anyway, or is outside its paths.
		named, err := namedThroughScripts(q, []string{""}, filter(q.Changed, q.IsDoc))
		if doc, ok := named[""]; ok {
			impact.Add("", proof.Reasonf(proof.CodeReadsChanged, "it, or a script that it runs, names %s, which changed", doc))
		}
		return impact, err
	},
	Removed: func(language.Query) ([]string, error) { return nil, nil },
}

// filesGate runs one process for each test file, in any language.
var filesGate = language.Language{Units: testFiles, Affected: affectedFiles}

func testFiles(q language.Query) ([]string, error) {
	var names []string
	for _, file := range q.Head.Files {
		if file.Mode != proof.ModeSubmodule && q.Gate.Tests.Match(file.Path) {
			names = append(names, file.Path)
		}
	}
	return names, nil
}

// affectedFiles picks the tests that changed, and those whose text names a
// changed file. Naming a file does not show who else uses it, so it owns nothing.
func affectedFiles(q language.Query) (language.Impact, error) {
	var impact language.Impact
	for _, name := range filter(q.Changed, q.Gate.Tests.Match) {
		impact.Own(name)
		impact.Add(name, proof.Reasonf(proof.CodeTestChanged, "the test changed"))
	}
	tests, _ := testFiles(q)
	changed := newMentions(q.Changed, q.IsDoc)
	for _, test := range tests {
		content, err := scriptText(q, test)
		if err != nil {
			return impact, err
		}
		if name, ok := changed.first(content); ok {
			impact.Add(test, proof.Reasonf(proof.CodeReadsChanged, "it names %s, which changed", name))
		}
	}
	// Any other change runs the whole gate, or has a rule that answers for it.
	named, err := namedThroughScripts(q, tests, filter(q.Changed, func(name string) bool { return q.IsDoc(name) || q.Gate.Tests.Match(name) }))
	for _, test := range tests {
		if name, ok := named[test]; ok {
			impact.Add(test, proof.Reasonf(proof.CodeReadsChanged, "a script that it runs names %s, which changed", name))
		}
	}
	return impact, err
}

var scriptExtensions = []string{".sh", ".bash", ".bats", ".py", ".js", ".mjs", ".cjs", ".rb", ".pl"}

// namedThroughScripts gives, for each root, a changed file that it names itself
// or through the scripts that it names. The root "" is the gate's commands.
func namedThroughScripts(q language.Query, roots, changed []string) (map[string]string, error) {
	if len(changed) == 0 {
		return nil, nil
	}
	// Scripts go by their base names, as the rest of a path is often computed.
	unread, namedBy := map[string][]string{}, map[string][]string{}
	for _, file := range q.Head.Files {
		isScript := slices.Contains(scriptExtensions, path.Ext(file.Path)) || q.Gate.Tests.Match(file.Path)
		if base := path.Base(file.Path); file.Mode == proof.ModeExecutable || file.Mode == proof.ModeFile && isScript {
			unread[base] = append(unread[base], file.Path)
		}
	}
	named, sought := map[string]string{}, newMentions(changed, func(name string) bool { return !q.Gate.Tests.Match(name) })
	var readers []string
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		script := queue[0]
		text, err := scriptText(q, script)
		if err != nil {
			return nil, err
		}
		if name, ok := sought.first(text); ok {
			named[script], readers = name, append(readers, script)
		}
		for _, word := range filegraph.Words(string(text[:min(len(text), filegraph.MaxSourceBytes)])) {
			base := path.Base(word)
			if more, ok := unread[base]; ok {
				queue, unread[base], namedBy[base] = append(queue, more...), nil, append(namedBy[base], script)
			}
		}
	}
	for ; len(readers) > 0; readers = readers[1:] {
		base := path.Base(readers[0])
		for _, caller := range namedBy[base] {
			named[caller], readers = cmp.Or(named[caller], named[readers[0]]), append(readers, caller)
		}
		delete(namedBy, base)
	}
	return named, nil
}

func scriptText(q language.Query, name string) ([]byte, error) {
	if name == "" {
		return []byte(strings.Join(q.Gate.Commands(), "\n")), nil
	}
	file, _ := q.Head.Find(name)
	return q.Head.Read(file.Blob)
}
