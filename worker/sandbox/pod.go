package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// pod is the containers of one script: its own, and its services.
type pod struct {
	engine *Engine
	// inUse is the locked folder that keeps Sweep away.
	inUse   string
	members []*member
}

// member is a container whose output is being read.
type member struct {
	engine *Engine
	id     string
	hangUp func()
	// ended is closed when its output ends, and lost then says if that was early.
	ended chan struct{}
	lost  error
}

func (p *pod) start(ctx context.Context, config *container.Config, host *container.HostConfig, stdout, stderr io.Writer) (*member, error) {
	ctx, cancel := regardless(ctx)
	defer cancel()
	api := p.engine.api
	config.Labels = map[string]string{ownerLabel: p.engine.owner, scratchLabel: p.inUse}
	config.AttachStdout, config.AttachStderr, config.Healthcheck = true, true, &container.HealthConfig{Test: []string{"NONE"}}
	created, err := api.ContainerCreate(ctx, client.ContainerCreateOptions{Config: config, HostConfig: host})
	if err != nil {
		return nil, p.engine.failed("create a container (it must see Assay's folders at their own paths)", err)
	}
	m := &member{engine: p.engine, id: created.ID}
	p.members = append(p.members, m)
	streams, err := api.ContainerAttach(ctx, m.id, client.ContainerAttachOptions{Stream: true, Stdin: config.OpenStdin, Stdout: true, Stderr: true})
	if err != nil {
		// Podman sets a container up here, and does not say why that failed.
		return nil, p.engine.failed("attach to a container (a gate's image must have /bin/sh)", err)
	}
	m.hangUp, m.ended = streams.Close, make(chan struct{})
	go func() {
		defer close(m.ended)
		_, m.lost = stdcopy.StdCopy(stdout, stderr, streams.Reader)
	}()
	if _, err := api.ContainerStart(ctx, m.id, client.ContainerStartOptions{}); err != nil {
		return nil, p.engine.failed("start a container", err)
	}
	return m, nil
}

// remove ends every container. Nothing is written to their streams afterwards.
func (p *pod) remove(ctx context.Context) (err error) {
	for _, m := range slices.Backward(p.members) {
		err = errors.Join(err, p.engine.remove(ctx, m.id))
		if m.hangUp != nil {
			m.hangUp()
			<-m.ended
		}
	}
	return err
}

// stop kills a container if it still runs, reads the rest of its output, and says how it ended.
func (m *member) stop(ctx context.Context) (container.State, error) {
	ctx, cancel := regardless(ctx)
	defer cancel()
	api := m.engine.api
	if !closed(m.ended) {
		_, _ = api.ContainerKill(ctx, m.id, client.ContainerKillOptions{Signal: "KILL"}) // It may just have ended.
	}
	var err error
	select {
	case <-m.ended:
		err = m.lost
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		waiting := api.ContainerWait(ctx, m.id, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
		select {
		case <-waiting.Result:
		case err = <-waiting.Error:
		}
	}
	if err != nil {
		return container.State{}, m.engine.failed("see a container to its end", err)
	}
	found, err := api.ContainerInspect(ctx, m.id, client.ContainerInspectOptions{})
	if err != nil {
		return container.State{}, m.engine.failed("say how a container ended", err)
	}
	return *found.Container.State, nil
}

// sample follows the engine's measurements, and breach names a limit that one of them broke.
// Should they stop coming, the kernel's limits still hold.
func (m *member) sample(ctx context.Context, limits Limits) (breach func() Limit, stop func()) {
	ctx, stop = context.WithCancel(ctx)
	var broken atomic.Pointer[Limit]
	broken.Store(new(Limit))
	go func() {
		stream, err := m.engine.api.ContainerStats(ctx, m.id, client.ContainerStatsOptions{Stream: true})
		if err != nil {
			return
		}
		defer stream.Body.Close()
		for samples := json.NewDecoder(stream.Body); *broken.Load() == ""; {
			var sample container.StatsResponse
			if samples.Decode(&sample) != nil {
				return
			}
			broken.Store(new(limits.brokenBy(sample)))
		}
	}()
	return func() Limit { return *broken.Load() }, stop
}

func (l Limits) brokenBy(sample container.StatsResponse) Limit {
	// Cached files do not count. Docker itemises them, under the names of either cgroup version.
	// Podman gives one sum, which since 5.6 includes those in active use.
	memory, items := sample.MemoryStats.Usage, sample.MemoryStats.Stats
	if len(items) > 0 {
		memory = items["anon"] + items["shmem"] + items["total_rss"]
	}
	switch {
	case l.Processes > 0 && sample.PidsStats.Current > uint64(l.Processes):
		return ProcessLimit
	case l.Memory > 0 && memory > uint64(l.Memory):
		return MemoryLimit
	}
	return ""
}
