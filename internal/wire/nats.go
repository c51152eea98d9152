package wire

import (
	"strings"
	"time"

	"github.com/assay/assay/internal/proof"
)

// Protocol is the version of the messages in this file. Within one version
// fields are only added, so hubs and workers can be upgraded one at a time.
const Protocol = 1

// A worker renews its leases with each heartbeat, and may miss a few.
const (
	HeartbeatInterval = 3 * time.Second
	LeaseDuration     = 15 * time.Second
)

// MaxInlineBytes is the largest evidence sent inside a message, which NATS limits to 1 MiB.
const MaxInlineBytes = 512 << 10

// WorkerID names a worker. It is one token of a NATS subject.
type WorkerID string

// Topic is a kind of message. Its subjects end in a worker's id, which is
// what confines a worker's credential to its own work.
type Topic string

// The topics. Orders and reports go through JetStream; the others may be lost.
const (
	Orders     Topic = "assay.orders"
	Reports    Topic = "assay.reports"
	Heartbeats Topic = "assay.heartbeats"
	Hints      Topic = "assay.hints"
)

// The JetStream streams. Each worker has a consumer of OrderStream, named by its id.
const (
	OrderStream  = "ASSAY_ORDERS"
	ReportStream = "ASSAY_REPORTS"
)

// For is the topic's subject for one worker.
func (t Topic) For(worker WorkerID) string { return string(t) + "." + string(worker) }

// All matches the topic's subject for every worker.
func (t Topic) All() string { return t.For("*") }

// Sender is the worker that a subject of this topic belongs to.
func (t Topic) Sender(subject string) WorkerID {
	return WorkerID(strings.TrimPrefix(subject, t.For("")))
}

// Inbox is the prefix of the only reply subjects that the worker can read.
func (w WorkerID) Inbox() string { return "_INBOX." + string(w) }

// Lease is one attempt at a job. Only the job's latest attempt counts.
type Lease struct {
	Job     proof.JobID `json:"job"`
	Attempt int         `json:"attempt"`
}

// Work is what a job runs.
type Work struct {
	Repo   string        `json:"repo"`
	Kind   proof.JobKind `json:"kind"`
	Commit proof.Commit  `json:"commit"`
	Base   proof.Commit  `json:"base,omitempty"`
	// Objects is a commit whose history holds Commit, and that any hub can restore.
	Objects proof.Commit `json:"objects"`
	// Plan and Contract are blobs: the plan's JSON and the contract's source.
	Plan     proof.Digest `json:"plan"`
	Contract proof.Digest `json:"contract"`
	// Steps are indexes into the plan, in running order.
	Steps     []int `json:"steps"`
	Attempts  int   `json:"attempts,omitempty"`
	KeepGoing bool  `json:"keep_going,omitempty"`
	// Inputs are the units whose artifacts the plan's last steps see.
	Inputs proof.Digest `json:"inputs,omitempty"`
	// Map is the impact map that a map job starts from.
	Map proof.Digest `json:"map,omitempty"`
}

// Shard is the part of the plan that the job runs.
func (w Work) Shard(plan proof.Plan) proof.Plan {
	all := plan.Steps
	plan.Steps = make([]proof.Step, 0, len(w.Steps))
	for _, i := range w.Steps {
		if 0 <= i && i < len(all) {
			plan.Steps = append(plan.Steps, all[i])
		}
	}
	return plan
}

// Assignment is a leased job.
type Assignment struct {
	Lease
	Work
}

// Order is the hub's word to one worker. One field is set.
type Order struct {
	Run *Assignment `json:"run,omitempty"`
	// Release ends a lease: the job was stopped, or taken back. A heartbeat's answer ends the others.
	Release *Lease `json:"release,omitempty"`
	// Share names a full job whose candidate landed, so that what it cached can be trusted.
	Share *Lease `json:"share,omitempty"`
}

// Report ends an attempt with evidence, or with the fault that prevented it.
type Report struct {
	Lease
	Evidence []byte `json:"evidence,omitempty"`
	// Uploaded names evidence that was too large for a message.
	Uploaded proof.Digest `json:"uploaded,omitempty"`
	Fault    proof.Reason `json:"fault,omitzero"`
}

// Heartbeat renews leases and offers slots.
type Heartbeat struct {
	Protocol int     `json:"protocol"`
	Release  string  `json:"release,omitempty"`
	Leases   []Lease `json:"leases,omitempty"`
	// Instance differs after each restart. It is empty for finalize, which offers no slots.
	Instance string       `json:"instance,omitempty"`
	Slots    int          `json:"slots,omitempty"`
	Fault    proof.Reason `json:"fault,omitzero"`
	// Subscribe asks the hub to create the worker's consumer of orders.
	Subscribe bool `json:"subscribe,omitempty"`
}

// HeartbeatReply names the leases that still count. The worker drops the others.
type HeartbeatReply struct {
	Leases  []Lease      `json:"leases,omitempty"`
	Refusal proof.Reason `json:"refusal,omitzero"`
	// Missed repeats the orders to run that the worker should have had by now.
	Missed []Assignment `json:"missed,omitempty"`
	// Rotate asks the worker to replace its key.
	Rotate bool `json:"rotate,omitempty"`
}

// Hint is a running job's unsigned progress. It steers scheduling and decides nothing.
type Hint struct {
	Lease
	Units  []UnitHint `json:"units,omitempty"`
	Output []byte     `json:"output,omitempty"`
}

// UnitHint is one finished try of a unit.
type UnitHint struct {
	proof.Unit
	Outcome proof.Outcome `json:"outcome"`
	Millis  int64         `json:"ms"`
	// Final is false when the runner will try the unit again.
	Final bool `json:"final,omitempty"`
}
