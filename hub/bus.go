package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Streams live in memory and forget: the outbox, leases and workers' spools make up for any loss.
const (
	streamBytes   = 128 << 20
	streamAge     = 10 * time.Minute
	orderAge      = time.Minute
	busTimeout    = 5 * time.Second
	outboxBatch   = 500
	clusterCopies = 3
)

// bus is the hub's end of JetStream. It makes its streams and consumers again whenever they are gone.
type bus struct {
	conn *nats.Conn
	js   jetstream.JetStream
}

func newBus(conn *nats.Conn) (*bus, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(busTimeout), jetstream.WithPublishAsyncTimeout(busTimeout))
	return &bus{conn, js}, err
}

// Orders stay until they are old: to delete one as it is acknowledged, NATS would ask every worker's consumer.
// A consumer outlives the orders that it has had, so none is replayed.
var (
	orderStream  = jetstream.StreamConfig{Name: wire.OrderStream, Subjects: []string{wire.Orders.All()}, Retention: jetstream.LimitsPolicy, MaxAge: orderAge}
	reportStream = jetstream.StreamConfig{Name: wire.ReportStream, Subjects: []string{wire.Reports.All()}, Retention: jetstream.WorkQueuePolicy, MaxAge: streamAge}
)

// ensureStream leaves alone one that exists, which an earlier release may have made differently.
func (b *bus) ensureStream(ctx context.Context, config jetstream.StreamConfig) error {
	config.Storage, config.MaxBytes = jetstream.MemoryStorage, streamBytes
	switch cluster, server := b.conn.ConnectedClusterName(), b.conn.ConnectedServerName(); {
	case server == "":
		// The request would wait for the next connection, and could give a cluster a stream with one replica.
		return proof.Errorf(proof.Infrastructure, proof.CodeNATSUnreachable, "cannot create stream %s: the hub is not connected to NATS", config.Name)
	case cluster != "" && cluster != server: // A lone leaf node gives its own name as the cluster's.
		config.Replicas = clusterCopies
	}
	if _, err := b.js.CreateStream(ctx, config); err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return proof.Errorf(proof.Infrastructure, proof.CodeNATSUnreachable, "cannot create stream %s (is JetStream enabled?): %w", config.Name, err)
	}
	return nil
}

func (b *bus) consumer(ctx context.Context, stream jetstream.StreamConfig, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	config.AckPolicy, config.InactiveThreshold = jetstream.AckExplicitPolicy, streamAge
	consumer, err := b.js.CreateOrUpdateConsumer(ctx, stream.Name, config)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return consumer, err
	}
	if err := b.ensureStream(ctx, stream); err != nil {
		return nil, err
	}
	return b.js.CreateOrUpdateConsumer(ctx, stream.Name, config)
}

// subscribeWorker makes the consumer through which one worker gets its orders. Workers may not make their own.
func (b *bus) subscribeWorker(ctx context.Context, worker wire.WorkerID) error {
	_, err := b.consumer(ctx, orderStream, jetstream.ConsumerConfig{Durable: string(worker), FilterSubject: wire.Orders.For(worker)})
	return err
}

// relay moves the outbox into JetStream, in order. An order that goes out twice does no harm.
func (t *term) relay(ctx context.Context) error {
	for {
		orders, err := t.store.Outbox(ctx, outboxBatch)
		if err != nil || len(orders) == 0 {
			return err
		}
		acks, ids := make([]jetstream.PubAckFuture, len(orders)), make([]int64, len(orders))
		for i, order := range orders {
			ids[i] = order.ID
			if acks[i], err = t.bus.js.PublishAsync(wire.Orders.For(order.Worker), order.Message); err != nil {
				return err
			}
		}
		for _, ack := range acks {
			select {
			case <-ack.Ok():
			case err := <-ack.Err():
				return errors.Join(fmt.Errorf("publish an order: %w", err), t.bus.ensureStream(ctx, orderStream))
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err := t.store.Sent(ctx, ids); err != nil || len(orders) < outboxBatch {
			return err
		}
	}
}
