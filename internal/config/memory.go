package config

import (
	"github.com/KimMachineGun/automemlimit/memlimit"

	"loader/internal/memory"
)

// Memory is the bound on the process's resident memory.
type Memory struct {
	Limit ByteSize
	// ContainerLimit is the cgroup's limit, or 0 if there is none.
	ContainerLimit ByteSize
}

func newMemory() Memory {
	bytes, err := memlimit.FromCgroup()
	if err != nil {
		return Memory{Limit: memory.DefaultLimit}
	}
	container := ByteSize(bytes)
	return Memory{Limit: min(memory.DefaultLimit, computeMaxLimit(container)), ContainerLimit: container}
}

// computeMaxLimit returns the highest limit that is safe in a container. A tenth is reserved for what the kernel
// charges to the container, such as socket buffers, unless the process needs that memory to start.
func computeMaxLimit(container ByteSize) ByteSize {
	return max(container/10*9/mebibyte*mebibyte, min(container, memory.MinLimit))
}

// Settings returns the settings of m's fields.
func (m *Memory) Settings() []Setting {
	return []Setting{
		{"memory-limit", newByteSize(&m.Limit), "maximum resident memory of the process; the default is lower in a smaller container"},
	}
}

// ExceedsContainer reports whether the kernel may kill the process before it reaches Limit.
func (m Memory) ExceedsContainer() bool { return m.ContainerLimit > 0 && m.Limit > m.ContainerLimit }

// IsDerivedFromContainer reports whether Limit is the highest that is safe in the container.
func (m Memory) IsDerivedFromContainer() bool {
	return m.ContainerLimit > 0 && m.Limit == computeMaxLimit(m.ContainerLimit)
}
