package workload

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

const tenantCount = 2000

// streamID separates the random streams that are drawn for one record index.
type streamID uint64

const (
	recordStream streamID = iota
	sagaStream
	poisonStream
)

// random is a pseudorandom generator that needs no heap allocation.
type random struct{ pcg rand.PCG }

func newRandom(source Source, stream streamID, index int) random {
	const goldenRatio = 0x9e3779b97f4a7c15 // decorrelates consecutive seeds and indexes
	var r random
	r.pcg.Seed((source.Seed+1)*goldenRatio+uint64(stream), uint64(index)*goldenRatio)
	return r
}

// uniformInt returns a uniformly distributed integer in [0, n).
func (r *random) uniformInt(n int) int {
	high, _ := bits.Mul64(r.pcg.Uint64(), uint64(n))
	return int(high)
}

// skewedInt returns an integer in [0, n). Nearly half of the results are in the lowest tenth.
func (r *random) skewedInt(n int) int {
	u := r.uniformFloat()
	return int(u * u * u * float64(n))
}

func (r *random) uniformFloat() float64 { return float64(r.pcg.Uint64()>>11) / (1 << 53) }

func (r *random) percentChance(percent int) bool { return r.uniformInt(100) < percent }

func (r *random) pickSkewed(choices []string) string { return choices[r.skewedInt(len(choices))] }

func (r *random) nextTenant() int { return 1 + r.skewedInt(tenantCount) }

func (r *random) nextBytes16() (b [16]byte) {
	binary.LittleEndian.PutUint64(b[:], r.pcg.Uint64())
	binary.LittleEndian.PutUint64(b[8:], r.pcg.Uint64())
	return b
}
