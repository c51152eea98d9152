package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// beatsWaiting is far above a fleet's heartbeats between two rounds. Past it they are dropped, and come again.
const beatsWaiting = 8192

// beat is a heartbeat that waits for its answer.
type beat struct {
	wire.Heartbeat
	worker  wire.WorkerID
	msg     *nats.Msg
	refusal proof.Reason
}

// hearWorkers answers heartbeats for the rest of the term.
func (t *term) hearWorkers(ctx context.Context) error {
	waiting := make(chan beat, beatsWaiting)
	beats, err := t.bus.conn.Subscribe(wire.Heartbeats.All(), func(msg *nats.Msg) { t.takeBeat(ctx, msg, waiting) })
	if err != nil {
		return err
	}
	defer beats.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	return inRounds(ctx, waiting, t.answerBeats)
}

func (t *term) takeBeat(ctx context.Context, msg *nats.Msg, waiting chan<- beat) {
	b := beat{worker: wire.Heartbeats.Sender(msg.Subject), msg: msg}
	// Any other reply subject would let a worker speak with the hub's permissions.
	if !strings.HasPrefix(msg.Reply, b.worker.Inbox()+".") || json.Unmarshal(msg.Data, &b.Heartbeat) != nil {
		return
	}
	// One worker's nonsense must not fail the query that all share.
	b.Slots, b.Release, b.Instance = max(0, min(b.Slots, 1<<16)), fmt.Sprintf("%.100s", b.Release), fmt.Sprintf("%.100s", b.Instance)
	b.Fault = brief(b.Fault)
	if b.Protocol != wire.Protocol {
		b.refusal = proof.Reasonf(proof.CodeVersionMismatch, "the worker (%s) speaks protocol %d and the hub (%s) %d: upgrade the older one", b.Release, b.Protocol, t.config.Release, wire.Protocol)
		b.Slots, b.Leases, b.Fault, b.Subscribe = 0, nil, b.refusal, false
	}
	if !b.Subscribe {
		offer(waiting, b)
		return
	}
	go func() {
		if err := t.bus.subscribeWorker(ctx, b.worker); err != nil {
			t.log.Debug("heartbeat not answered", "worker", b.worker, "error", err)
			return
		}
		offer(waiting, b)
	}()
}

// brief bounds a reason that a worker gave.
func brief(reason proof.Reason) proof.Reason {
	return proof.Reasonf(proof.Code(fmt.Sprintf("%.100s", reason.Code)), "%.4000s", reason.Message)
}

func (t *term) answerBeats(ctx context.Context, round []beat) error {
	latest := map[wire.WorkerID]wire.Heartbeat{}
	for _, b := range round {
		// A finalize may share its identity with a worker that serves, and says nothing of its slots.
		merged := b.Heartbeat
		if b.Instance == "" {
			merged = latest[b.worker]
		}
		merged.Leases = slices.Concat(latest[b.worker].Leases, b.Leases)
		latest[b.worker] = merged
	}
	present, err := t.store.SeeWorkers(ctx, latest)
	if err != nil {
		return err
	}
	for _, b := range round {
		reply, err := t.replyTo(ctx, b, present)
		if err != nil {
			return err
		}
		_ = b.msg.Respond(proof.Encode(reply)) // The worker asks again.
	}
	return nil
}

func (t *term) replyTo(ctx context.Context, b beat, present map[wire.WorkerID]store.Presence) (reply wire.HeartbeatReply, _ error) {
	presence, known := present[b.worker]
	if !known {
		b.refusal = proof.Reasonf(proof.CodeKeyRevoked, "worker %s is revoked or unknown", b.worker)
	}
	if presence.Arrived {
		t.store.Wake(store.FleetChanged)
	}
	if b.refusal.Code != "" {
		return wire.HeartbeatReply{Refusal: b.refusal}, nil
	}
	reply.Rotate = presence.Rotating
	var missing []proof.JobID
	for _, held := range presence.Running {
		switch {
		case slices.Contains(b.Leases, held.Lease):
			reply.Leases = append(reply.Leases, held.Lease)
		case b.Instance != "" && !held.Reserved && (presence.Restarted || held.Overdue):
			missing = append(missing, held.Job)
		}
	}
	if len(missing) == 0 {
		return reply, nil
	}
	jobs, err := t.store.JobsByID(ctx, missing)
	jobs = slices.DeleteFunc(jobs, func(job store.Job) bool { return job.State != wire.JobRunning || job.Worker != b.worker })
	if err == nil && presence.Restarted {
		return reply, t.takeBack(ctx, jobs, "restarted")
	}
	// An order that NATS lost need not wait for its lease to expire. One at a time keeps the reply small.
	for _, job := range jobs[:min(len(jobs), 1)] {
		reply.Missed = append(reply.Missed, wire.Assignment{Lease: job.Lease(), Work: job.Work})
	}
	return reply, err
}
