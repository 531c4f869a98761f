package workers

import "testing"

func TestCallsThatDifferInALongIDAreNoRepeats(t *testing.T) {
	hash := func(args string) callHash { return hashCall(Call{Name: "get", Args: []byte(args)}) }
	if hash(`{"id":1234567890123456789}`) == hash(`{"id":1234567890123456788}`) {
		t.Error("two ids count as one")
	}
	if hash(`{"a":1,"b":2}`) != hash(`{"b": 2, "a": 1}`) {
		t.Error("order and spacing count")
	}
}
