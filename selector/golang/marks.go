package golang

import (
	"slices"

	"github.com/assay/assay/selector/impactmap"
	"github.com/assay/assay/selector/impactmap/outline"
)

// marks holds blocks as the map numbers them, each with its cause.
type marks map[string][]mark

type mark struct {
	block int
	cause string
}

// project translates the head's blocks to the map's. A block that the map lacks
// lies inside a dirty one, or in a new declaration whose users are dirty.
func (e *edits) project(sites []site, causes map[site]string) marks {
	type numbering struct {
		decls map[string]*outline.Decl
		first map[*outline.Decl]int
	}
	numbered, found, done := map[string]numbering{}, marks{}, map[*outline.Decl]bool{}
	for _, at := range sites {
		recorded := e.query.Map.Packages[at.dir]
		if recorded == nil || done[at.decl] {
			continue
		}
		done[at.decl] = true
		if _, ok := numbered[at.dir]; !ok {
			first, _ := recorded.Offsets()
			numbered[at.dir] = numbering{byKey(recorded), first}
		}
		old := numbered[at.dir].decls[at.decl.Key()]
		if old == nil {
			continue
		}
		outline.Align(old.Shape, at.decl.Shape, func(was, is int, _ bool) {
			cause, dirty := causes[site{at.dir, at.decl, is}]
			// A nested block runs only after its parent's probe, but the first block has none.
			end := was + 1
			if was == 0 {
				end = old.Shape.Len()
			}
			for block := was; dirty && block < end; block++ {
				found[at.dir] = append(found[at.dir], mark{numbered[at.dir].first[old] + block, cause})
			}
		})
	}
	return found
}

// stale is every block of the map that may now behave differently, or is gone.
func (e *edits) stale() marks {
	heads := map[string]map[string]*outline.Decl{}
	for _, old := range e.gone {
		if heads[old.dir] == nil {
			heads[old.dir] = byKey(e.of(old.dir).Package)
		}
		if heads[old.dir][old.decl.Key()] == nil {
			e.mark(old, causeOf(old.dir, old.decl))
		}
	}
	return e.project(e.order, e.dirty)
}

// hit gives the cause of a marked block in the footprint, if there is one.
func (m marks) hit(footprint impactmap.Footprint) string {
	first, cause := "", ""
	for dir, entered := range footprint.Blocks {
		if cause != "" && dir > first {
			continue
		}
		if found := m.hitIn(dir, entered); found != "" {
			first, cause = dir, found
		}
	}
	return cause
}

func (m marks) hitIn(dir string, entered impactmap.Bits) string {
	if i := slices.IndexFunc(m[dir], func(at mark) bool { return entered.Has(at.block) }); i >= 0 {
		return m[dir][i].cause
	}
	return ""
}
