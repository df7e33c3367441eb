package decode

import (
	"loader/internal/columns"
	"loader/internal/decode/jsonscan"
)

// jsonColumnState is the working state of a column of ClickHouse's JSON type.
type jsonColumnState struct {
	typedValues *columns.Block // owns the columns of the typed paths; nil if there are none
	output      []byte
	path        []byte // the dotted path of the current member
}

func newJSONColumnState(typedColumns columns.Tuple) *jsonColumnState {
	s := new(jsonColumnState)
	if len(typedColumns) > 0 {
		s.typedValues = columns.NewBlock()
		s.typedValues.Add("", typedColumns)
	}
	return s
}

// decodeJSONColumn appends the object at i as text, which the server parses.
func (j *jsonTraversal) decodeJSONColumn(w *columnWriter, i, depth int) (end int) {
	s := w.json
	s.output, s.path = s.output[:0], s.path[:0]
	if s.typedValues == nil {
		end = j.copyUntyped(s, i, depth)
	} else {
		end = j.copyTyped(w, i, depth)
		s.typedValues.Reset(maxRetainedBytes)
	}
	if end >= 0 {
		j.row.memory.usedBytes += len(s.output)
		w.text.Put(s.output)
	}
	if cap(s.output)+cap(s.path) > maxRetainedBytes {
		s.output, s.path = nil, nil
	}
	return end
}

func (j *jsonTraversal) copyUntyped(s *jsonColumnState, i, depth int) int {
	end := j.skipValue(i, depth)
	if end >= 0 {
		s.output = jsonscan.AppendWellFormed(s.output, j.data[i:end])
	}
	return end
}

// copyTyped copies an object that may contain typed paths. The server would wrap or misread their
// values, so each is converted here and written back in canonical form.
func (j *jsonTraversal) copyTyped(w *columnWriter, i, depth int) int {
	s := w.json
	parentLength := len(s.path)
	s.output = append(s.output, '{')
	i, hasMore := j.enterContainer(i, depth)
	for hasMore {
		keyEnd, valueStart, hasEscapes := j.scanKey(i)
		if valueStart < 0 {
			return -1
		}
		s.output = append(jsonscan.AppendWellFormed(s.output, j.data[i:keyEnd]), ':')
		s.path = append(s.path[:parentLength], j.unquote(i, keyEnd, hasEscapes)...)
		switch k, isTyped := w.typedPaths[string(s.path)]; {
		case isTyped && k >= 0:
			child := w.children[k]
			i = j.decodeValue(child, valueStart, depth+1)
			if i < 0 {
				return j.row.errors.prependPath("." + w.elementNames[k])
			}
			s.output = j.row.formatter.appendJSON(s.output, child, child.column.Len()-1)
		case isTyped && jsonscan.Peek(j.data, valueStart) == '{':
			s.path = append(s.path, '.')
			i = j.copyTyped(w, valueStart, depth+1)
		default:
			i = j.copyUntyped(s, valueStart, depth+1)
		}
		i, hasMore = j.nextMember(i, '}')
		if hasMore {
			s.output = append(s.output, ',')
		}
	}
	s.output = append(s.output, '}')
	return i
}
