// Package recording makes the impact map's raw material and reads it back: an
// overlay that puts a probe in every block of Go code, and the traces that the
// probed test binaries write. The checkout itself is never modified.
package recording

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/impactmap/outline"
)

//go:embed _probe/*.go
var probeSource embed.FS

const (
	probePackage = "assayprobe"
	// pageBlocks rounds each package's share of the table up, so that most edits
	// move no other package's probes and the build cache still serves it.
	pageBlocks = 1024
	// gorootMark stands in the overlay for what only the sandbox knows.
	gorootMark = "@GOROOT@"
)

// unwatched are calls that reach files or programs without passing through the os package.
var unwatched = []string{
	"syscall ForkExec", "syscall StartProcess", "syscall Exec", "syscall Open", "syscall Openat", "syscall Stat", "syscall Lstat", "plugin Open",
	"golang.org/x/sys/unix Exec", "golang.org/x/sys/unix Open", "golang.org/x/sys/unix Openat", "golang.org/x/sys/unix Openat2",
	"golang.org/x/sys/unix Stat", "golang.org/x/sys/unix Lstat",
}

// unlogged are calls of the os package that use a path, and tell the probe nothing.
var unlogged = []string{
	"os Chmod", "os Chown", "os Chtimes", "os Lchown", "os Link", "os Mkdir", "os Readlink", "os Remove", "os RemoveAll", "os Rename", "os Symlink", "os Truncate",
}

// Build is a tree with its blocks numbered.
type Build struct {
	tree *proof.Snapshot
	// root is where the sandbox shows the tree, and exchange where it shows Files.
	root, exchange string
	// Packages holds each folder's outline.
	Packages map[string]*outline.Package
	pins     *impactmap.Pins
	// pages is sorted by first.
	pages  []page
	blocks int
	// fragile and blind hold the blocks that make a test Fragile, or as good as spawning a process.
	fragile, blind impactmap.Footprint
	// onDisk holds the blocks that make an unlogged call.
	onDisk impactmap.Footprint
	// namesLines remembers which of the files that tests read hold positions in source.
	namesLines map[string]bool
}

// page is a package's share of the table of probes.
type page struct {
	dir          string
	first, count int
}

// NewBuild outlines every folder of Go files in a tree.
func NewBuild(tree *proof.Snapshot, root, exchange string) (*Build, error) {
	b := &Build{tree: tree, root: root, exchange: exchange, Packages: map[string]*outline.Package{}, pins: impactmap.NewPins(tree), namesLines: map[string]bool{}, blocks: pageBlocks}
	sources := make(map[string][]proof.File)
	for _, file := range tree.Files {
		if outline.IsSource(file.Path) && !impactmap.IsVendored(file.Path) {
			sources[path.Dir(file.Path)] = append(sources[path.Dir(file.Path)], file)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(sources)) {
		p, err := outline.Read(tree, dir, sources[dir])
		if err != nil {
			return nil, proof.Errorf(proof.Negative, proof.CodeMapNotRecorded, "outline %s: %w", dir, err)
		}
		b.Packages[dir] = p
		// Go files in test data are seldom built, and a test may compare their text.
		if p.Opaque = p.Opaque || slices.ContainsFunc(strings.Split(dir, "/"), func(name string) bool { return name != "." && outline.IsSkipped(name) }); p.Opaque {
			p.Decls, p.Files = nil, nil
			continue
		}
		b.number(dir, p)
	}
	return b, nil
}

func (b *Build) number(dir string, p *outline.Package) {
	first, count := p.Offsets()
	b.pages = append(b.pages, page{dir, b.blocks, count})
	b.blocks += (count/pageBlocks + 1) * pageBlocks
	for _, decl := range p.Decls {
		for i, block := range decl.Blocks {
			if decl.Fragile {
				b.fragile.Enter(dir, first[decl]+i)
			}
			for _, name := range block.Mentions {
				if slices.Contains(unwatched, name) {
					b.blind.Enter(dir, first[decl]+i)
				} else if slices.Contains(unlogged, name) {
					b.onDisk.Enter(dir, first[decl]+i)
				}
			}
		}
	}
}

// Files is what the sandbox needs in its exchange folder: the probed sources and their overlay.
func (b *Build) Files() (map[string][]byte, error) {
	files, replace := map[string][]byte{}, map[string]string{}
	add := func(original string, content []byte) {
		name := fmt.Sprintf("probed/%d.go", len(files))
		files[name], replace[original] = content, path.Join(b.exchange, name)
	}
	names, err := fs.Glob(probeSource, "*/*.go")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		content, err := probeSource.ReadFile(name)
		if err != nil {
			return nil, err
		}
		add(path.Join(gorootMark, "src", probePackage, path.Base(name)), content)
	}
	add(path.Join(gorootMark, "src", probePackage, "checkout.go"), fmt.Appendf(nil, "package %s\nconst checkout, overlay, built = %q, %q, %q\n",
		probePackage, b.root, path.Join(b.exchange, overlayFile), path.Join(b.exchange, builtFile)))
	for _, at := range b.pages {
		first, _ := b.Packages[at.dir].Offsets()
		own, external := at.brackets(b.Packages[at.dir], false), at.brackets(b.Packages[at.dir], true)
		for _, file := range b.Packages[at.dir].Files {
			header := own
			if file.Side == outline.ExternalTest {
				header = external
			}
			add(path.Join(b.root, file.Path), instrument(file, header, func(decl *outline.Decl) int { return at.first + first[decl] }))
		}
	}
	files["overlay.in"] = proof.Encode(struct{ Replace map[string]string }{replace})
	return files, nil
}

// brackets are declarations that run before and after a package's variables get
// their values, if they head each file. They are empty unless that only computes.
func (at page) brackets(p *outline.Package, external bool) string {
	computes := false
	for _, decl := range p.Decls {
		if (decl.Side == outline.ExternalTest) != external {
			continue
		}
		if decl.Kind == outline.Effect && len(decl.Names) > 0 && !decl.IsEntry() && !decl.Aloof {
			return ""
		}
		computes = computes || decl.Computed
	}
	if !computes {
		return ""
	}
	return fmt.Sprintf(`;var _ = _%[1]s.Bracket("blocks",%[2]t,%[3]d,%[4]d);func init(){_%[1]s.Bracket("computing",%[2]t,%[3]d,%[4]d)}`, probePackage, external, at.first, at.count)
}

// instrument inserts a header and the probes. It adds no line, so positions in messages stay true.
func instrument(file *outline.File, header string, firstBlock func(*outline.Decl) int) []byte {
	body := slices.Concat(file.Content[file.Clause:file.Header], []byte(header))
	done, name := file.Header, "_"
	if header != "" {
		name += probePackage
	}
	for _, decl := range file.Decls {
		for i, block := range decl.Blocks[1:] {
			body, done, name = append(body, file.Content[done:block.Probe]...), block.Probe, "_"+probePackage
			if i == 0 && decl.Kind == outline.Test {
				body = fmt.Appendf(body, "%s.Begin(%q);", name, decl.Names[0])
			}
			// Writing every time would have the cores fight over the table in a hot loop.
			body = fmt.Appendf(body, "if %[1]s.H[%[2]d]==0{%[1]s.H[%[2]d]=1};", name, firstBlock(decl)+1+i)
		}
	}
	// Even a file with no probe imports the package, which must start before its initialisers do.
	return slices.Concat(file.Content[:file.Clause], fmt.Appendf(nil, ";import %s %q", name, probePackage), body, file.Content[done:])
}
