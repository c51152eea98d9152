package selector

import "path"

// mentions finds files' names in a text. It is a trie, so a search costs the
// same however many files there are.
type mentions struct {
	names []string
	// starts says which bytes begin a word, which rules most places out at once.
	starts [256]bool
	next   map[edge]int
	// ends gives the first name that a node's word stands for.
	ends map[int]int
}

type edge struct {
	from int
	by   byte
}

// newMentions looks for each file's base name. No rule answers for
// documentation, so a pattern or folder that covers it counts too.
func newMentions(names []string, isDoc func(string) bool) *mentions {
	m := &mentions{names: names, next: map[edge]int{}, ends: map[int]int{}}
	for i, name := range names {
		m.add(path.Base(name), i)
		if !isDoc(name) {
			continue
		}
		if ext := path.Ext(name); ext != "" {
			m.add("*"+ext, i)
		}
		if dir := path.Dir(name); dir != "." {
			m.add(dir, i)
		}
	}
	return m
}

func (m *mentions) add(word string, name int) {
	m.starts[word[0]] = true
	node := 0
	for _, by := range []byte(word) {
		if m.next[edge{node, by}] == 0 {
			m.next[edge{node, by}] = len(m.next) + 1
		}
		node = m.next[edge{node, by}]
	}
	if _, taken := m.ends[node]; !taken {
		m.ends[node] = name
	}
}

// first is the earliest of the names that the text mentions.
func (m *mentions) first(text []byte) (name string, found bool) {
	earliest := len(m.names)
	for start := range text {
		if !m.starts[text[start]] {
			continue
		}
		node := 0
		for _, by := range text[start:] {
			if node = m.next[edge{node, by}]; node == 0 {
				break
			}
			if i, ends := m.ends[node]; ends {
				earliest = min(earliest, i)
			}
		}
	}
	if earliest == len(m.names) {
		return "", false
	}
	return m.names[earliest], true
}
