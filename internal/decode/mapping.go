package decode

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"loader/internal/decode/envelope"
	"loader/internal/decode/jsonscan"
)

// applyMapping sets the source of spec, the column at index, from the text of a --map path.
func (c *planCompiler) applyMapping(spec *columnSpec, index int, mapping string) error {
	spec.isMapped = true
	prefix, rest, hasColon := strings.Cut(mapping, ":")
	if hasColon && !strings.ContainsAny(prefix, ".[") {
		return mapToMetadata(spec, c.options.Unwrap, prefix, rest)
	}
	segments, err := parsePath(mapping)
	if err != nil {
		return err
	}
	c.paths = append(c.paths, fieldPath{segments: segments, target: pathTarget{index: index}, origin: byMapping, targetName: spec.name})
	return nil
}

// mapToMetadata applies the mapping prefix:name.
func mapToMetadata(spec *columnSpec, unwrap Unwrap, prefix, name string) error {
	var isKnown bool
	switch prefix {
	case "kafka":
		spec.source, isKnown = map[string]valueSource{"key": fromKey, "timestamp": fromTimestamp, "offset": fromOffset}[name]
		if !isKnown {
			return errors.New("expected kafka:key, kafka:timestamp or kafka:offset")
		}
	case "debezium":
		spec.source, isKnown = map[string]valueSource{"version": fromVersion, "deleted": fromDeleted}[name]
		if !isKnown || unwrap != Debezium {
			return errors.New("expected debezium:version or debezium:deleted, with --unwrap debezium")
		}
	case "envelope":
		return mapToEnvelope(spec, unwrap, name)
	case "header":
		if attribute, ok := strings.CutPrefix(name, envelope.AttributePrefix); ok && unwrap == CloudEvents {
			return mapToEnvelope(spec, unwrap, attribute)
		}
		if name == "" {
			return errors.New("expected a header's name after the colon")
		}
		spec.source, spec.headerName = fromHeader, name
	default:
		return fmt.Errorf("unknown prefix %q: expected header:, kafka:, envelope: or debezium:; "+
			"for a field whose name has a colon, write $.%s:%s", prefix+":", prefix, name)
	}
	return nil
}

func mapToEnvelope(spec *columnSpec, unwrap Unwrap, path string) error {
	if unwrap != CloudEvents && unwrap != Debezium {
		return errors.New("it needs --unwrap cloudevents or --unwrap debezium")
	}
	segments, err := parsePath(path)
	if err != nil {
		return err
	}
	if unwrap == CloudEvents {
		if len(segments) != 1 {
			return errors.New("expected the name of one attribute")
		}
		spec.headerName = envelope.FindAttributeHeader(segments[0].normalized)
	}
	spec.source, spec.envelopePath = fromEnvelope, segments
	return nil
}

// parsePath parses a path such as $.a.b[0]["x.y"]. For $ alone it returns no segments.
func parsePath(text string) (segments []pathSegment, err error) {
	if text == "$" || strings.HasPrefix(text, "$.") || strings.HasPrefix(text, "$[") {
		text = text[1:]
	} else if !strings.HasPrefix(text, "[") {
		text = "." + text
	}
	for text != "" {
		var segment pathSegment
		switch text[0] {
		case '.':
			end := 1 + strings.IndexAny(text[1:]+".", ".[")
			if end == 1 {
				return nil, errors.New("expected a key, as in a.b")
			}
			segment, text = newNameSegment(text[1:end]), text[end:]
		case '[':
			segment, text, err = parseBrackets(text)
			if err != nil {
				return nil, err
			}
		default:
			return nil, errors.New("expected . or [ after ]")
		}
		segments = append(segments, segment)
	}
	if len(segments) > 0 && segments[0].index >= 0 {
		return nil, errors.New("a row is an object, so a path starts with a key")
	}
	return segments, nil
}

var errInvalidBrackets = errors.New(`expected an index or a quoted key in brackets, as in a[0] or a["x.y"]`)

func parseBrackets(text string) (segment pathSegment, rest string, err error) {
	if strings.HasPrefix(text, `["`) {
		end, _ := jsonscan.String([]byte(text), 1)
		if end < 0 || !strings.HasPrefix(text[end:], "]") {
			return segment, "", errInvalidBrackets
		}
		var name string
		err := json.Unmarshal([]byte(text[1:end]), &name)
		return newNameSegment(name), text[end+1:], err
	}
	digits, rest, isClosed := strings.Cut(text[1:], "]")
	index, err := strconv.ParseUint(digits, 10, 31)
	if !isClosed || err != nil {
		return segment, "", errInvalidBrackets
	}
	return pathSegment{index: int(index)}, rest, nil
}
