// Package poll runs one periodic request on behalf of many subscribers.
package poll

import (
	"context"
	"sync"
	"time"

	"loader/internal/wait"
)

// Loop calls a function periodically with all current subscribers. It has a goroutine only while it
// has subscribers. It is safe for concurrent use.
type Loop[S any] struct {
	schedule Schedule
	poll     func(ctx context.Context, subscribers []S)

	mu          sync.Mutex
	subscribers map[*S]struct{}
	stop        context.CancelFunc
}

// Schedule returns the delay before a call. Round 0 follows the first subscription, and each later one the
// end of the previous call, which had subscriberCount subscribers.
type Schedule func(round, subscriberCount int) time.Duration

// Every returns a schedule with a constant delay.
func Every(interval time.Duration) Schedule {
	return func(int, int) time.Duration { return interval }
}

// NewLoop returns a loop without subscribers. The context of poll ends when the last one unsubscribes.
func NewLoop[S any](schedule Schedule, poll func(ctx context.Context, subscribers []S)) *Loop[S] {
	return &Loop[S]{schedule: schedule, poll: poll, subscribers: map[*S]struct{}{}}
}

// Subscribe includes subscriber in the calls that start before unsubscribe is called. unsubscribe does
// not wait for a call in progress.
func (l *Loop[S]) Subscribe(subscriber S) (unsubscribe func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.subscribers) == 0 {
		var ctx context.Context
		ctx, l.stop = context.WithCancel(context.Background())
		go l.run(ctx)
	}
	l.subscribers[&subscriber] = struct{}{}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.subscribers, &subscriber)
		if len(l.subscribers) == 0 {
			l.stop()
		}
	}
}

func (l *Loop[S]) run(ctx context.Context) {
	subscriberCount := 0
	for round := 0; wait.Sleep(ctx, l.schedule(round, subscriberCount)) == nil; round++ {
		subscribers := l.listSubscribers(ctx)
		subscriberCount = len(subscribers)
		if subscriberCount > 0 {
			l.poll(ctx, subscribers)
		}
	}
}

// listSubscribers returns nil to a stopped goroutine, so that no subscriber is in two calls at once.
func (l *Loop[S]) listSubscribers(ctx context.Context) []S {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil {
		return nil
	}
	subscribers := make([]S, 0, len(l.subscribers))
	for subscriber := range l.subscribers {
		subscribers = append(subscribers, *subscriber)
	}
	return subscribers
}
