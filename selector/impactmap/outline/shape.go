package outline

import "encoding/binary"

// Shape lists a declaration's blocks, parents first. For each it holds a hash
// of the block's own tokens, and the index that follows its last descendant.
type Shape []byte

const (
	hashBytes  = 8
	blockBytes = hashBytes + 4
)

// Len counts the blocks.
func (s Shape) Len() int { return len(s) / blockBytes }

// End is the index that follows a block and all that is nested in it.
func (s Shape) End(block int) int {
	return int(binary.BigEndian.Uint32(s[block*blockBytes+hashBytes:]))
}

func (s Shape) hash(block int) string { return string(s[block*blockBytes:][:hashBytes]) }

// Valid reports whether the other methods are safe on a shape that was read from a file.
func (s Shape) Valid() bool {
	for block := range s.Len() {
		if s.End(block) <= block || s.End(block) > s.Len() {
			return false
		}
	}
	return s.Len() > 0 && len(s)%blockBytes == 0
}

// SameHead reports whether two versions of a declaration differ only inside function bodies.
func SameHead(before, after Shape) bool { return before.hash(0) == after.hash(0) }

// Align visits the blocks that two versions of a declaration share, and the
// outermost ones that differ.
func Align(before, after Shape, visit func(was, is int, same bool)) {
	for was, is := 0, 0; was < before.Len() && is < after.Len(); {
		same := before.hash(was) == after.hash(is)
		visit(was, is, same)
		if same {
			was, is = was+1, is+1
		} else {
			was, is = before.End(was), after.End(is)
		}
	}
}
