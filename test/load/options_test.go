package load

import (
	"strings"
	"testing"
)

func TestExcludedFieldIsNeitherStoredNorLogged(t *testing.T) {
	t.Parallel()
	const record = `{"id":1,"EMail":"private","cards":[{"brand":"v","pan":"private"}],"user":{"phone":"private","age":3}}`
	const columns = "id UInt32, email String, cards Nested(brand String, pan String), `user.phone` String"
	const excluded = "email,cards.pan,user.phone"

	withExtra := newRoute(t, columns+", _extra String")
	withExtra.produce(record)
	withExtra.runUntilDrained("--exclude", excluded)
	withExtra.assertRows("email, cards.brand, cards.pan, `user.phone`, _extra", ` | ['v'] | [''] |  | {"user":{"age":3}}`)

	withoutExtra := newRoute(t, columns)
	withoutExtra.produce(record)
	log := withoutExtra.runUntilDrained("--exclude", excluded)
	if strings.Count(log, "matches no column") != 1 || !strings.Contains(log, "user.age") {
		t.Errorf("expected user.age as the only unknown field:\n%s", log)
	}
}

func TestRequiredColumnCannotBeBypassed(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32, saga_id String COMMENT 'loader:required'")
	r.produce(`{"id":0,"saga_id":""}`, `{"id":1,"saga_id":"s"}`, `{"id":2,"saga_id":"  "}`)
	assertFailure(t, r.RunLoader(r.buildRunArgs("--exclude", "saga_id")...), 1, "--exclude saga_id", "loader:required")
	assertFailure(t, r.RunLoader(r.buildRunArgs("--map", "saga_id=const:x")...), 1, `unknown prefix "const:"`, "$.const:x")
	r.runUntilDrained()
	r.assertRows("id, saga_id", "1 | s")
	r.assertDeadLetters(0, 2)
}
