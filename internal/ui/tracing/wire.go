package tracing

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"math"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// encodeRequest returns an ExportTraceServiceRequest, and may change spans. The package that
// defines the request and its response imports gRPC, but TracesData has the same form by design.
func encodeRequest(spans []*tracepb.ResourceSpans, asJSON bool) ([]byte, error) {
	request := &tracepb.TracesData{ResourceSpans: spans}
	if !asJSON {
		return proto.Marshal(request)
	}
	for _, resource := range spans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				span.TraceId = asHex(span.TraceId)
				span.SpanId = asHex(span.SpanId)
				span.ParentSpanId = asHex(span.ParentSpanId)
			}
		}
	}
	return protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(request)
}

// asHex returns the bytes whose base64 is the hex of id. OTLP wants ids in hex, and protojson writes only base64.
func asHex(id []byte) []byte {
	decoded, _ := base64.StdEncoding.DecodeString(hex.EncodeToString(id)) // 16 or 32 hex digits are valid base64
	return decoded
}

// decodeRejected reads the partial_success of an ExportTraceServiceResponse. A reply that cannot be read has none.
func decodeRejected(reply []byte, asJSON bool) (spans int, why string) {
	if asJSON {
		var response struct {
			PartialSuccess struct {
				RejectedSpans json.Number
				ErrorMessage  string
			}
		}
		_ = json.Unmarshal(reply, &response)
		n, _ := response.PartialSuccess.RejectedSpans.Int64()
		return int(min(max(n, 0), math.MaxInt32)), response.PartialSuccess.ErrorMessage
	}
	const ( // field numbers
		partialSuccess = 1
		rejectedSpans  = 1
		errorMessage   = 2
	)
	partial, _ := protowire.ConsumeBytes(findField(reply, partialSuccess, protowire.BytesType))
	n, _ := protowire.ConsumeVarint(findField(partial, rejectedSpans, protowire.VarintType))
	why, _ = protowire.ConsumeString(findField(partial, errorMessage, protowire.BytesType))
	return int(min(n, math.MaxInt32)), why
}

// findField returns the rest of message, starting at the value of a field, or nil if it has no such field.
func findField(message []byte, number protowire.Number, kind protowire.Type) []byte {
	for {
		got, gotKind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if got == number && gotKind == kind {
			_, _, tagSize := protowire.ConsumeTag(message)
			return message[tagSize:]
		}
		message = message[size:]
	}
}
