//go:build !race

package delivery_test

import (
	"iter"
	"math/rand/v2"
	"slices"
)

// actor is a coroutine: a member, or an insert in the server.
type actor struct {
	name string
	// yield suspends the actor until the scheduler selects it again. Only the actor itself may call it.
	yield  func()
	resume func() (struct{}, bool)
	// frozenUntil is the first step in which the actor may run.
	frozenUntil int
}

// scheduler runs one actor at a time, so a seed determines the whole interleaving.
type scheduler struct {
	actors    []*actor
	stepCount int
}

func (s *scheduler) spawn(name string, body func(*actor)) *actor {
	a := &actor{name: name}
	a.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		a.yield = func() { yield(struct{}{}) }
		body(a)
	})
	s.actors = append(s.actors, a)
	return a
}

// runStep runs a random actor until it yields or returns.
func (s *scheduler) runStep(random *rand.Rand) {
	s.stepCount++
	if len(s.actors) == 0 {
		return
	}
	index := random.IntN(len(s.actors))
	if s.actors[index].frozenUntil > s.stepCount {
		return
	}
	if _, isAlive := s.actors[index].resume(); !isAlive {
		s.actors = slices.Delete(s.actors, index, index+1)
	}
}
