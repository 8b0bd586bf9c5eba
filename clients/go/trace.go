package leveret

import "context"

const (
	traceParentHeader = "traceparent"
	traceStateHeader  = "tracestate"
)

// A Trace is W3C trace context. A pointer to one is an OpenTelemetry TextMapCarrier.
type Trace struct {
	Parent, State string
}

type traceKey struct{}

// WithTrace returns a context whose messages carry the trace. A handler's has that of its job.
func WithTrace(ctx context.Context, trace Trace) context.Context {
	return context.WithValue(ctx, traceKey{}, trace)
}

func traceOf(ctx context.Context) Trace {
	trace, _ := ctx.Value(traceKey{}).(Trace)
	return trace
}

// Get returns the value of the header "traceparent" or "tracestate".
func (t *Trace) Get(header string) string {
	switch header {
	case traceParentHeader:
		return t.Parent
	case traceStateHeader:
		return t.State
	}
	return ""
}

// Set sets the header "traceparent" or "tracestate", and ignores any other.
func (t *Trace) Set(header, value string) {
	switch header {
	case traceParentHeader:
		t.Parent = value
	case traceStateHeader:
		t.State = value
	}
}

// Keys names the two headers.
func (t *Trace) Keys() []string { return []string{traceParentHeader, traceStateHeader} }
