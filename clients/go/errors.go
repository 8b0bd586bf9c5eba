package leveret

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "leveret/gen/leveret/v1"
)

// A Kind is a class of errors, to test for with [errors.Is].
type Kind string

func (k Kind) Error() string { return "leveret: " + string(k) }

// The kinds of error that a call returns.
const (
	ErrNotFound        Kind = "not found"
	ErrInvalid         Kind = "invalid"
	ErrUnauthenticated Kind = "unauthenticated"
	ErrDenied          Kind = "denied"
	ErrQueueFull       Kind = "queue full"
	// ErrRefused is any other refusal by the server. [Error.Reason] says which.
	ErrRefused Kind = "refused"
	// ErrUnavailable means that the server could not be reached. A message was not stored.
	ErrUnavailable Kind = "unavailable"
	// ErrOutcomeUnknown means that a message may have been stored, or may yet be.
	ErrOutcomeUnknown Kind = "outcome unknown"
	// ErrTimeout means that a call's deadline passed.
	ErrTimeout Kind = "timeout"
	// ErrJobFailed is the kind of every [JobError].
	ErrJobFailed Kind = "job failed"
	// ErrClosed means that [Client.Close] has been called.
	ErrClosed Kind = "closed"
)

// The causes that end a handler's context. [context.Cause] returns them.
const (
	// ErrCancelled means that someone cancelled the job. It will not be retried.
	ErrCancelled Kind = "the job was cancelled"
	// ErrTimeLimit means that the job ran past its time limit, so that this attempt has failed.
	ErrTimeLimit Kind = "the job ran past its time limit"
	// ErrLeaseLost means that this worker no longer holds the job. Another may be running it.
	ErrLeaseLost Kind = "the job's lease was lost"
	// ErrShutdown means that the worker's shutdown timeout has passed, and the job is given back.
	ErrShutdown Kind = "the worker is shutting down"
)

// An Error is a call that failed. [errors.Is] matches its kind, and whatever caused it.
type Error struct {
	Kind Kind
	// Reason is the server's stable name for a refusal, such as "QUEUE_NOT_FOUND", or else empty.
	Reason string
	// Message is a sentence for people.
	Message string
	cause   error
}

var (
	errClosed      = &Error{Kind: ErrClosed, Message: "the client is closed"}
	errStrayAnswer = errors.New("the server's answer does not fit the request")
)

func (e *Error) Error() string {
	text := "leveret: " + e.Message
	if e.Reason != "" {
		text += " (" + e.Reason + ")"
	}
	if e.cause != nil {
		text += ": " + strings.TrimPrefix(e.cause.Error(), "leveret: ")
	}
	return text
}

func (e *Error) Is(target error) bool { return target == e.Kind }

func (e *Error) Unwrap() error { return e.cause }

// A JobError is what [Client.Wait] returns for a job that ended without being completed.
type JobError struct {
	// Job has the state, the ending, and the errors of the attempts.
	Job *pb.Job
}

func (e *JobError) Error() string {
	state := strings.ToLower(strings.TrimPrefix(e.Job.GetState().String(), "JOB_STATE_"))
	text := fmt.Sprintf("leveret: job %d is %s", e.Job.GetId(), state)
	if failures := e.Job.GetErrors(); len(failures) > 0 {
		text += ": " + failures[len(failures)-1].GetReason()
	}
	return text
}

func (e *JobError) Is(target error) bool { return target == ErrJobFailed }

func invalid(format string, arguments ...any) *Error {
	return &Error{Kind: ErrInvalid, Message: fmt.Sprintf(format, arguments...)}
}

func refusal(code codes.Code, reason, message string) *Error {
	kind := ErrRefused
	switch {
	case reason == "QUEUE_FULL":
		kind = ErrQueueFull
	case code == codes.NotFound:
		kind = ErrNotFound
	case code == codes.InvalidArgument:
		kind = ErrInvalid
	case code == codes.Unauthenticated:
		kind = ErrUnauthenticated
	case code == codes.PermissionDenied:
		kind = ErrDenied
	}
	return &Error{Kind: kind, Reason: reason, Message: message}
}

// fromStatus translates gRPC's error. What another try may mend is ErrUnavailable.
func fromStatus(err error) *Error {
	answer := status.Convert(err)
	var reason string
	for _, detail := range answer.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == "leveret" {
			reason = info.GetReason()
		}
	}
	failure := refusal(answer.Code(), reason, answer.Message())
	switch {
	case answer.Code() == codes.Unavailable, reason == "OUTCOME_UNKNOWN", reason == "TOO_MANY_LOGINS":
		failure.Kind = ErrUnavailable
	case reason == "":
		// A proxy's 401, 403 or 404 has no reason either, but will not pass.
		if failure.Kind == ErrRefused && answer.Code() != codes.Unimplemented {
			failure.Kind = ErrUnavailable
		}
	}
	return failure
}

// ended is the error of a call whose context is done. The failure that it was retrying may be nil.
func ended(ctx context.Context, retrying error) error {
	cause := whyDone(ctx)
	if ctx.Err() != context.DeadlineExceeded {
		return cause
	}
	if retrying != nil {
		cause = fmt.Errorf("%w, after %w", cause, retrying)
	}
	return &Error{Kind: ErrTimeout, Message: "no answer came in time", cause: cause}
}

// whyDone matches both a context's error and its cause.
func whyDone(ctx context.Context) error {
	cause := context.Cause(ctx)
	if errors.Is(cause, ctx.Err()) {
		return cause
	}
	return fmt.Errorf("%w: %w", ctx.Err(), cause)
}
