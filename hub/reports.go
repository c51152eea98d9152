package hub

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/assay/assay/hub/store"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

const (
	reportConsumer = "hub"
	// reportBuffer is how many reports are pulled ahead, and about how many one round stores.
	reportBuffer = 64
	// pullExpiry is how long a hub that froze is still sent reports.
	pullExpiry = 4 * time.Second
)

// takeReports stores workers' reports until the stream fails. A report that
// is not stored now comes again: its worker keeps it until it is released.
func (t *term) takeReports(ctx context.Context) error {
	consumer, err := t.bus.consumer(ctx, reportStream, jetstream.ConsumerConfig{Durable: reportConsumer})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(reportBuffer), jetstream.PullExpiry(pullExpiry), jetstream.PullHeartbeat(pullExpiry/2), jetstream.WithMessagesErrOnMissingHeartbeat(true))
	if err != nil {
		return err
	}
	defer messages.Stop()
	waiting := make(chan jetstream.Msg, reportBuffer)
	taking, ctx := errgroup.WithContext(ctx)
	taking.Go(func() error { return inRounds(ctx, waiting, t.answerReports) })
	taking.Go(func() error {
		for {
			msg, err := messages.Next(jetstream.NextContext(ctx))
			if err != nil {
				return err
			}
			select {
			case waiting <- msg:
			case <-ctx.Done():
			}
		}
	})
	return taking.Wait()
}

// attemptBy is an attempt as one worker claims it.
type attemptBy struct {
	wire.Lease
	worker wire.WorkerID
}

func (t *term) answerReports(ctx context.Context, round []jetstream.Msg) error {
	reports := map[attemptBy]wire.Report{}
	for _, msg := range round {
		var report wire.Report
		worker := wire.Reports.Sender(msg.Subject())
		if err := json.Unmarshal(msg.Data(), &report); err != nil {
			t.log.Warn("a report cannot be read", "worker", worker, "error", err)
			continue
		}
		reports[attemptBy{report.Lease, worker}] = report
	}
	err := t.storeReports(ctx, reports)
	for _, msg := range round {
		err = errors.Join(err, msg.Ack())
	}
	return err
}

// storeReports ends the attempts that still count. A late word changes nothing.
func (t *term) storeReports(ctx context.Context, reports map[attemptBy]wire.Report) error {
	var ids []proof.JobID
	for attempt := range reports {
		ids = append(ids, attempt.Job)
	}
	jobs, err := t.store.JobsByID(ctx, ids)
	if err != nil {
		return err
	}
	var answers []answer
	for _, job := range jobs {
		switch report, reported := reports[attemptBy{job.Lease(), job.Worker}]; {
		case !reported || job.State != wire.JobRunning:
		case report.Fault.Code != "":
			t.settle(ctx, job, t.fault(ctx, job, brief(report.Fault)))
		default:
			answers = append(answers, answer{job: job, report: report})
		}
	}
	results, err := t.admitAll(ctx, answers)
	if err != nil || len(results) == 0 {
		return err
	}
	// One transaction is the usual case. If it fails, each result answers for itself.
	if len(results) == 1 || t.storeResults(ctx, results...) != nil {
		for _, result := range results {
			t.settle(ctx, result.Job, t.storeResults(ctx, result))
		}
	}
	return nil
}

// settle deals with whatever kept a job's report from being stored. Refused evidence is a fault of the attempt.
func (t *term) settle(ctx context.Context, job store.Job, err error) {
	if refusal, ok := errors.AsType[*proof.Error](err); ok && refusal.Code != proof.CodeDatabaseUnreachable {
		err = t.fault(ctx, job, proof.Reasonf(refusal.Code, "the evidence of worker %s was refused: %v", job.Worker, err))
	}
	if err != nil && !errors.Is(err, store.ErrStale) && ctx.Err() == nil {
		t.log.Warn("a report was not stored", "worker", job.Worker, "job", job.ID, "error", err)
	}
}
