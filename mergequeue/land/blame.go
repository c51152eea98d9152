package land

import (
	"context"
	"slices"
	"strconv"

	"github.com/assay/assay/internal/proof"
)

// blame finds the shortest prefix of the merged changes that blocks a change,
// given what blocks it after them all. The prefix's last change is the cause.
func (p *projector) blame(ctx context.Context, change Change, blocked obstacle) (LeftOut, error) {
	low, high := 0, len(p.merged)
	// The base is the usual cause, so the search starts there.
	for prefix := 0; low < high; prefix = (low + high) / 2 {
		found, err := p.obstacleAfter(ctx, prefix, change)
		if err != nil {
			return LeftOut{}, err
		}
		if found != nil {
			high, blocked = prefix, *found
		} else {
			low = prefix + 1
		}
	}
	left := LeftOut{Change: change, Files: blocked.files}
	cause := "the target branch"
	if high > 0 {
		left.With = p.merged[high-1].Change.ID
		cause = "change " + left.With.String()
	}
	left.Reason = blocked.explain(cause)
	return left, nil
}

// obstacleAfter tries a change on a prefix, together with the later changes that it is stacked on.
func (p *projector) obstacleAfter(ctx context.Context, prefix int, change Change) (*obstacle, error) {
	var stack []Change
	needed := slices.Clone(change.After)
	for _, later := range slices.Backward(p.merged[prefix:]) {
		if slices.Contains(needed, later.Change.Commit) {
			stack, needed = append(stack, later.Change), append(needed, later.Change.After...)
		}
	}
	onto := p.tips[prefix]
	for _, dependency := range slices.Backward(stack) {
		next, blocked, err := p.apply(ctx, onto, dependency)
		if err != nil || blocked != nil {
			// This prefix cannot be tried, so it is not shown to be the cause.
			return nil, err
		}
		onto = next
	}
	_, blocked, err := p.apply(ctx, onto, change)
	return blocked, err
}

func (o obstacle) explain(cause string) proof.Reason {
	switch o.code {
	case proof.CodeMergeConflict:
		return proof.Reasonf(o.code, "it conflicts with %s in %s", cause, nameFiles(o.files))
	case proof.CodeAlreadyMerged:
		return proof.Reasonf(o.code, "its commit is already part of %s", cause)
	case proof.CodeEmptyOnceMerged:
		return proof.Reasonf(o.code, "it changes nothing once merged with %s", cause)
	}
	return proof.Reasonf(o.code, "it shares no history with %s", cause)
}

const maxNamedFiles = 10

// nameFiles lists paths for a sentence, quoting any that could disturb a terminal.
func nameFiles(files []string) string {
	names := slices.Clone(files)
	for i, file := range names {
		if quoted := strconv.Quote(file); quoted != `"`+file+`"` {
			names[i] = quoted
		}
	}
	return proof.Some(names, maxNamedFiles)
}
