package leveret

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "leveret/gen/leveret/v1"
)

const (
	maxBatchMessages = 1000
	maxBatchBytes    = mib
	// A message with more than this besides its body could fail its whole request undecoded.
	maxEnvelopeBytes = 128 * kib
)

var messagesField = (*pb.PublishRequest)(nil).ProtoReflect().Descriptor().Fields().ByName("messages").Number()

// A batch is the messages of one request. The publisher's lock guards it until done is closed.
type batch struct {
	// encoded is the request's "messages" field. Encoding a message at once both checks and copies it.
	encoded         []byte
	count           int
	allowUnroutable bool
	key             string
	started         time.Time
	timeout         *time.Timer

	isSealed    bool // it takes no more messages
	isInFlight  bool // on the current stream
	mayBeStored bool // by an earlier stream

	done     chan struct{}
	response *pb.PublishResponse
	err      error
}

func newBatch(allowUnroutable bool) *batch {
	return &batch{allowUnroutable: allowUnroutable, key: rand.Text(), started: time.Now(), done: make(chan struct{})}
}

func failedBatch(err error) *batch {
	b := &batch{err: err, done: make(chan struct{})}
	close(b.done)
	return b
}

func (b *batch) hasRoomFor(size int) bool {
	return !b.isSealed && b.count < maxBatchMessages && len(b.encoded)+size <= maxBatchBytes
}

// add leaves the batch as it was if it fails.
func (b *batch) add(message *pb.Message, size int) error {
	encoded := b.encoded
	if needed := protowire.SizeTag(messagesField) + protowire.SizeBytes(size); cap(encoded)-len(encoded) < needed {
		// Doubling, where append would grow by a quarter and copy far more.
		encoded = slices.Grow(encoded, max(needed, cap(encoded)))
	}
	encoded = protowire.AppendTag(encoded, messagesField, protowire.BytesType)
	encoded = protowire.AppendVarint(encoded, uint64(size))
	encoded, err := proto.MarshalOptions{}.MarshalAppend(encoded, message)
	if err != nil {
		return invalid("cannot encode the message: %v", err)
	}
	b.encoded = encoded
	b.count++
	return nil
}

func (b *batch) request() *pb.PublishRequest {
	request := &pb.PublishRequest{AllowUnroutable: b.allowUnroutable, IdempotencyKey: b.key, Independent: true}
	// Unknown fields are written out as they are.
	request.ProtoReflect().SetUnknown(b.encoded)
	return request
}

func (b *batch) outcome(position int) (id uint64, isRepeat bool, err error) {
	if b.err != nil {
		return 0, false, b.err
	}
	refusals := b.response.GetRefusals()
	if i, found := slices.BinarySearchFunc(refusals, uint32(position), func(r *pb.Refusal, wanted uint32) int {
		return cmp.Compare(r.GetPosition(), wanted)
	}); found {
		return 0, false, refusal(codes.Code(refusals[i].GetCode()), refusals[i].GetReason(), refusals[i].GetMessage())
	}
	return b.response.GetIds()[position], slices.Contains(b.response.GetDuplicates(), uint32(position)), nil
}
