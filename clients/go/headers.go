package leveret

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "leveret/gen/leveret/v1"
)

// Headers are an application's own fields. A value is nil, a string, a number, a bool, a []byte, a
// [time.Time], or a slice or a map of values. Numbers arrive as int64 and float64, slices as []any
// and maps as map[string]any.
type Headers = map[string]any

// maxNesting stops a cycle. It is over the server's limit, so that the server words that refusal,
// and under the depth at which a whole batch would fail to decode.
const maxNesting = 24

func encodeHeaders(headers Headers) (map[string]*pb.Value, error) {
	if len(headers) == 0 {
		return nil, nil
	}
	encoded := make(map[string]*pb.Value, len(headers))
	for name, value := range headers {
		var err error
		if encoded[name], err = encodeValue(reflect.ValueOf(value), 0); err != nil {
			return nil, invalid("the header %q %v", name, err)
		}
	}
	return encoded, nil
}

func encodeValue(value reflect.Value, depth int) (_ *pb.Value, err error) {
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	encoded := &pb.Value{}
	switch kind := value.Kind(); {
	case depth > maxNesting:
		return nil, errors.New("is nested too deeply")
	case kind == reflect.Invalid:
	case kind == reflect.String:
		encoded.Kind = &pb.Value_StringValue{StringValue: value.String()}
	case kind == reflect.Bool:
		encoded.Kind = &pb.Value_BoolValue{BoolValue: value.Bool()}
	case value.CanInt():
		encoded.Kind = &pb.Value_IntValue{IntValue: value.Int()}
	case value.CanUint():
		if value.Uint() > math.MaxInt64 {
			return nil, errors.New("has a number that does not fit an int64")
		}
		encoded.Kind = &pb.Value_IntValue{IntValue: int64(value.Uint())}
	case value.CanFloat():
		encoded.Kind = &pb.Value_DoubleValue{DoubleValue: value.Float()}
	case value.Type() == reflect.TypeFor[time.Time]():
		encoded.Kind = &pb.Value_TimestampValue{TimestampValue: timestamppb.New(value.Interface().(time.Time))}
	case kind == reflect.Slice && value.Type().Elem().Kind() == reflect.Uint8:
		encoded.Kind = &pb.Value_BytesValue{BytesValue: value.Bytes()}
	case kind == reflect.Slice:
		items := make([]*pb.Value, value.Len())
		for i := range items {
			if items[i], err = encodeValue(value.Index(i), depth+1); err != nil {
				return nil, err
			}
		}
		encoded.Kind = &pb.Value_ListValue{ListValue: &pb.ValueList{Values: items}}
	case kind == reflect.Map && value.Type().Key().Kind() == reflect.String:
		fields := make(map[string]*pb.Value, value.Len())
		for name, field := range value.Seq2() {
			if fields[name.String()], err = encodeValue(field, depth+1); err != nil {
				return nil, err
			}
		}
		encoded.Kind = &pb.Value_TableValue{TableValue: &pb.ValueTable{Fields: fields}}
	default:
		return nil, fmt.Errorf("cannot hold a %s", value.Type())
	}
	return encoded, nil
}

func decodeHeaders(fields map[string]*pb.Value) Headers {
	headers := make(Headers, len(fields))
	for name, value := range fields {
		headers[name] = decodeValue(value)
	}
	return headers
}

func decodeValue(value *pb.Value) any {
	switch kind := value.GetKind().(type) {
	case *pb.Value_StringValue:
		return kind.StringValue
	case *pb.Value_BoolValue:
		return kind.BoolValue
	case *pb.Value_IntValue:
		return kind.IntValue
	case *pb.Value_DoubleValue:
		return kind.DoubleValue
	case *pb.Value_TimestampValue:
		return kind.TimestampValue.AsTime()
	case *pb.Value_BytesValue:
		return kind.BytesValue
	case *pb.Value_ListValue:
		items := make([]any, len(kind.ListValue.GetValues()))
		for i, item := range kind.ListValue.GetValues() {
			items[i] = decodeValue(item)
		}
		return items
	case *pb.Value_TableValue:
		return decodeHeaders(kind.TableValue.GetFields())
	}
	return nil
}
