package golang

// spawningParts finds the parts whose source, or that of what they import, starts a process.
func (g *graph) spawningParts() map[part]bool {
	spawns := make(map[part]bool)
	for _, p := range g.parts {
		if g.facts[p].has(factSpawns) {
			g.spread(p, spawns, func(part) {})
		}
	}
	return spawns
}

// markChildless asks the map too, which sees into third-party code.
func (n *narrower) markChildless(spawns map[part]bool) {
	for dir, pick := range n.Picks {
		unit := n.recorded.Units[dir]
		pick.Childless = unit != nil && !pick.CompileOnly && !spawns[part{dir, true}] && !unit.HasChildren()
		n.Picks[dir] = pick
	}
}
