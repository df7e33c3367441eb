package memory

import "fmt"

const mebibyte = 1 << 20

const (
	// DefaultLimit allows full batches of records of a few hundred bytes.
	DefaultLimit = 512 * mebibyte
	// MinLimit is the lowest limit for one route.
	MinLimit = 64 * mebibyte
	// baseBytes is what the program takes before it has any route.
	baseBytes = 24 * mebibyte
	// idleRouteBytes is what each further route takes without records: its group client, plan and metrics.
	idleRouteBytes = mebibyte / 4

	// WorkerBufferBytes is the largest decompression buffer that a decode worker retains.
	WorkerBufferBytes = 2 * mebibyte
	// WorkerBlockBytes is the size at which a decode worker submits its rows to the batch.
	WorkerBlockBytes = mebibyte / 2
	workerBytes      = WorkerBufferBytes + 2*WorkerBlockBytes

	// BlockCopyCount is how many times its size a batch is charged: for its block, and for the two
	// buffers of wire compression or of the dead-letter producer.
	BlockCopyCount = 3

	// recordBatchDivisor is the ratio of the limit to the largest Kafka batch that can be read.
	recordBatchDivisor = 4
)

// Budget divides a memory limit into pools that all routes share. An idle route holds no lease, so
// the memory goes to the routes that have records.
//
// A stream acquires the pools in the order of the fields, so a holder waits only for later pools or
// for a server. It releases all leases when its session ends.
type Budget struct {
	limit, routeCount int
	// workingBytes is the part of the limit that is left for data.
	workingBytes int

	// Stream is for what a stream reads. Workers is acquired between its responses and its batches.
	Stream ReadPools
	// Workers counts decode workers, not bytes.
	Workers *Pool
	// LargeRecordDecoding admits one large record at a time, because the size of its rows is not known in advance.
	LargeRecordDecoding *Pool
	// OversizedBlocks is for the rows or the dead letter of an oversized record, until its insert has ended.
	OversizedBlocks *Pool
	// blocks is for all other batches. It is acquired through an Account.
	blocks *Pool
	// Auxiliary is for reads outside a stream: lag, dead letters, and records that are read again while
	// their batch is in flight. The last must not wait for a stream's lease, because the stream waits for them.
	Auxiliary ReadPools
}

// NewBudget divides limit, in bytes, for a process with routeCount routes.
func NewBudget(limit, routeCount int) (*Budget, error) {
	// A route is charged twice, so that the pools also grow with the number of routes.
	if required := MinLimit + 2*(routeCount-1)*idleRouteBytes; limit < required {
		return nil, fmt.Errorf("--memory-limit must be at least %dMiB for %d route(s)", (required+mebibyte-1)/mebibyte, routeCount)
	}
	working := limit - baseBytes - (routeCount-1)*idleRouteBytes
	// At the default limit, each pool for a stream's oversized data admits two records of the default maximum size.
	return &Budget{
		limit: limit, routeCount: routeCount, workingBytes: working,
		Stream: ReadPools{
			Responses: NewPool(working / 6), OversizedResponses: NewPool(limit / 12), OversizedBatches: NewPool(limit / 8),
		},
		Workers:             NewPool(working / 6 / workerBytes),
		LargeRecordDecoding: NewPool(1),
		OversizedBlocks:     NewPool(limit / 5),
		blocks:              NewPool(working / 2),
		Auxiliary: ReadPools{
			Responses: NewPool(limit / 16), OversizedResponses: NewPool(limit / 32), OversizedBatches: NewPool(limit / 32),
		},
	}, nil
}

// Limit is the bound on the process's resident memory.
func (b *Budget) Limit() int { return b.limit }

// HeapLimit is the garbage collector's soft limit. The rest is for the program's code and the collector's lag.
func (b *Budget) HeapLimit() int64 { return int64(b.limit)*3/4 - 16*mebibyte }

// MaxRecordRowsBytes is the maximum size of one record's rows in a block.
func (b *Budget) MaxRecordRowsBytes() int { return b.limit / 12 }

// FetchBytes is the maximum that one reader requests in all of its fetches in flight.
func (b *Budget) FetchBytes() int { return min(b.workingBytes/32, 4*mebibyte) }

// ResponseBufferBytes bounds one reader's responses in flight that are not oversized. Each broker may
// return a whole batch, however little was requested.
func (b *Budget) ResponseBufferBytes() int { return b.workingBytes / 8 }

// IdleConnectionBytes bounds the compression buffers that idle ClickHouse connections retain.
func (b *Budget) IdleConnectionBytes() int { return b.workingBytes / 8 }

// ReplayBufferBytes is the size of the dead letters that a replay sorts at a time.
func (b *Budget) ReplayBufferBytes() int { return b.workingBytes / 8 }

// MaxBatchBytes is the size at which a batch is flushed even if its stream's quota allows more. It keeps
// the batches of one stream, with their copies, to a third of the limit.
func (b *Budget) MaxBatchBytes(maxInflight int) int {
	const openBatchCopyCount = 2 // while its buffers grow
	return (b.limit - baseBytes) / 3 / (BlockCopyCount*maxInflight + openBatchCopyCount)
}

// OversizedBlockBytes is the size beyond which a large record is charged to OversizedBlocks. Every
// route can hold a record of this size at the same time.
func (b *Budget) OversizedBlockBytes() int {
	return max(b.workingBytes/24/b.routeCount, WorkerBlockBytes)
}

// MaxRecordBatchBytes is the size of the largest Kafka batch that can be read, compressed or not.
func (b *Budget) MaxRecordBatchBytes() int { return b.limit / recordBatchDivisor }

// ComputeRequiredMiB returns the limit at which a Kafka batch of recordBatchBytes can be read.
func ComputeRequiredMiB(recordBatchBytes int) int {
	return (recordBatchBytes/mebibyte + 1) * recordBatchDivisor
}

// RecordBatchTooLargeError reports a Kafka batch that decompresses to more than MaxRecordBatchBytes.
type RecordBatchTooLargeError struct {
	Partition int32
	Offset    int64
	Size      int
}

func (e *RecordBatchTooLargeError) Error() string {
	return fmt.Sprintf("the Kafka batch at partition %d, offset %d decompresses to %d MiB; it needs --memory-limit %dMiB",
		e.Partition, e.Offset, e.Size/mebibyte, ComputeRequiredMiB(e.Size))
}

// CheckRecordBatchSize returns a RecordBatchTooLargeError if a batch of size bytes cannot be read.
func (b *Budget) CheckRecordBatchSize(partition int32, offset int64, size int) error {
	if size <= b.MaxRecordBatchBytes() {
		return nil
	}
	return &RecordBatchTooLargeError{Partition: partition, Offset: offset, Size: size}
}

// ReservedWorkerCount is the number of workers that only a stream without any worker may take.
func (b *Budget) ReservedWorkerCount() int { return min(b.routeCount-1, b.Workers.capacity/2) }

// NewBlockAccount returns an empty account for one stream's batches.
func (b *Budget) NewBlockAccount() *Account {
	reservedBytes := min((b.routeCount-1)*BlockCopyCount*WorkerBlockBytes, b.blocks.capacity/8)
	return &Account{pool: b.blocks, reservedBytes: reservedBytes, lease: b.blocks.NewLease()}
}
