package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// A call may rightly take an hour, so it has no deadline. Instead its hub must
// go on answering health checks: soon if there is another hub to turn to.
const (
	probeInterval = 2 * time.Second
	probePatience = 5 * time.Second
	lonePatience  = 30 * time.Second
)

var errSilent = errors.New("it has stopped answering")

// parseHubs reads URLs with commas between. A bare host and port means plain HTTP, which only loopback may use.
func parseHubs(list string) (hubs []string, _ error) {
	for hub := range strings.SplitSeq(list, ",") {
		if hub = strings.TrimSpace(hub); !strings.Contains(hub, "://") {
			hub = "http://" + hub
		}
		parsed, err := url.Parse(hub)
		if err != nil || parsed.Host == "" || parsed.User != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return nil, proof.Errorf(proof.Usage, proof.CodeBadUsage, "the hub's address must look like https://host:port, with commas between several")
		}
		if err := wire.CheckCleartext(parsed.Host); err != nil && parsed.Scheme == "http" {
			return nil, err
		}
		hubs = append(hubs, strings.TrimRight(parsed.String(), "/"))
	}
	return hubs, nil
}

// choose returns the hub in use, which is the first to say that it is ready, until it fails.
func (c *Client) choose(ctx context.Context) string {
	if chosen := c.chosen.Load(); chosen != nil {
		return *chosen
	}
	if len(c.hubs) == 1 {
		return c.hubs[0]
	}
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	type answer struct {
		hub    string
		status int
	}
	answers := make(chan answer, len(c.hubs))
	for _, hub := range c.hubs {
		go func() { answers <- answer{hub, c.probe(ctx, hub+"/readyz")} }()
	}
	// With none ready, one that answers can at least say why.
	fallback := c.hubs[0]
	for range c.hubs {
		if a := <-answers; a.status == http.StatusOK {
			c.chosen.Store(&a.hub)
			return a.hub
		} else if a.status != 0 {
			fallback = a.hub
		}
	}
	return fallback
}

// reconsider has the next call choose again, if this error may be the hub's own.
func (c *Client) reconsider(err error) error {
	if err != nil && proof.Explain(err).Class == proof.Infrastructure {
		c.chosen.Store(nil)
	}
	return err
}

// probe returns the status of a health check, or 0 if there is no answer.
func (c *Client) probe(ctx context.Context, address string) int {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0
	}
	response, err := c.http.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 1<<10) // Reading it only lets the connection be used again.
	return response.StatusCode
}

// whileAlive returns a context that ends if the hub freezes or is cut off.
func (c *Client) whileAlive(ctx context.Context, hub string) (_ context.Context, done func()) {
	patience := probePatience
	if len(c.hubs) == 1 {
		patience = lonePatience
	}
	ctx, end := context.WithCancelCause(ctx)
	watch := time.AfterFunc(probeInterval, func() {
		for ticks := time.Tick(probeInterval); ctx.Err() == nil; <-ticks {
			asking, cancel := context.WithTimeout(ctx, patience)
			if c.probe(asking, hub+"/healthz") == 0 && ctx.Err() == nil {
				c.chosen.Store(nil)
				end(errSilent)
			}
			cancel()
		}
	})
	return ctx, func() {
		watch.Stop()
		end(nil)
	}
}

// watchedBody ends a call's watch when it is closed, and takes a broken answer for a lost hub.
type watchedBody struct {
	io.ReadCloser
	client *Client
	hub    string
	done   func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.client.unreachableAt(b.hub, err)
	}
	return n, err
}

func (b watchedBody) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}
