package hub

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

func TestAStreamSuitsTheServerThatIsConnected(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	lone, err := server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, NoLog: true, JetStream: true, StoreDir: t.TempDir(), JetStreamMaxMemory: streamBytes,
		ServerName: "leaf", Cluster: server.ClusterOpts{Name: "leaf"},
	})
	must(err)
	lone.Start()
	defer lone.WaitForShutdown()
	defer lone.Shutdown()
	if !lone.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	lost := make(chan bool, 2)
	conn, err := nats.Connect("", nats.InProcessServer(lone), nats.ReconnectWait(time.Hour), nats.DisconnectErrHandler(func(*nats.Conn, error) { lost <- true }))
	must(err)
	defer conn.Close()
	b, err := newBus(conn)
	must(err)
	must(b.subscribeWorker(t.Context(), "w"))

	lone.Shutdown()
	<-lost
	if err := b.ensureStream(t.Context(), reportStream); err == nil || !strings.Contains(err.Error(), "not connected") {
		t.Errorf("with the server away, got %v", err)
	}
}
