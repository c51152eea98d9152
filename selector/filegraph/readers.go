package filegraph

import (
	"path"
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/language"
)

// programExtensions are those of files that are run, and seldom read as data.
var programExtensions = []string{".py", ".js", ".jsx", ".cjs", ".mjs", ".ts", ".tsx", ".cts", ".mts", ".go"}

// readers finds the code that may read a file without importing it, from the
// strings and habits of that code.
type readers struct {
	language.Query
	// dataNames holds the base name of every data file.
	dataNames map[string]bool
	// Each index leads from a word to the files that hold it: any file, one
	// that opens files, or one that lists folders.
	byWord, openersByWord, listersByWord index
	// byHabit leads from a habit below to the files that have it.
	byHabit index
}

const (
	opensFiles   = "opens files"
	listsProject = "lists the project's folders"
)

// index hands out each entry once, which keeps a change of many files linear.
type index map[string][]string

func (x index) take(key string) []string {
	files, ok := x[key]
	if ok {
		x[key] = nil
	}
	return files
}

func (x index) has(key string) bool { _, ok := x[key]; return ok }

func newReaders(q language.Query) readers {
	r := readers{Query: q, dataNames: map[string]bool{}, byWord: index{}, openersByWord: index{}, listersByWord: index{}, byHabit: index{}}
	for _, file := range q.Head.Files {
		if name := path.Base(file.Path); strings.Contains(name, ".") && r.isData(file.Path) {
			r.dataNames[name] = true
		}
	}
	return r
}

func (r readers) isData(name string) bool {
	return !r.IsDoc(name) && (language.IsFixture(name) || !slices.Contains(programExtensions, path.Ext(name)))
}

func (r readers) add(file string, links Links) {
	var words []string
	for _, text := range links.Texts {
		words = append(words, segments(text)...)
	}
	// Whoever names one data file may get others through it, as a template includes templates.
	opens := links.Reads || links.Lists || links.Anchored || slices.ContainsFunc(words, func(word string) bool { return r.dataNames[word] })
	for _, word := range words {
		r.byWord[word] = append(r.byWord[word], file)
		if opens {
			r.openersByWord[word] = append(r.openersByWord[word], file)
		}
		if links.Lists {
			r.listersByWord[word] = append(r.listersByWord[word], file)
		}
	}
	if opens {
		r.byHabit[opensFiles] = append(r.byHabit[opensFiles], file)
	}
	if links.Lists && (links.Anchored || slices.Contains(words, ".") || slices.Contains(words, "..")) {
		r.byHabit[listsProject] = append(r.byHabit[listsProject], file)
	}
}

// segments splits a text into the parts of a path. A pattern also yields "*"
// and each extension that it ends in, and a template yields its extension.
func segments(text string) []string {
	parts := strings.FieldsFunc(text, func(c rune) bool { return c == '/' || c == '\\' })
	if len(parts) == 0 {
		return nil
	}
	last := parts[len(parts)-1]
	if dot := strings.LastIndexByte(last, '.'); dot > 0 && strings.ContainsAny(last, "*{%") {
		for _, extension := range Words(last[dot+1:]) {
			if parts = append(parts, "."+extension); strings.Contains(last, "*") {
				parts = append(parts, "*."+extension)
			}
		}
	}
	return parts
}

// of lists the possible readers of a changed file that no earlier call has
// listed. Named reports data that some code refers to, by name or by folder.
func (r readers) of(name string) (causes []cause, named bool) {
	add := func(files []string, how string) {
		for _, file := range files {
			causes = append(causes, cause{file, proof.CodeReadsChanged, how + " " + name})
		}
	}
	base, extension, folders := path.Base(name), path.Ext(name), strings.Split(path.Dir(name), "/")
	add(r.byWord.take(base), "names")
	add(r.byWord.take("*"+extension), "holds a pattern that may match")
	add(r.openersByWord.take(extension), "may read")
	for _, folder := range folders {
		add(r.listersByWord.take(folder), "may list")
	}
	add(r.byHabit.take(listsProject), "may list")
	parent := folders[len(folders)-1]
	if r.IsDoc(name) && parent != "." {
		add(r.openersByWord.take(parent), "may read")
	}
	if !r.isData(name) {
		return causes, false
	}
	named = r.byWord.has(base) || language.IsFixture(name) && r.openersByWord.has(parent)
	if named || proof.Within(r.Gate.Dir, name) || language.IsFixture(name) {
		add(r.byHabit.take(opensFiles), "may read")
	}
	return causes, named
}
