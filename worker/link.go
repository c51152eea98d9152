package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

const (
	requestTimeout = 3 * time.Second
	firstPause     = 20 * time.Millisecond
	longestPause   = 2 * time.Second
	// quietOutage is how long the hub may be away before that is worth a line in the log.
	quietOutage = 3 * time.Second
)

// link is one connection to NATS. Whatever goes wrong with it, the remedy is a new one.
type link struct {
	worker wire.WorkerID
	conn   *nats.Conn
	js     jetstream.JetStream
	// obey is nil for a worker that takes no orders.
	obey func(wire.Order)
}

// stayLinked keeps a link up until ctx ends, passing orders to obey if that is
// set. It returns an error only if the hub refuses the worker for good.
func (w *Worker) stayLinked(ctx context.Context, obey func(wire.Order)) error {
	wait, lost, logged := firstPause, time.Now(), false
	for {
		err := w.serveLink(ctx, obey, func() { wait, lost, logged = firstPause, time.Now(), false })
		if ctx.Err() != nil {
			return nil
		}
		// A worker that serves outwaits a hub of another protocol, which may be next in line for an upgrade.
		mismatch := obey != nil && proof.HasCode(err, proof.CodeVersionMismatch)
		if proof.Explain(err).Class == proof.Usage && !mismatch {
			return err
		}
		if !logged && (mismatch || time.Since(lost) > quietOutage+wire.HeartbeatInterval) {
			logged = true
			w.Log.Warn("cannot work for the hub; will keep trying", "code", proof.Explain(err).Code, "error", err)
		}
		// A fleet that lost its link together should not come back together.
		if !pause(ctx, wait/2+rand.N(wait/2)) {
			return nil
		}
		wait = min(2*wait, longestPause)
	}
}

// serveLink connects and sends heartbeats until something fails. It calls heard after each answer.
func (w *Worker) serveLink(ctx context.Context, obey func(wire.Order), heard func()) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	l, err := w.connect(ctx, fail)
	if err != nil {
		return err
	}
	defer l.conn.Close()
	l.obey = obey
	if err := w.beat(ctx, l, obey != nil); err != nil {
		return err
	}
	w.link.Store(l)
	defer w.link.Store(nil)
	if obey != nil {
		orders, err := l.consume(ctx, fail)
		if err != nil {
			return err
		}
		defer orders.Stop()
	}
	for answered, wait := time.Now(), wire.HeartbeatInterval; ; {
		heard()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-w.nudge:
		case <-time.After(wait):
		}
		switch err := w.beat(ctx, l, false); {
		case err == nil:
			answered, wait = time.Now(), wire.HeartbeatInterval
		case proof.Explain(err).Class == proof.Usage, time.Since(answered) > wire.LeaseDuration, l.conn.FlushTimeout(requestTimeout) != nil:
			return err
		default:
			// NATS answers, so the hubs are changing leaders, and a new link would be no better.
			wait = wire.HeartbeatInterval / 6
		}
	}
}

// connect asks the hub where NATS is, which may differ after a restart.
func (w *Worker) connect(ctx context.Context, fail func(error)) (*link, error) {
	asking, cancel := context.WithTimeout(ctx, wire.LeaseDuration)
	defer cancel()
	servers, secure, err := w.hub.NATS(asking)
	if err != nil {
		return nil, err
	}
	id := w.Identity.Worker
	conn, err := nats.Connect(servers,
		nats.Name(string(id)), nats.UserInfo(string(id), w.Identity.Token), nats.CustomInboxPrefix(id.Inbox()), nats.NoReconnect(),
		func(o *nats.Options) error {
			o.Secure, o.TLSConfig = secure != nil, secure
			return nil
		},
		nats.ClosedHandler(func(*nats.Conn) { fail(nats.ErrConnectionClosed) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { fail(err) }))
	if err != nil {
		return nil, proof.Errorf(proof.Infrastructure, proof.CodeNATSUnreachable, "cannot reach NATS at %s: %w", servers, err)
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		conn.Close()
	}
	return &link{worker: id, conn: conn, js: js}, err
}

func (l *link) heartbeat(ctx context.Context, beat wire.Heartbeat) (reply wire.HeartbeatReply, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := l.conn.RequestWithContext(ctx, wire.Heartbeats.For(l.worker), proof.Encode(beat))
	if err == nil {
		err = json.Unmarshal(answer.Data, &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("no hub answers heartbeats: %w", err)
	}
	if reply.Refusal.Code != "" {
		return reply, proof.Errorf(proof.Usage, reply.Refusal.Code, "%s", reply.Refusal.Message)
	}
	return reply, nil
}

func (l *link) consume(ctx context.Context, fail func(error)) (jetstream.ConsumeContext, error) {
	consumer, err := l.js.Consumer(ctx, wire.OrderStream, string(l.worker))
	if err != nil {
		return nil, err
	}
	return consumer.Consume(func(msg jetstream.Msg) {
		var order wire.Order
		if json.Unmarshal(msg.Data(), &order) == nil {
			l.obey(order)
		}
		_ = msg.Ack() // An order that comes again does no harm.
	}, jetstream.PullHeartbeat(wire.LeaseDuration), jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { fail(err) }))
}

// report publishes to JetStream. Only the end of the lease says that it arrived, so a failure here changes nothing.
func (l *link) report(message []byte) { _ = l.conn.Publish(wire.Reports.For(l.worker), message) }

// hint is allowed to get lost.
func (l *link) hint(hint wire.Hint) { _ = l.conn.Publish(wire.Hints.For(l.worker), proof.Encode(hint)) }
