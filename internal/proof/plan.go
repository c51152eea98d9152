package proof

// Scope is how much of the suite a plan runs.
type Scope string

// The scopes.
const (
	ScopeNone     Scope = "none"
	ScopeAffected Scope = "affected"
	ScopeFull     Scope = "full"
)

// Phase is the point in a change's life that a plan is for.
type Phase string

// The phases. Local and sanity run what is affected; publication and release run everything.
const (
	PhaseLocal       Phase = "local"
	PhaseSanity      Phase = "sanity"
	PhasePublication Phase = "publication"
	PhaseRelease     Phase = "release"
	// PhaseLifecycle checks a change to lifecycle files alone. Only its gates can see those files.
	PhaseLifecycle Phase = "lifecycle"
)

// JobKind is what a job's evidence can be used for.
type JobKind string

// The kinds of job. Only a full job can vouch for main.
const (
	JobSanity JobKind = "sanity"
	JobFull   JobKind = "full"
	JobProbe  JobKind = "probe"
	JobMap    JobKind = "map"
)

// Role is what a key may vouch for.
type Role string

// The roles. A full key may also sign what a sanity key may.
const (
	RoleSanity Role = "sanity"
	RoleFull   Role = "full"
	RoleHub    Role = "hub"
)

// MaySign reports whether a worker key in this role can vouch for a job of that kind.
func (r Role) MaySign(kind JobKind) bool {
	return r == RoleFull || r == RoleSanity && kind == JobSanity
}

// Method is how a change becomes history on main.
type Method string

// The merge methods.
const (
	MethodMerge  Method = "merge"
	MethodSquash Method = "squash"
	MethodRebase Method = "rebase"
)

// Unit is what the native tool runs in one process.
type Unit struct {
	Gate string `json:"gate"`
	// Name is a path from the repository's root (a Go package's folder, "." for
	// the root, or a test file), Rest, or empty for a plain command.
	Name string `json:"name,omitempty"`
}

// Rest names the unit that holds every test file which the native tool finds
// and the selector did not. With it a full plan is complete even where only
// the tool can list the suite.
const Rest = "*"

func (u Unit) String() string {
	if u.Name == "" {
		return u.Gate
	}
	return u.Gate + " " + u.Name
}

// Selection is how much of a unit runs. The zero value is all of it.
type Selection struct {
	// Only lists, sorted, the top-level tests to run.
	Only []string `json:"only,omitempty"`
	// CompileOnly builds the unit and its tests, and runs nothing.
	CompileOnly bool `json:"compile_only,omitempty"`
	// Except lists, for Rest, the files that are units of their own.
	Except []string `json:"except,omitempty"`
}

// Step is one unit of a plan.
type Step struct {
	Unit
	Selection
	// Aside lists groups of the tests in Only that may each run in another process, beside the rest.
	Aside [][]string `json:"aside,omitempty"`
	// Broken lists, sorted, the tests in Only that are known to fail whatever runs beside them.
	Broken []string `json:"broken,omitempty"`
	// Lean says that the tests which do not run need only be checked, and not turned into machine code.
	Lean bool `json:"lean,omitempty"`
	// Prebuild says that the tests will have go compile the package without them, which can start at once.
	Prebuild bool `json:"prebuild,omitempty"`
	// Childless says that no test is known to start a process, so Assay may read their output itself.
	Childless bool `json:"childless,omitempty"`
	// Counted marks a unit of a gate whose tests Assay counts. Such a gate
	// passes only if one of its tests does.
	Counted bool `json:"counted,omitempty"`
	// Canary steps run first, and a red one cancels the rest.
	Canary bool `json:"canary,omitempty"`
	// Last steps run after all others have passed, over their artifacts.
	Last bool   `json:"last,omitempty"`
	Why  Reason `json:"why,omitzero"`
}

// Plan says what must pass, and why. It is a pure function of its inputs.
type Plan struct {
	// Selector is the version of the rules that made the plan.
	Selector int      `json:"selector"`
	Phase    Phase    `json:"phase"`
	Scope    Scope    `json:"scope"`
	Reasons  []Reason `json:"reasons"`
	Tree     Tree     `json:"tree"`
	BaseTree Tree     `json:"base_tree,omitempty"`
	Contract Digest   `json:"contract"`
	Map      Digest   `json:"map,omitempty"`
	// Inputs is the digest of everything that the plan was computed from.
	Inputs  Digest   `json:"inputs"`
	Effects []string `json:"effects,omitempty"`
	Changed []string `json:"changed,omitempty"`
	// RemovedTests names the tests that the base has and the head lacks.
	RemovedTests []string `json:"removed_tests,omitempty"`
	// Steps is in contract order, and names each unit once.
	Steps []Step `json:"steps"`
}

// Digest names the plan.
func (p Plan) Digest() Digest { return DigestOf(Encode(p)) }

// Units lists the plan's units in order.
func (p Plan) Units() []Unit {
	units := make([]Unit, len(p.Steps))
	for i, step := range p.Steps {
		units[i] = step.Unit
	}
	return units
}

// Shard is the plan cut down to these units, in their order. Units that the
// plan lacks are left out.
func (p Plan) Shard(units []Unit) Plan {
	steps := make(map[Unit]Step, len(p.Steps))
	for _, step := range p.Steps {
		steps[step.Unit] = step
	}
	p.Steps = make([]Step, 0, len(units))
	for _, unit := range units {
		if step, ok := steps[unit]; ok {
			p.Steps = append(p.Steps, step)
			delete(steps, unit)
		}
	}
	return p
}
