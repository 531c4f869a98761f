package workers_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/workers"
)

func TestNoArgumentIsIgnored(t *testing.T) {
	type item struct {
		ID string `json:"id"`
	}
	type in struct {
		Path   string            `json:"path"`
		Items  []item            `json:"items,omitempty"`
		Env    map[string]string `json:"env,omitempty"`
		Within int               `json:"within,omitempty" jsonschema:"-"`
	}
	args := workers.NewArgs[in]()
	if strings.Contains(string(args.Schema()), "within") {
		t.Errorf("the schema is %s", args.Schema())
	}
	for given, unknown := range map[string]string{
		`"within":1,"env":{"A":"b"}`:                       "",
		`"description":"Tidy up","mode":null,"workdir":""`: "",
		`"Items":[{"id":"1","activeForm":"Doing"}]`:        "",
		`"mode":"append","append":true`:                    "append or mode",
		`"case_sensitive":false`:                           "case_sensitive",
		`"items":[{"id":"1","x":1},{"x":2}]`:               "items.x",
	} {
		got, refusal := args.Decode(workers.Call{Name: "t", Args: []byte(`{"path":"a",` + given + "}")})
		want := "Error: not run, because there is no argument " + unknown + ". The arguments of t are: path, items [{id}] (optional), env (optional)."
		if got.Path != "a" || (refusal == nil) != (unknown == "") || refusal != nil && refusal.Text != want {
			t.Errorf("%s: %+v, %+v", given, got, refusal)
		}
	}
}
