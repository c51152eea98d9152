package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/time/rate"

	"github.com/assay/assay/internal/proof"
)

// Signal tells every hub that something may have changed. It carries no data,
// and may come twice or be lost: whoever gets one loads the state.
type Signal string

// The signals that concern no particular row.
const (
	BranchAdded   Signal = "branches"
	DispatchDue   Signal = "dispatch"
	OutboxFilled  Signal = "outbox"
	EventAppended Signal = "events"
)

// ReviewDue wakes the review of a branch's changes.
func ReviewDue(branch BranchID) Signal { return Signal(fmt.Sprint("review ", branch)) }

// QueueDue wakes a branch's queue.
func QueueDue(branch BranchID) Signal { return Signal(fmt.Sprint("queue ", branch)) }

// ChangeMoved wakes those who wait for a change.
func ChangeMoved(change proof.ChangeID) Signal { return Signal(fmt.Sprint("change ", change)) }

// Signal sends signals if the transaction commits.
func (tx *Tx) Signal(signals ...Signal) { tx.signals = append(tx.signals, signals...) }

// Notify sends signals to every hub.
func (s *Store) Notify(ctx context.Context, signals ...Signal) error {
	s.Wake(signals...)
	return s.tellOthers(ctx, signals)
}

func (s *Store) tellOthers(ctx context.Context, signals []Signal) error {
	return s.exec(ctx, `SELECT pg_notify('assay', $1 || ' ' || signal) FROM unnest($2::text[]) signal`, s.signals.sender, signals)
}

// announce sends the signals of a transaction that has committed, with any others that wait.
// Sent inside it, they would have PostgreSQL commit one transaction at a time, each with its own wait for the disk.
func (s *Store) announce(signals []Signal) {
	s.Wake(signals...)
	s.signals.mu.Lock()
	defer s.signals.mu.Unlock()
	if s.signals.unsent = append(s.signals.unsent, signals...); len(signals) > 0 && !s.signals.sending {
		s.signals.sending = true
		go s.sendSignals()
	}
}

func (s *Store) sendSignals() {
	for {
		s.signals.mu.Lock()
		batch := s.signals.unsent
		s.signals.unsent, s.signals.sending = nil, len(batch) > 0
		s.signals.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), pingPatience)
		_ = s.tellOthers(ctx, batch) // Every watcher looks again by itself.
		cancel()
		time.Sleep(s.signals.pace.Reserve().Delay())
	}
}

type signals struct {
	// sender marks this process's notices, which it has already delivered to itself.
	sender  string
	mu      sync.Mutex
	waiting map[Signal]map[chan struct{}]bool
	unsent  []Signal
	sending bool
	pace    *rate.Limiter
	// sessions counts the times that listening began.
	sessions atomic.Int64
}

// noticesPerSecond has a busy hub send its signals together. A second's worth may go at once, so a quiet one never waits.
const noticesPerSecond = 50

func newSignals() *signals {
	return &signals{sender: rand.Text(), waiting: map[Signal]map[chan struct{}]bool{}, pace: rate.NewLimiter(noticesPerSecond, noticesPerSecond)}
}

// Watch returns a channel that holds a value whenever the signal has come
// since the last receive. The watch ends with ctx.
func (s *Store) Watch(ctx context.Context, signal Signal) <-chan struct{} {
	woken := make(chan struct{}, 1)
	s.signals.mu.Lock()
	defer s.signals.mu.Unlock()
	if s.signals.waiting[signal] == nil {
		s.signals.waiting[signal] = map[chan struct{}]bool{}
	}
	s.signals.waiting[signal][woken] = true
	context.AfterFunc(ctx, func() {
		s.signals.mu.Lock()
		defer s.signals.mu.Unlock()
		if delete(s.signals.waiting[signal], woken); len(s.signals.waiting[signal]) == 0 {
			delete(s.signals.waiting, signal)
		}
	})
	return woken
}

// Wake delivers signals within this process alone.
func (s *Store) Wake(signals ...Signal) {
	s.signals.mu.Lock()
	defer s.signals.mu.Unlock()
	for _, signal := range signals {
		wake(s.signals.waiting[signal])
	}
}

func wake(watchers map[chan struct{}]bool) {
	for woken := range watchers {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
}

// Listen delivers signals to the watchers until its connection fails. If the
// database falls silent, it fails the queries that wait for it too.
func (s *Store) Listen(ctx context.Context) error {
	config := s.pool.Config().ConnConfig
	config.DialFunc = new(net.Dialer).DialContext
	conn, err := pgx.ConnectConfig(ctx, config)
	if ctx.Err() != nil || s.lines.note(err) != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	// Saying it again does nothing, so it is also the ping.
	listen := func() error {
		asking, cancel := context.WithTimeout(ctx, pingPatience)
		defer cancel()
		_, err := conn.Exec(asking, `LISTEN assay`)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return s.lines.note(err)
	}
	if err := listen(); err != nil {
		return err
	}
	// What was sent while nobody listened is gone, so everyone looks again.
	s.signals.sessions.Add(1)
	s.signals.mu.Lock()
	for _, watchers := range s.signals.waiting {
		wake(watchers)
	}
	s.signals.mu.Unlock()
	for {
		s.deliver(ctx, conn)
		if err := listen(); err != nil {
			return err
		}
	}
}

// deliver passes signals on until the next ping is due, or the connection fails.
func (s *Store) deliver(ctx context.Context, conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(ctx, pingInterval)
	defer cancel()
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		if sender, signal, _ := strings.Cut(notification.Payload, " "); sender != s.signals.sender {
			s.Wake(Signal(signal))
		}
	}
}
