package envelope

import (
	"loader/internal/decode/framing"
	"loader/internal/decode/jsonscan"
	"loader/internal/decode/rejection"
	"loader/internal/decode/tree"
)

// readJSON resets t to a value that contains one JSON envelope, or an array of them.
func readJSON(t *tree.Tree, value []byte) error {
	t.Reset(value)
	start := jsonscan.SkipSpace(value, framing.FindJSONStart(value))
	if start == len(value) {
		return rejection.New(0, nil, rejection.ReasonEmptyRecord)
	}
	if !jsonscan.IsContainerStart(value, start) {
		return rejection.NewNotObject(value, start)
	}
	end, isTooDeep := t.ReadJSON(start)
	if err := rejection.CheckTree(t); err != nil {
		return err
	}
	if end >= 0 {
		return nil
	}
	if isTooDeep {
		return rejection.NewTooDeep(value, ^end)
	}
	if firstEnd, _ := jsonscan.Value(value, start, 0); firstEnd >= 0 {
		return rejection.NewMalformed(value, ^end, "expected the end of the record, which holds one envelope or an array of them")
	}
	return rejection.NewMalformed(value, ^end, rejection.InvalidCharacter)
}
